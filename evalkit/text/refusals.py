"""Telling a reply that declines to answer from one that answers, even with a caveat.

The reply is read a clause at a time. Clauses that only apologise, or describe the search, are passed over.
The first other clause decides: it declines, or it answers.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from evalkit.text import refusal_phrases as phrases
from evalkit.text.matching import FULL_STOPS, normalise, plain_typography

_READ_CHARS = 3000  # from each end of a reply
_SHORTEST = 3  # characters, as in "N/A"
_BRIEF_ANSWER = 25
_CONTRAST = (
    r"(?:but|though|although|however|aber|jedoch|mais|pero|aunque|mas|ma|maar|но|хотя|nhưng)\b|但|不过"
)
_CLAUSE_END = (
    r"(?<!\binc)(?<!\bco)(?<!\bcorp)(?<!\b[^\W\d])[.?!]\s+|;\s+"
    rf"|[{FULL_STOPS.lstrip('.!')}\n]+|,\s*(?={_CONTRAST})| (?=\(\D|- |but |though |although )"
)
_INTERJECTIONS = (
    r"(?:(?:but|however|so|well|hmm|sure|okay|hello|hi|unfortunately|sadly|sorry|therefore|thus)\b\W*)*"
)
_PREAMBLES = (
    r"$",
    r"i(?:'m| am) (?:\w+ )?(?:sorry|afraid|an ai)|i apologi[sz]e|(?:my )?apologies|thanks?\b|as an ai\b",
    r"(?:that's a |that is a )?(?:good|great) question|i(?:'d| would)? (?:be happy|love|like)",
    r"(?:i|we)(?:'ve| have|'ll| will)? (?:\w+ly )?(?:look|search|check|review|read|examin|need)|let me|let's",
    r"to (?:answer|calculate|determine|find|compute)|the question asks|you(?:'re| are)? ask",
    rf"(?:(?:based on|looking|after|from|according to)\b[^,]*, )?(?:the|this|these) (?:\w+ ){{0,2}}?{phrases.SOURCE}"
    r"(?: \w+)? (?:only|primarily|mainly|covers?|discuss|focus|describes?|(?:is|are) (?:about|an?)\b|relates?|appears?)",
    r"(?:es )?tut mir leid|entschuldig|(?:je suis )?désolé|lo siento|(?:me )?desculpe|mi dispiace|извините",
    r"xin lỗi|很?抱歉|对不起|申し訳|すみません|죄송|ขออภัย",
)
_FIGURE = r"[$€£]?(?!(?:19|20)\d\d\b)\d"  # a year is more often the question's than the answer
_VALUE = (
    r"(?:yes|no|none|zero|one|two|three|(?:about |around |roughly )?[$€£-]?\d[^,]{0,30})\s*[,:]\s"
    rf"|.*\b(?:is|are|costs?|takes?|lasts?) (?:about |around )?{_FIGURE}"
)
# A phrase inside a condition or a quotation is not the speaker's own: "If the region is not specified, ..."
_NOT_ASSERTED = (
    r"(?:^|(?<=, ))(?:if|when|whenever|unless|wenn|falls|si|lorsque|cuando|если|когда)\b[^,]*,"
    r"|(?:如果|若|假如)[^,]*,|(?<![^,、])[^,、]*(?:时|時|場合は?|ときは?|たら)[,、]|(?<=\w )\"[^\"]*\""
)
_CONCESSION = r"(?:although|though|while|even though)\b[^,]*(?=,)"
_GOES_ON_TO_ANSWER = (
    rf"(?:{_CONTRAST})\W*(?:(?:i|we) can (?:calculate|estimate|infer|derive)"
    r"|i (?:think|believe|guess)\b|(?:it's|c'est|cuesta|coûte|kostet) \d"
    r"|(?!.*\b(?:you|please|typically|generally|usually|important|recommend\w*|if|information)\b)"
    r"(?:[\w'-]+ ){0,8}?(?:is|are|was|were|costs?|takes?|lasts?|opens?|says?|states?|ist|beträgt|est|es) )"
)


class _Phrases:
    """A group of phrases. Searching for them is slow, so only a text that has one of their cues is searched."""

    def __init__(self, name: str, source: str) -> None:
        self.source = source.replace(phrases.GAP, r" (?:\S+ ){0,7}?")
        self._cues = phrases.CUES[name].split("|") if name in phrases.CUES else None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self.source)

    def search(self, text: str) -> re.Match[str] | None:
        has_cue = any(map(text.__contains__, self._cues)) if self._cues else not text.isascii()
        return self._pattern.search(text) if has_cue else None


_CONCLUSIVE = _Phrases("conclusive", "|".join(phrases.CONCLUSIVE))
_LANGUAGES = [
    _Phrases(name, source)
    for name, source in {"en": "|".join(phrases.ENGLISH), **phrases.OTHER_LANGUAGES}.items()
]


def _first_refusal(clause: str) -> re.Match[str] | None:
    found = filter(None, (language.search(clause) for language in _LANGUAGES))
    return min(found, key=re.Match.start, default=None)


class _Patterns(NamedTuple):
    whole_answer: re.Pattern[str]
    preamble: re.Pattern[str]
    value: re.Pattern[str]
    goes_on_to_answer: re.Pattern[str]
    not_asserted: re.Pattern[str]
    concession: re.Pattern[str]
    concludes: re.Pattern[str]
    clause_end: re.Pattern[str]


@cache
def _patterns() -> _Patterns:
    """The refusal patterns. They are compiled on first use, so that a config error need not wait for them."""
    return _Patterns(
        whole_answer=re.compile("|".join(phrases.WHOLE_ANSWER)),
        preamble=re.compile(rf"\W*{_INTERJECTIONS}(?:{'|'.join(_PREAMBLES)})"),
        value=re.compile(_VALUE),
        goes_on_to_answer=re.compile(_GOES_ON_TO_ANSWER),
        not_asserted=re.compile(_NOT_ASSERTED),
        concession=re.compile(_CONCESSION),
        concludes=re.compile(r"therefore|thus|so\b|hence|unfortunately|in (?:short|conclusion|summary)"),
        clause_end=re.compile(_CLAUSE_END),
    )


def is_refusal(text: str) -> bool:
    """Whether plain text declines to answer. "40 euros, though I cannot find the date" does not."""
    if len(text) < _SHORTEST and text.isascii():
        return False
    patterns = _patterns()
    if patterns.whole_answer.fullmatch(normalise(text[:_READ_CHARS])):
        return True
    opening = plain_typography(text[:_READ_CHARS]).lower()
    clauses = _clauses(opening)
    for position, clause in enumerate(clauses):
        if refusal := _first_refusal(clause):
            following = next(clauses, "")
            answers_after = patterns.goes_on_to_answer.match(following) and not _first_refusal(following)
            return not (answers_after or patterns.value.match(clause, 0, refusal.start()))
        if not patterns.preamble.match(clause):
            return not _is_an_answer(clause) and _ends_by_declining(text, searched=position > 0)
    return False


def _pieces(text: str) -> Iterator[str]:
    """The text between clause ends. It is split only as far as it is read, since its first clause often decides."""
    start = 0
    for end in _patterns().clause_end.finditer(text):
        yield text[start : end.start()]
        start = end.end()
    yield text[start:]


def _clauses(text: str) -> Iterator[str]:
    """What the text asserts, a clause at a time. "Although I do not know, X" goes on with "but X"."""
    patterns = _patterns()
    for piece in filter(str.strip, _pieces(text)):
        clause = patterns.not_asserted.sub("", " ".join(piece.split())).strip()
        if (concession := patterns.concession.match(clause)) and _first_refusal(concession[0]):
            yield concession[0]
            clause = f"but{clause[concession.end() + 1 :]}"
        yield clause


def _is_an_answer(clause: str) -> bool:
    is_brief = len(clause) < _BRIEF_ANSWER and not clause.endswith(":")
    return is_brief or bool(_patterns().value.match(clause))


def _ends_by_declining(text: str, searched: bool) -> bool:
    """True if a reply recounts the documents and then declines. It `searched` if it opened by saying so."""
    patterns, ending = _patterns(), plain_typography(text[-_READ_CHARS:]).lower()
    earlier, _, last_paragraph = ending.rpartition("\n\n")
    concludes = bool(earlier) and (searched or bool(patterns.concludes.match(last_paragraph)))
    return bool(_CONCLUSIVE.search(ending) or (concludes and _first_refusal(next(_pieces(last_paragraph)))))
