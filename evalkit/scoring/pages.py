from functools import cached_property
from typing import ClassVar

from pydantic import PositiveInt

from evalkit.documents import Ingest
from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.base import Scorer, Scores


class Pages(Scorer):
    """Evidence pages among the first k distinct pages retrieved."""

    k: list[PositiveInt] = [1, 5]

    reads_answer: ClassVar[bool] = False

    @cached_property
    def _page_counts(self) -> dict[str, int]:
        return {}

    async def prepare(self) -> None:
        named = {name for case in self.bench.cases if case.gold.pages for name in case.evidence_documents}
        pages = await self.bench.reader.extract(Ingest(parser=self.bench.ingest.parser), sorted(named))
        self._page_counts.update({name: len(listed) for name, listed in pages.items()})

    def metrics(self) -> dict[str, Metric]:
        return {f"{name}@{k}": Metric() for name in ("page_hit", "page_recall") for k in self.k}

    def score(self, case: Case, reply: Reply) -> Scores:
        documents = case.evidence_documents
        # A label that names page 0, or a page past the end, cannot be found by anyone.
        last = max((self._page_counts.get(name, 10**9) for name in documents), default=10**9)
        wanted = {page for page in case.gold.pages if 1 <= page <= last}
        if reply.passages is None or not wanted or case.gold.unanswerable:
            return {}
        ranked = list(dict.fromkeys((p.document, p.page) for p in reply.passages if p.page is not None))
        scores = {}
        for k in self.k:
            found = wanted & {page for name, page in ranked[:k] if not documents or name in documents}
            reason = f"Found {len(found)} of the evidence pages {sorted(wanted)}."
            scores[f"page_hit@{k}"] = Score(float(bool(found)), reason)
            scores[f"page_recall@{k}"] = Score(len(found) / len(wanted))
        return scores
