"""The check that a reranker was given the same candidates as the arm that it is compared with."""

from typing import ClassVar

from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.base import Scorer, Scores
from evalkit.store.files import digest
from evalkit.store.scores import Outcome


def _fingerprint(reply: Reply) -> str:
    texts = sorted((passage.document, passage.page or 0, passage.text) for passage in reply.passages or ())
    return digest(texts, (reply.fields or {}).get("retrieval"))


class SameCandidates(Scorer):
    """Two arms ordered the same texts, retrieved with the same settings."""

    arms: tuple[str, str]
    """The two arms that must have ordered the same passages."""

    reads_answer: ClassVar[bool] = False

    def metrics(self) -> dict[str, Metric]:
        return {"same_candidates": Metric(required=True)}

    def score(self, case: Case, reply: Reply) -> Scores:
        return {}

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        if replies.keys() >= set(self.arms):
            first, second = (_fingerprint(replies[arm])[:12] for arm in self.arms)
            outcomes[self.arms[1]].scores["same_candidates"] = Score(
                float(first == second), f"{first} and {second}."
            )
