"""A reply as scorers read it. One that states no answer gives None, never a guess."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from evalkit.records import NOT_ANSWERABLE, Reply
from evalkit.text.json_in_text import unescaped
from evalkit.text.markup import plain
from evalkit.text.matching import FULL_STOPS, contains, normalise, without_invisibles
from evalkit.text.refusals import is_refusal
from evalkit.text.replies import bare_answer, marked_answer, visible
from evalkit.text.values import holds_date, plain_number, same_value

_ABBREVIATION = re.compile(r"\.\w\.$")  # "p.m." and "U.S." keep their stop


class Reading(NamedTuple):
    """What a reply says, the answer that it states, and whether it declines."""

    text: str  # without reasoning, citation marks and markup
    answer: str | None  # what the reply marks as its answer, or all of a short reply
    refuses: bool


def read_reply(reply: Reply, gold: Iterable[str] = ()) -> Reading:
    """Read a reply. Brackets that the `gold` answers have, as in `x[1]`, are not taken for citations."""
    return _read(reply.text, reply.truncated, "\n".join(answer for answer in gold if "[" in answer))


@lru_cache(maxsize=16)  # each of a case's scorers asks in turn
def _read(raw: str, cut_off: bool, keep: str) -> Reading:
    shown = without_invisibles(visible(raw, keep)).replace("\r\n", "\n").strip()
    text, answer = plain(unescaped(shown)), marked_answer(shown, cut_off, keep)
    refuses = is_refusal(text if answer is None else answer)
    if answer is None and not cut_off:
        answer = bare_answer(shown) or (NOT_ANSWERABLE if refuses else None)
    answer = (answer or "").strip()
    if answer.endswith(tuple(FULL_STOPS.replace("!", ""))) and not _ABBREVIATION.search(answer):
        answer = answer[:-1]
    return Reading(text, answer or None, refuses)


def _spellings(gold: str) -> set[str]:
    """A gold answer's normal forms: as typed, and without its markup."""
    return {normalise(gold), normalise(plain(gold))} - {""} or {gold.strip()}


def is_accepted(answer: str, accepted: Iterable[str]) -> bool:
    """True if the answer equals one of the accepted ones, in any spelling of the same value."""
    given = normalise(answer) or answer.strip()
    return any(same_value(form, given) for gold in accepted for form in _spellings(gold))


def holds(text: str, gold: str) -> bool:
    """Whether normalised text has the gold in it, as whole words and numbers."""
    forms = {form for spelling in _spellings(gold) for form in (spelling, plain_number(spelling))}
    return any(contains(text, form) or holds_date(text, form) for form in forms)


def visible_text(reply: Reply, gold: Iterable[str] = ()) -> str:
    """The reply without its reasoning and citation marks, as a judge or a labeller is shown it."""
    return visible(reply.text, "\n".join(gold))


def stated_answer(reply: Reply) -> str | None:
    """The answer that a reply states, or None."""
    return read_reply(reply).answer


def abstains(text: str) -> bool:
    """True if the text declines to answer."""
    return read_reply(Reply(text)).refuses
