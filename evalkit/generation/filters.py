"""The checks on a question that need no model."""

import re
from collections.abc import Iterable
from itertools import accumulate

from msgspec.structs import replace
from rapidfuzz import fuzz, process

from evalkit.generation.excerpts import Excerpt
from evalkit.generation.records import Draft, Dropped, Task
from evalkit.records import Reply
from evalkit.scoring.answers import holds, read_reply
from evalkit.systems.embedded.language import is_english
from evalkit.text.matching import canonical, normalise
from evalkit.text.quotes import letters, share_found
from evalkit.text.sentences import sentences
from evalkit.text.words import fold, terms

# English, German, French, Spanish, Portuguese, Italian, Dutch, Russian, Vietnamese, Hindi, Thai, Chinese, Japanese
# and Korean. "The passage of the act" and "the text editor" point at nothing.
_POINTS_AT_PASSAGE = re.compile(
    r"\b(?:the|this|these|both|that) (?:(?:given|provided|above|following|first|second|two) )?"
    r"(?:passage|text|excerpt|paragraph|snippet|context|document|article|table|figure|chart|slide)s?"
    r"(?=\s*(?:$|[^\w\s-])|\s(?:above|below|provided|given|about|say|state|mention|describe|refer|discuss|list|show"
    r"|suggest|give|what|which|who|when|where|how|why|is|are|was|were|does|do|that|as|and|for|to)s?\b)"
    r"|\b(?:mentioned|described|shown|listed|stated) (?:above|below|here|earlier)\b"
    r"|\b(?:im|dem|diesem|laut|der|des) (?:text|textes|abschnitt|absatz|dokument|auszug)\b"
    r"|\b(?:selon|dans|d'après) (?:le|ce|cet|l') ?(?:texte|passage|document|extrait)\b(?! d[eu'])"
    r"|\b(?:(?:según|en) (?:el|este)|segundo o|com o|no|neste) (?:texto|pasaje|fragmento|trecho|documento)\b(?! d)"
    r"|\b(?:nel|secondo il|in questo) (?:testo|brano|documento)\b(?! d)|\b(?:in|volgens) de (?:tekst|passage)\b"
    r"|\b(?:в|согласно) (?:этом |данном )?(?:текст|отрывк|документ)[еу]\b|đoạn văn|गद्यांश|ข้อความนี้"
    r"|(?:根据|根據|依据)(?:文本|文章|上文|段落|文档)|文中|本文|上文|这段|この文章|지문|본문",
    re.IGNORECASE,
)
_ELLIPSIS = re.compile(r"\[?(?:\.{3}|…)\]?")
_NUMBER = re.compile(r"\d+")
_QUANTITY = re.compile(r"(?:(?<![\w-])-)?\d+(?:\.\d+)?")
# Each of these words changes an answer.
_QUALIFIER = re.compile(r"\b(?:not|no|never|nicht|pas|не|thousand|million|billion)\b")
_LONG_NUMBER = re.compile(r"\d{3,}")  # a short one may stand for a word, as in "Q3"
_LONGEST_ANSWER = 12  # words
_NEARLY_EQUAL, _ALIKE = 90, 50  # out of 100


def _sentences_with(quote: str, excerpt: Excerpt) -> list[str]:
    """The whole sentences or rows in which a quote stands, in the document's spelling."""
    pieces, wanted = sentences(excerpt.text), letters(quote)
    own = list(map(letters, pieces))
    start, ends = "".join(own).find(wanted), list(accumulate(map(len, own)))
    if start < 0 or not wanted or share_found(wanted, [excerpt.text]) < 1:
        return []
    found = [
        sentence
        for sentence, text, end in zip(pieces, own, ends, strict=True)
        if end > start and end - len(text) < start + len(wanted)
    ]
    rows = [row for row in found if row.startswith("|")]
    if rows and excerpt.header:  # a row means nothing without it
        return [" ".join(excerpt.header.split()), *rows]
    return [" ".join(found)]


def _sentence_with_answer(draft: Draft, task: Task) -> list[str]:
    """For a draft that quotes nothing: of the sentences that hold its answer, the one nearest to its question."""
    asked, pieces = set(terms(draft.question)), sentences(task.excerpts[0].text)
    holding = [
        text for text in pieces if task.kind != "unanswerable" and _has_answer(text, draft.answer, asked)
    ]
    return sorted(holding, key=lambda text: -len(asked.intersection(terms(text))))[:1]


