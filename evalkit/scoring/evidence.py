"""Evidence metrics: how much of the gold's quotes a system retrieved, judged by the passages' text alone."""

from functools import cached_property
from typing import ClassVar

from evalkit.documents.evidence import locate_quotes
from evalkit.errors import Caution, some
from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.base import Scorer, Scores
from evalkit.store.scores import Outcome
from evalkit.store.state import Check
from evalkit.text.quotes import count_covered, distinct_quotes, parts_in, searchable

RECALL, PRECISION, MRR = EVIDENCE_METRICS = ("evidence_recall", "evidence_precision", "evidence_mrr")


class Evidence(Scorer):
    """Recall and precision in letters and digits, and the rank of the first passage that holds part of a quote."""

    reads_answer: ClassVar[bool] = False

    def metrics(self) -> dict[str, Metric]:
        return dict.fromkeys(EVIDENCE_METRICS, Metric())

    async def prepare(self) -> None:
        setup = self.setup
        quoted = [case for case in setup.cases if case.gold.quotes]
        if not quoted or next(iter(setup.quoted_corpus.documents()), None) is None:
            return
        places = await locate_quotes(
            quoted, setup.quoted_corpus, setup.reader, setup.ingest, setup.ingest.ocr
        )
        for (case, _), place in places.items():
            if place:
                setup.quote_pages.setdefault(case, []).extend((place.document, page) for page in place.pages)
        if absent := [
            f"'{quote[:60]}' in case {case}" for (case, quote), place in places.items() if not place
        ]:
            pictures = "" if setup.ingest.ocr else " If they are in pictures, set ingest=ocr."
            setup.warn(
                Caution(
                    f"{len(absent):,} of {len(places):,} quotes are in no document, so they will count as missed: "
                    f"{some(absent)}. Copy them again from the documents as they are now.{pictures}"
                )
            )

    def score(self, case: Case, reply: Reply) -> Scores:
        quotes = distinct_quotes(case.gold.quotes) if case.gold.quotes else []
        if not quotes or not reply.shows_passage_texts:
            return {}
        passages = [searchable(passage.text) for passage in reply.passages or ()]
        found, ranks = 0, []
        for quote in quotes:
            parts = [parts_in(quote, passage) for passage in passages]
            ranks += [rank for rank, own in enumerate(parts, 1) if own]
            found += count_covered(quote, (part for own in parts for part in own), passages)
        wanted, retrieved = sum(map(len, quotes)), sum(len(passage.letters) for passage in passages)
        first = f"Passage {min(ranks)} is the first with evidence." if ranks else "No passage has evidence."
        return {
            RECALL: Score(
                found / wanted, f"Retrieved {found:,} of the quotes' {wanted:,} letters and digits."
            ),
            PRECISION: Score(min(1.0, found / retrieved) if retrieved else 0.0),
            MRR: Score(1 / min(ranks) if ranks else 0.0, first),
        }

    @cached_property
    def _without_text(self) -> dict[str, set[str]]:
        """By arm, the cases with quotes whose reply shows no passage's text."""
        return {}

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        for arm, reply in replies.items() if case.gold.quotes else ():
            if not reply.shows_passage_texts:
                self._without_text.setdefault(arm, set()).add(case.id)

    def finish(self) -> dict[str, Check]:
        for arm, cases in self._without_text.items():
            if self.setup.systems[arm].shows_passages():
                self.setup.warn(
                    f"{arm} has no {RECALL} on {len(cases):,} cases, since quotes are looked for in the passages' "
                    f"text, and it gave none: {some(sorted(cases))}."
                )
        return {}
