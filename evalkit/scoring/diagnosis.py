"""Why an answer is wrong, from evidence and with no judge. docs/scenarios.md states each rule."""

from typing import ClassVar

from evalkit.records import Case, Metric, Passage, Reply, Score
from evalkit.scoring.answers import holds
from evalkit.scoring.base import Scorer, Scores
from evalkit.store.scores import Outcome
from evalkit.text.cells import as_items
from evalkit.text.matching import normalise
from evalkit.text.quotes import letters, share_found

NEEDED_NO_RETRIEVAL = "right without retrieval"
NOT_RETRIEVED, CANNOT_TELL = "not retrieved", "cannot tell"
_CUT_OFF = "cut off by the token cap"


def _holds_answer(text: str, case: Case) -> bool:
    options, folded = case.question.options or {}, normalise(text)
    answers = (as_items(options.get(answer, answer), "") for answer in case.gold.answers)
    return any(items and all(holds(folded, item) for item in items) for items in answers)


def _joined(passages: list[Passage]) -> str:
    return "\n".join(passage.text for passage in passages)


def _holds_most(texts: list[str], quote: str) -> bool:
    return share_found(letters(quote), texts) >= 0.5


def _lacks_quote(held: str | None, quote: Passage) -> bool:
    return held is not None and not _holds_most([held], quote.text)


def _were_quotes_retrieved(case: Case, reply: Reply) -> bool | None:
    """Whether the passages hold most of each quote. Of one that has the answer, they must hold that part."""
    if not reply.shows_passage_texts:
        return None

    def was_retrieved(quote: str) -> bool:
        holding = [p.text for p in reply.passages or () if share_found(letters(quote), [p.text])]
        if _holds_answer(quote, case) and share_found(letters(quote), holding) < 1:
            return _holds_answer("\n".join(holding), case)
        return _holds_most(holding, quote)

    return all(map(was_retrieved, case.gold.quotes))


class Diagnosis(Scorer):
    """Gives each wrong answer of `arm` a cause, from its passages and from the oracle and closed-book arms."""

    arm: str = "rag"
    """The arm whose wrong answers are explained."""
    oracle: str = "oracle"
    """The arm that is handed the gold evidence."""
    closed_book: str = "closed_book"
    """The arm that is handed no documents."""

    compares_sources: ClassVar[bool] = True

    def metrics(self) -> dict[str, Metric]:
        return {}

    def score(self, case: Case, reply: Reply) -> Scores:
        return {}

    def _is_right(self, outcomes: dict[str, Outcome], arm: str) -> bool | None:
        score = self._score(outcomes, arm)
        return None if score is None or score.value is None or score.undecided else score.value >= 1

    def _score(self, outcomes: dict[str, Outcome], arm: str) -> Score | None:
        return outcomes[arm].scores.get(self.setup.primary) if arm in outcomes else None

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        right = self._is_right(outcomes, self.arm)
        if (score := self._score(outcomes, self.arm)) and score.undecided:
            outcomes[self.arm].cause = "undecided, and may be right"
        elif right is False:
            outcomes[self.arm].cause = await self._cause(case, replies[self.arm], outcomes)
        # With no document, declining shows ignorance and not knowledge.
        elif right and not case.gold.unanswerable and self._is_right(outcomes, self.closed_book):
            outcomes[self.arm].cause = NEEDED_NO_RETRIEVAL

    async def _cause(self, case: Case, reply: Reply, outcomes: dict[str, Outcome]) -> str:
        """The first stage, in the order of the pipeline, at which a fault shows."""
        cut_off = {arm for arm, outcome in outcomes.items() if outcome.status == "truncated"}
        oracle_is_right = None if self.oracle in cut_off else self._is_right(outcomes, self.oracle)
        if case.gold.unanswerable:
            return _CUT_OFF if self.arm in cut_off else "answered the unanswerable"
        evidence = self.setup.evidence.get(case.id, [])
        held = [
            await self.setup.systems[self.arm].ingested(p.document, p.page) if p.document else None
            for p in evidence
        ]
        ingested = None if not held or None in held else "\n".join(filter(None, held))
        if case.gold.quotes:
            was_lost = any(map(_lacks_quote, held, evidence))
            retrieved = _were_quotes_retrieved(case, reply)
        else:
            was_lost = ingested is not None and self._was_lost(case, evidence, held, oracle_is_right)
            retrieved = self._was_retrieved(case, evidence, reply.passages, ingested)
        if was_lost:
            return "lost at ingest"
        if not retrieved and self._quotes_are_gone(evidence):
            return CANNOT_TELL
        if retrieved is False:
            return NOT_RETRIEVED
        if self.arm in cut_off:
            return _CUT_OFF
        if oracle_is_right is False:
            return "wrong even with gold evidence"
        return "retrieved but misread" if retrieved else CANNOT_TELL

    def _quotes_are_gone(self, evidence: list[Passage]) -> bool:
        """True if there are documents, and a quote is in none of them, so that nobody could retrieve it."""
        has_documents = next(iter(self.setup.quoted_corpus.documents()), None) is not None
        return has_documents and not all(passage.document for passage in evidence)

    def _was_lost(
        self, case: Case, evidence: list[Passage], held: list[str | None], oracle_is_right: bool | None
    ) -> bool:
        if _holds_answer("\n".join(filter(None, held)), case):
            return False
        unread = not self.setup.ingest.vision and any((p.fields or {}).get("illustrated") for p in evidence)
        return not all(held) or _holds_answer(_joined(evidence), case) or bool(unread and oracle_is_right)

    def _was_retrieved(
        self, case: Case, evidence: list[Passage], passages: list[Passage] | None, ingested: str | None
    ) -> bool | None:
        places = [(p.document, p.page) for p in evidence] or [
            (name, None) for name in case.gold.documents or ()
        ]
        if passages is None or not places:
            return None
        found = [
            [p for p in passages if p.document == name and (page is None or p.page in (None, page))]
            for name, page in places
        ]
        if ingested is not None and _holds_answer(ingested, case) and len(places) == 1:
            return _holds_answer(_joined(found[0]), case)  # the right page, but perhaps the wrong part of it
        return all(found) if case.gold.pages else any(found)