def with_verified_quotes(draft: Draft, task: Task, language: str | None = None) -> Draft | Dropped:
    """The draft with its quotes as the documents have them, or why they will not do."""
    quotes, quoted = [], set()
    given = draft.quotes or _sentence_with_answer(draft, task)
    for part in (part for quote in given for part in _ELLIPSIS.split(quote) if letters(part)):
        found = {excerpt: own for excerpt in task.excerpts if (own := _sentences_with(part, excerpt))}
        if not found:
            return Dropped.QUOTE_NOT_FOUND
        excerpt = next(iter(found))
        quotes += found[excerpt]
        quoted.add(excerpt)
    if task.kind != "unanswerable" and len(quoted) < len(task.excerpts):
        return Dropped.ONE_PASSAGE if quoted else Dropped.NO_QUOTE
    if task.kind == "fact" and not _shares_a_word(" ".join(quotes), draft.answer, language or "en"):
        return Dropped.NOT_SUPPORTED  # a checker may answer from memory, and so agree
    return replace(draft, quotes=tuple(dict.fromkeys(quotes)))


def _shares_a_word(text: str, answer: str, language: str) -> bool:
    """True if a text has any word of an answer, even inside a longer one, or the answer has only stop words."""
    wanted, own = terms(canonical(answer), language), canonical(text)
    has_term = not set(terms(own, language)).isdisjoint(wanted)
    return not wanted or has_term or any(term in fold(own) for term in wanted)


def wording_fault(draft: Draft, task: Task, language: str | None) -> Dropped | None:
    """What is wrong with the wording of a question about a document in this language, if anything."""
    if _POINTS_AT_PASSAGE.search(draft.question.replace("’", "'")):
        return Dropped.POINTS_AT_PASSAGE
    if draft.quotes and holds(normalise(draft.question), draft.answer):
        return Dropped.HOLDS_ANSWER
    source = canonical(" ".join(f"{excerpt.document} {excerpt.text}" for excerpt in task.excerpts))
    if draft.quotes and not all(
        number in source for number in _LONG_NUMBER.findall(canonical(draft.question))
    ):
        return Dropped.INVENTED_NUMBER
    if len(draft.answer.split()) > _LONGEST_ANSWER:
        return Dropped.LONG_ANSWER
    if language and is_english(draft.question) and not any(map(is_english, draft.quotes)):
        return Dropped.WRONG_LANGUAGE
    return None


def _has_numbers(text: str, answer: str) -> bool:
    return set(_QUANTITY.findall(canonical(answer))) <= set(_QUANTITY.findall(canonical(text)))


def _has_answer(text: str, answer: str, asked: set[str]) -> bool:
    """True if a text has the answer, or all of those of its words and numbers that the question lacks."""
    wanted = set(terms(canonical(answer))) - asked
    has_words = bool(wanted) and wanted <= set(terms(canonical(text)))
    return (has_words and _has_numbers(text, answer)) or holds(normalise(text), answer)


def agrees(reply: str, draft: Draft) -> bool:
    """True if a reply gives the draft's answer, or a shorter form of it."""
    asked, reading = set(terms(draft.question)), read_reply(Reply(reply))
    said, written, in_question = (
        set(_QUALIFIER.findall(text.lower())) for text in (reading.text, draft.answer, draft.question)
    )
    if reading.refuses or said - in_question != written - in_question:
        return False
    adds_something = bool(set(terms(reading.text)) - asked)
    is_shorter_form = (
        adds_something
        and _has_numbers(reading.text, draft.answer)
        and _has_answer(draft.answer, reading.text, asked)
    )
    return is_shorter_form or _has_answer(reading.text, draft.answer, asked)


def copied_share(question: str, quotes: Iterable[str], language: str) -> float | None:
    """The share of a question's search terms that its quotes have too. None if it has none, or no quotes."""
    asked, quoted = set(terms(question, language)), set(terms(" ".join(quotes), language))
    return len(asked & quoted) / len(asked) if asked and quoted else None


class Seen:
    """The questions so far, to tell a near-duplicate by.

    Two that differ in one name, as questions on a table's rows do, are none unless they have the same evidence.
    """

    def __init__(self) -> None:
        self._wordings: list[str] = []
        self._drafts: list[Draft] = []

    def add(self, draft: Draft) -> None:
        self._wordings.append(_wording(draft))
        self._drafts.append(draft)

    def has(self, draft: Draft) -> bool:
        alike = process.extract(
            _wording(draft), self._wordings, scorer=fuzz.ratio, score_cutoff=_ALIKE, limit=None
        )
        return any(_is_duplicate(draft, self._drafts[position], likeness) for _, likeness, position in alike)


def _wording(draft: Draft) -> str:
    return " ".join(sorted(set(terms(draft.question.lower()))))


def _is_duplicate(draft: Draft, other: Draft, likeness: float) -> bool:
    if likeness == 100:
        return True
    if normalise(draft.answer) != normalise(other.answer):
        return False
    has_same_numbers = sorted(_NUMBER.findall(draft.question)) == sorted(_NUMBER.findall(other.question))
    has_same_evidence = bool(draft.quotes) and draft.quotes[-1] in other.quotes
    return has_same_evidence or (likeness >= _NEARLY_EQUAL and has_same_numbers)
