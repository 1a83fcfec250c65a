"""Reading a multiple-choice answer. A reply that picks none, or several, gives None."""

import re
from collections.abc import Mapping

from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.base import Scorer, Scores, unparsed_score
from evalkit.text.json_in_text import json_string
from evalkit.text.markup import BOXED, plain
from evalkit.text.matching import normalise, plain_typography
from evalkit.text.reasoning import without_reasoning
from evalkit.text.replies import (
    ANSWER_WORD,
    LABEL,
    before_next_question,
    is_supposed,
    sentence_before,
    tagged_answer,
    visible,
)

_FIELD = re.compile(
    r"""["'](?:answer_choice|final_answer|answer|choice)["']\s*:\s*["']([^"'\n]*)""", re.IGNORECASE
)
_LEAD_IN = re.compile(
    r"\b(?:answer|(?:correct|best) (?:option|choice))[*_]{0,2}"
    r"(?: to (?:this|the) question| here| among [A-Z] through [A-Z])?"
    r"(?:\s*:|,? (?:is|must be|(?P<conditional>would be)|should be)(?: therefore| thus| most likely| actually)?:?)"
    rf"|(?<![a-z]){ANSWER_WORD}[*_]{{0,2}}"
    r"(?: ?:| (?:ist|lautet|est|es|é|è|is|är|er|to|là|adalah|-|الصحيحة هي|هي)(?: la| a(?= (?-i:[A-Z])))?:?"
    r"| ?(?:应该?|應該?)?(?:[是为為は은는]|คือ):?)"
    r"|\bI(?: would| will|'d|'ll)? (?:choose|pick|select|go with)\b|\balternativa correta é(?: a)?"
    r"|(?:故|应|應|所以|因此|答案|^|, )[选選][择擇]?:?",
    re.IGNORECASE | re.MULTILINE,
)
_CORRECTS = re.compile(
    r"\b(?:wait|actually|correction|final|reconsider\w*|on reflection|mistake)\b|更正", re.IGNORECASE
)
_DRAWS_A_CONCLUSION = re.compile(r"\W*(?:therefore|thus|so|hence)\b(?!,? if)", re.IGNORECASE)
_CONDITION = re.compile(r"[^.\n]{0,40}?\b(?:if|unless)\b")
_OTHER_SETTING = re.compile(
    r"\W*(?:For|In) (?!th|summary|conclusion|short)"
)  # "For children, the answer is C"
_OPENING = re.compile(
    r"[\s*_`$\"'#>「]*(?:(?:[Oo]ption|[Cc]hoice|[Ll]etter|[Oo]pci[oó]n|(?:a |la )?letra)\s+\**|选项\s*)?([(\[【]{0,2})"
    r"([A-Za-z])(?![\dA-Za-zÀ-ɏ']|[-.+][\dA-Za-z])"
)
_GIVES_A_REASON = (
    r"because|since|as\b|which|is (?:the )?(?:correct|best)|weil|denn|ist\b|car\b|parce|porque|perché"
)
_MARKED = re.compile(r"(?<![\w)])\(([A-Z])\)|\b[Oo]ption \(?([A-Z])\b|\*\*\(?([A-Z])(?:[.:)]|\*\*)")
_ANOTHER = re.compile(
    r"[)\]*]*\s*(?:[,/&、和或とか]|,? (?:or|and|oder|und|ou|et|o|y|или|и))\s*\**"
    r"(?:\([A-Z]\)|[A-Z](?:[ \t]*(?:$|\n)|[,.)*/、。]| (?:and|or) ))"
)
_CONCLUDES = re.compile(r"\b(?:is|be|are)\b|^\W*$|:\s|\b[A-Z]\. ")
_CLAIM = re.compile(
    r"(?:[^.\n]{0,60}\. )?[^.\n]*?\b(?:most|best|optimal|correct)\b[^.\n]*?\b(?:is|be):?\s+(?=[*(]*[A-Z]\b)"
)
_DENIES = re.compile(r"\b(?:not|incorrect|wrong|unlikely|neither|none|cannot)\b|n['’]t\b", re.IGNORECASE)


def _opening_choice(text: str, options: Mapping[str, str]) -> str | None:
    """The option that `text` starts with, by letter or by its whole wording."""
    line = normalise(plain(text.strip().partition("\n")[0]).strip("*"))
    worded = [letter for letter, option in options.items() if normalise(option) == line]
    match = _OPENING.match(text)
    if len(worded) == 1 and not (match and len(line) == 1):
        return worded[0]
    if not match or match[2].upper() not in options:
        return None
    letter, rest = match[2].upper(), text[match.end() :]
    if match[2].islower() and not match[1] and rest.strip(" .*\n"):
        return None
    repeats_option = normalise(rest).lstrip("-–— ").startswith(normalise(options[letter]))
    # "A patient", "I think", "B cells" and "E. coli" are words, not choices.
    is_word = re.match(rf" +(?!{_GIVES_A_REASON})[\dA-Za-zÀ-ɏ]|\. (?:coli|pylori|diff)", rest)
    if (is_word and not match[1] and not repeats_option) or _ANOTHER.match(rest):
        return None
    return None if re.match(r"[^\n.]{0,80} or \**\([A-Z]\)", rest) else letter


