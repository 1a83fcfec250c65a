"""A question on its way from an excerpt to the sheet, and the reasons for dropping one."""

from enum import StrEnum

from msgspec import Struct

from evalkit.generation.excerpts import Excerpt
from evalkit.generation.settings import Kind


class Task(Struct, frozen=True):
    """One question to write."""

    kind: Kind
    excerpts: tuple[Excerpt, ...]  # two for `two_passages`, and otherwise one
    asked: tuple[str, ...] = ()  # the questions that were written about its first excerpt before


class Draft(Struct, frozen=True):
    """A question as it was written. Once it is verified, its quotes are whole sentences of the documents."""

    question: str
    answer: str
    quotes: tuple[str, ...] = ()


class Dropped(StrEnum):
    """Why a try gave no question."""

    CALL_FAILED = "a call failed"
    CUT_OFF = "the token cap cut a reply off"
    UNREADABLE = "the reply is not in the form asked for"
    NOTHING_TO_ASK = "the excerpt has nothing more to ask about"
    QUOTE_NOT_FOUND = "a quote is not in the document"
    NO_QUOTE = "it has no quote, and no sentence has its answer"
    ONE_PASSAGE = "it quotes only one of its two passages"
    WRONG_LANGUAGE = "it is not in the document's language"
    POINTS_AT_PASSAGE = "it points at 'the passage'"
    HOLDS_ANSWER = "it contains its answer"
    INVENTED_NUMBER = "it has a year or a number that the excerpt lacks"
    LONG_ANSWER = "its answer is too long to score by rules"
    DUPLICATE = "it is nearly the same as another"
    NOT_SUPPORTED = "the quote does not answer it"
    NEEDS_NO_DOCUMENT = "the model answers it with no documents"
    ANSWERABLE = "it is 'unanswerable', and retrieval answers it"
    SURPLUS = "it passed, but there were enough of its kind"
