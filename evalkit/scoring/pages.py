"""Page metrics: whether a system retrieved the pages that hold the evidence."""

from functools import cached_property
from typing import ClassVar

from pydantic import PositiveInt

from evalkit.documents import Ingest
from evalkit.errors import Caution, some
from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.base import Locator, Scorer, Scores


class Pages(Scorer):
    """Evidence pages among the first k distinct pages retrieved."""

    k: list[PositiveInt] = [1, 5]
    """The numbers of distinct pages at which `page_hit@k` and `page_recall@k` are measured."""

    reads_answer: ClassVar[bool] = False
    compares_sources: ClassVar[bool] = True

    @cached_property
    def _page_counts(self) -> dict[str, int]:
        return {}

    async def prepare(self) -> None:
        named = {name for case in self.setup.cases if case.gold.pages for name in case.evidence_documents}
        pages = await self.setup.reader.extract(Ingest(parser=self.setup.ingest.parser), sorted(named))
        self._page_counts.update({name: len(listed) for name, listed in pages.items()})
        if beyond := [
            f"page {page} in case {case.id}"
            for case in self.setup.cases
            if case.gold.pages and not case.gold.unanswerable
            for page in sorted(set(case.gold.pages) - self._findable(case))
        ]:
            self.setup.warn(
                Caution(
                    f"Evidence pages that their documents do not have are left out: {some(beyond)}. "
                    "Pages count from 1; if a table of yours counts from 0, set benchmark.page_offset=1."
                )
            )

    def _findable(self, case: Case) -> set[int]:
        """The gold pages that exist. A label that names page 0, or a page past the end, cannot be found by anyone."""
        last = max((self._page_counts.get(name, 10**9) for name in case.evidence_documents), default=10**9)
        return {page for page in case.gold.pages if 1 <= page <= last}

    def metrics(self) -> dict[str, Metric]:
        return {f"{name}@{k}": Metric() for name in ("page_hit", "page_recall") for k in self.k}

    def locators(self) -> dict[str, set[Locator]]:
        return {name: {"passage documents", "passage pages"} for name in self.metrics()}

    def score(self, case: Case, reply: Reply) -> Scores:
        if reply.passages is None or case.gold.unanswerable or not (wanted := self._findable(case)):
            return {}
        documents = case.evidence_documents
        ranked = list(dict.fromkeys((p.document, p.page) for p in reply.passages if p.page is not None))
        scores = {}
        for k in self.k:
            found = wanted & {page for name, page in ranked[:k] if not documents or name in documents}
            reason = f"Found {len(found)} of the evidence pages {sorted(wanted)}."
            scores[f"page_hit@{k}"] = Score(float(bool(found)), reason)
            scores[f"page_recall@{k}"] = Score(len(found) / len(wanted))
        return scores