def _statements(text: str) -> tuple[list[int], list[int]]:
    """Where each stated answer starts: the firm ones, strongest first, and those that are only supposed.

    A later statement outranks an earlier one, but prose outranks "Answer:" only when it corrects it.
    """
    labels = {label.end() for label in LABEL.finditer(text)}
    last_label = max(labels, default=0)
    decisive = list(labels)
    firm: list[int] = []
    supposed: list[int] = []
    for lead_in in _LEAD_IN.finditer(text):
        before = text[max(last_label, lead_in.start() - 200) : lead_in.end()]
        if lead_in.start() >= last_label and _CORRECTS.search(before) and not _only_supposes(lead_in):
            decisive.append(lead_in.end())
        else:
            (supposed if _only_supposes(lead_in) else firm).append(lead_in.end())
    return sorted(decisive, reverse=True) + firm[::-1], supposed[::-1]


def _only_supposes(lead_in: re.Match[str]) -> bool:
    text = lead_in.string
    before = sentence_before(text, lead_in.start())
    if _DRAWS_A_CONCLUSION.match(before):
        return False
    condition_follows = _CONDITION.match(text[lead_in.end() : lead_in.end() + 60])
    is_qualified = lead_in["conditional"] or condition_follows or _OTHER_SETTING.match(before)
    return bool(is_qualified) or is_supposed(text, lead_in.start())


def _first_stated(text: str, starts: list[int], options: Mapping[str, str]) -> tuple[str | None, bool]:
    """The option that the first readable statement picks, and whether there was such a statement."""
    for start in starts:
        after = text[start : start + 1000]
        if letter := _opening_choice(plain(after), options):
            return letter, True
        if re.match(r"\W*[A-Z]+(?![a-z])", after) and _ANOTHER.search(after[:14]):
            return None, True  # it names several
    return None, False


def read_choice(reply: Reply, options: Mapping[str, str]) -> str | None:
    """The letter of the one option that the reply picks."""
    text = plain_typography(visible(reply.text, "\n".join(options.values())))
    text = tagged_answer(text, reply.truncated) or before_next_question(text)
    if fields := _FIELD.findall(text):
        return _opening_choice(plain_typography(json_string(fields[-1])), options)
    if boxes := BOXED.findall(text):
        return _opening_choice(plain(boxes[-1]), options)
    firm, supposed = _statements(text)
    letter, is_stated = _first_stated(text, firm, options)
    if is_stated:
        return letter
    lists_options = len(re.findall(r"^\W*[A-Z][.):]", text, re.MULTILINE)) > 1
    letter = _opening_choice(plain(text[:1000]), options)
    if letter and not lists_options and not _DENIES.match(text[:60].partition(" is ")[2]):
        return letter
    letter, is_stated = _first_stated(text, supposed, options)
    if is_stated or reply.truncated:
        return letter
    return _put_forward_last(text, options, lists_options) or _put_forward_first(text, options)


def _put_forward_first(text: str, options: Mapping[str, str]) -> str | None:
    """As in "The most likely cause is (C) ...", which the rest of the reply then explains."""
    claim = _CLAIM.match(text[:600])
    return _opening_choice(text[claim.end() :][:300], options) if claim else None


def _put_forward_last(text: str, options: Mapping[str, str], lists_options: bool) -> str | None:
    """A closing sentence that names exactly one option."""
    closing = re.split(r"(?<=[a-z)]{2}[.!?])\s+(?=[A-Z])|(?<!:)\n", text[-1000:])[-1]
    if lists_options and re.match(r"\W*[A-Z][.):]", closing):
        return None  # only the end of the list
    letters = {"".join(groups) for groups in _MARKED.findall(closing)} & options.keys()
    for letter, option in options.items():
        letters |= {letter} if f"{letter}. {option}".lower().rstrip(".") in closing.lower() else set()
    asserted = (
        _CONCLUDES.search(closing)
        or closing.startswith("**")
        or re.search(r"\b(?:choose|pick|go with)\b", closing)
    )
    denied = len(letters) == 1 and _DENIES.search(
        closing.lower().replace(options[min(letters)].lower().rstrip("."), "")
    )
    return letters.pop() if len(letters) == 1 and asserted and not denied else None


class MultipleChoice(Scorer):
    """`accuracy`: the reply picks the right option, and only that one."""

    groups: str | None = None
    """A slice whose values count equally in the mean, however many cases each has."""

    def metrics(self) -> dict[str, Metric]:
        return {"accuracy": Metric(groups=self.groups)}

    def score(self, case: Case, reply: Reply) -> Scores:
        if not case.question.options or not case.gold.answers:
            return {}
        letter = read_choice(reply, case.question.options)
        if letter is None:
            return {"accuracy": unparsed_score(reply)}
        return {"accuracy": Score(float(letter in case.gold.answers), f"Chose {letter}.", answer=letter)}


_MIRAGE_RULES = [
    re.compile(pattern)
    for pattern in (
        r"^([A-D])$",
        r"^([A-D])(?: or| and|/|,)",
        r"[Oo]ption ([A-D])",
        r":\s*([A-D])",
        r'^([A-D])[.":]',
    )
]


class MirageOfficial(Scorer):
    """The authors' rule, whose published scores include a guess of A wherever it reads no letter."""

    def metrics(self) -> dict[str, Metric]:
        return {"official_accuracy": Metric(groups="task")}

    def score(self, case: Case, reply: Reply) -> Scores:
        tail = without_reasoning(reply.text).rpartition('"answer_choice": "')[2].strip()
        letter = next((match[1] for rule in _MIRAGE_RULES if (match := rule.search(tail))), None)
        reason = f"Read as {letter}." if letter else "No letter was read, so A was assumed."
        return {"official_accuracy": Score(float((letter or "A") in case.gold.answers), reason)}
