"""Ranking metrics, by trec_eval's own code through ir-measures."""

import re
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field, field_validator

from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.base import Locator, Scorer, Scores
from evalkit.settings import Names
from evalkit.store.trec import ranking, trec_id

_NAME = re.compile(r"(ndcg|map|mrr)(@[1-9]\d*)?|(recall|precision|hit)@[1-9]\d*")


class Ranking(Scorer):
    """Scores the order of the retrieved documents against the gold's relevance grades."""

    measures: Names = ["ndcg@10", "recall@10", "precision@10", "mrr@10", "hit@3"]
    """The measures to compute: `ndcg`, `recall`, `precision`, `map`, `mrr` or `hit`, each at a depth such as `@10`."""
    relevant_from: int = Field(1, ge=1)
    """The lowest grade at which a document counts as relevant; nDCG uses all grades."""
    ignore_own_id: bool = False
    """Drop a retrieved document whose id is the query's own, as BEIR does."""

    reads_answer: ClassVar[bool] = False
    compares_sources: ClassVar[bool] = True

    @field_validator("measures")
    @classmethod
    def _are_known(cls, names: list[str]) -> list[str]:
        for name in (name for name in names if not _NAME.fullmatch(name.lower())):
            raise ValueError(
                f"'{name}' is not one of ndcg, recall, precision, map, mrr or hit, followed by @k"
            )
        return [name.lower() for name in names]

    @cached_property
    def _measures(self) -> dict[str, Any]:
        from ir_measures import AP, RR, P, R, Success, nDCG

        binary = {"recall": R, "precision": P, "map": AP, "mrr": RR, "hit": Success}
        measures = {}
        for name in self.measures:
            kind, _, k = name.partition("@")
            measure = nDCG if kind == "ndcg" else binary[kind](rel=self.relevant_from)
            cut = k and kind != "mrr"  # trec_eval's has no cut-off, so `_ranked` applies it
            measures[name] = measure @ int(k) if cut else measure
        return measures

    def metrics(self) -> dict[str, Metric]:
        return dict.fromkeys([*self.measures, "no_hit", "cited_recall", "cited_precision"], Metric())

    def locators(self) -> dict[str, set[Locator]]:
        ranked: dict[str, set[Locator]] = {name: {"passage documents"} for name in self.measures}
        return ranked | {"cited_recall": {"cited documents"}, "cited_precision": {"cited documents"}}

    def score(self, case: Case, reply: Reply) -> Scores:
        if case.gold.documents is None:
            return {}
        grades = {trec_id(name): grade for name, grade in case.gold.documents.items()}
        if max(grades.values(), default=0) < 1:
            if reply.passages is None:
                return {}
            hits = sum(not passage.is_filler for passage in reply.passages)
            return {"no_hit": Score(float(not hits), f"No evidence exists; {hits} passages matched.")}
        scores = {}
        if reply.passages is not None:
            own = trec_id(case.id) if self.ignore_own_id else None
            scores = self._ranked([name for name in ranking(reply.passages) if name != own], grades)
        if reply.citations is not None:
            cited, relevant = ranking(reply.citations), {name for name, grade in grades.items() if grade > 0}
            right = len(relevant.intersection(cited))
            scores["cited_recall"] = Score(
                right / len(relevant), f"Cites {right} of {len(relevant)} relevant documents."
            )
            scores |= {"cited_precision": Score(right / len(cited))} if cited else {}
        return scores

    def _ranked(self, names: list[str], grades: dict[str, int]) -> Scores:
        import ir_measures

        if not names:
            return dict.fromkeys(self.measures, Score(0.0, "Nothing was retrieved."))
        run = {"q": {name: float(-rank) for rank, name in enumerate(names)}}
        measured = ir_measures.pytrec_eval.iter_calc(set(self._measures.values()), {"q": grades}, run)
        values = {result.measure: result.value for result in measured}
        first = next(
            (rank for rank, name in enumerate(names, 1) if grades.get(name, 0) >= self.relevant_from), None
        )
        reason = (
            f"The first relevant document is at rank {first}."
            if first
            else "No relevant document was retrieved."
        )
        scores: Scores = {}
        for name, measure in self._measures.items():
            too_late = name.startswith("mrr@") and (first or 0) > int(name[4:])
            scores[name] = Score(0.0 if too_late else values[measure], "" if scores else reason)
        return scores
