"""Giving each logged answer one outcome, with no gold. docs/audit.md states each rule."""

import re
from typing import ClassVar

from evalkit.calls import Caller, Estimate
from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.answers import read_reply
from evalkit.scoring.base import Scorer, Scores
from evalkit.scoring.judge import Judge, passage_texts
from evalkit.scoring.verdicts import verdict_object
from evalkit.store.scores import Outcome
from evalkit.text.cells import as_flag, as_text, flattened
from evalkit.text.matching import canonical
from evalkit.text.sentences import sentences
from evalkit.text.words import terms

FINE, NO_CONTEXT = "fine", "no_context"
# The outcomes, by their metrics. A reply gets the first that fits.
JUDGED = {
    NO_CONTEXT: "no context",
    "irrelevant_context": "context beside the question",
    "wrong_refusal": "refused although the context answers",
    "unsupported_claims": "unsupported claims",
    "irrelevant_answer": "answer beside the question",
    FINE: "fine",
}
BY_RULES = {
    NO_CONTEXT: JUDGED[NO_CONTEXT],
    "no_shared_words": "context shares no word with the question",
    "refused": "refused, with some context",
    "unseen_numbers": "numbers that the context lacks",
    "unflagged": "nothing that rules can find",
}
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_LIST_NUMBER = re.compile(r"^\d+[.)] ")
_NOTHING = ("", "none", "n/a", "null")
_SAME_SENTENCE = 80  # out of 100


def _metrics(outcomes: dict[str, str]) -> dict[str, Metric]:
    """The last outcome is the good one. Its metric comes first, and so is the primary one."""
    *faults, good = outcomes
    return {name: Metric(higher_is_better=name == good, outcome=outcomes[name]) for name in (good, *faults)}


def _scores(outcomes: dict[str, str], found: str, detail: str = "") -> Scores:
    good, reason = next(reversed(outcomes)), f"{outcomes[found].capitalize()}. {detail}".strip()
    return {name: Score(float(name == found), reason[:1000] if name == good else "") for name in outcomes}


def _settled_by_context(outcomes: dict[str, str], reply: Reply) -> Scores | None:
    """The scores of a reply that has no context to read. None for any other."""
    if not reply.text:  # the engine asks which metrics a failed case would have had
        return dict.fromkeys(outcomes, Score(None))
    if any(passage.text.strip() for passage in reply.passages or ()):
        return None
    if any(passage.document for passage in reply.passages or ()):
        unknown = Score(None, "Its contexts are logged without their text.")
        return dict.fromkeys(outcomes, unknown) | {NO_CONTEXT: Score(0.0)}
    return _scores(outcomes, NO_CONTEXT, _with_or_without_answer(read_reply(reply).refuses))


def _with_or_without_answer(declines: bool) -> str:
    return "It declined." if declines else "It answered all the same."


def _note_outcomes(names: dict[str, str], outcomes: dict[str, Outcome]) -> None:
    for outcome in outcomes.values():
        found = (
            label for name, label in names.items() if (score := outcome.scores.get(name)) and score.value
        )
        outcome.cause = next(found, None)


class RuleAudit(Scorer):
    """What can be told with no model. It never calls an answer fine."""

    def metrics(self) -> dict[str, Metric]:
        return _metrics(BY_RULES)

    def score(self, case: Case, reply: Reply) -> Scores:
        if settled := _settled_by_context(BY_RULES, reply):
            return settled
        question, context, reading = case.question.text, passage_texts(reply) or "", read_reply(reply)
        if (asked := set(terms(question))) and asked.isdisjoint(terms(context)):
            return _scores(BY_RULES, "no_shared_words", _with_or_without_answer(reading.refuses))
        if reading.refuses:
            return _scores(BY_RULES, "refused")
        seen = set(map(float, _NUMBER.findall(canonical(f"{question}\n{context}"))))
        for sentence in sentences(reading.text):
            numbers = _NUMBER.findall(canonical(_LIST_NUMBER.sub("", sentence)))
            if unseen := [number for number in numbers if float(number) not in seen]:
                return _scores(BY_RULES, "unseen_numbers", f"{unseen[0]} in: “{sentence}”")
        return _scores(BY_RULES, "unflagged")

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        _note_outcomes(BY_RULES, outcomes)


class JudgedAudit(Judge):
    """One call for each reply that has a context. The judge answers four questions, and code picks the outcome."""

    unseen_chars: ClassVar[int] = 48_000
    likely_unseen_chars: ClassVar[int] = 12_000
    likely_verdict_tokens: ClassVar[int] = 120

    def metrics(self) -> dict[str, Metric]:
        return _metrics(JUDGED)

    def shown(self, case: Case, reply: Reply) -> dict[str, str] | None:
        return {"passages": passage_texts(reply) or ""}

    def task(self) -> str:
        return (
            "A search found the passages, and a service wrote the reply from them. Use no other knowledge, and decide:\n"
            "- context_answers: do the passages hold what is needed to answer the question?\n"
            "- declines: does the reply refuse, or say that it cannot answer?\n"
            "- unsupported: copy each sentence of the reply that makes a claim which the passages do not support. "
            "Greetings and refusals make no claim.\n"
            "- addresses_question: is the reply about what was asked?\n"
            'Give only JSON: {"reason": "one sentence", "context_answers": true or false, "declines": true or false, '
            '"unsupported": [...], "addresses_question": true or false}'
        )

    def read(self, verdict: str, case: Case) -> Scores | None:
        return self.read_about(verdict, case, Reply())

    def read_about(self, verdict: str, case: Case, reply: Reply) -> Scores | None:
        found = verdict_object(verdict, "context_answers")
        answers, declines, addresses = (
            as_flag(found.get(key)) for key in ("context_answers", "declines", "addresses_question")
        )
        listed = flattened(found.get("unsupported", False))
        if None in (answers, declines, addresses) or not all(isinstance(item, str | None) for item in listed):
            return None
        reading = read_reply(reply)
        claims = [text for item in listed if (text := as_text(item)).lower() not in _NOTHING]
        quoted = " ".join(dict.fromkeys(_quoted(claim, reading.text) for claim in claims))
        reason, declines = as_text(found.get("reason")), declines or reading.refuses
        if not answers:
            return _scores(
                JUDGED, "irrelevant_context", f"{_with_or_without_answer(declines)} {quoted or reason}"
            )
        if declines:
            return _scores(JUDGED, "wrong_refusal", reason)
        if claims:
            return _scores(JUDGED, "unsupported_claims", quoted)
        return _scores(JUDGED, FINE if addresses else "irrelevant_answer", reason)

    def score(self, case: Case, reply: Reply) -> Scores:
        return _settled_by_context(JUDGED, reply) or super().score(case, reply)

    def estimate(self, case: Case, reply: Reply | None, caller: Caller) -> Estimate | None:
        return None if reply and _settled_by_context(JUDGED, reply) else super().estimate(case, reply, caller)

    async def assess(self, case: Case, reply: Reply, caller: Caller) -> Scores:
        if settled := _settled_by_context(JUDGED, reply):
            return settled
        return await super().assess(case, reply, caller) | {NO_CONTEXT: Score(0.0)}

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        _note_outcomes(JUDGED, outcomes)


def _quoted(claim: str, reply: str) -> str:
    """The reply's sentence that the judge meant or, if none is like it, the judge's words, marked as such."""
    from rapidfuzz import fuzz, process

    found = process.extractOne(claim, sentences(reply), scorer=fuzz.ratio, score_cutoff=_SAME_SENTENCE)
    if found or claim in reply:
        return f"“{found[0] if found else claim}”"
    return f"In the judge's words: {claim}"
