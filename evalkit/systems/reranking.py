"""Reranking inside one arm: its system fetches many passages, and the best few of them are kept."""

from dataclasses import dataclass

from msgspec.structs import replace

from evalkit.calls import Caller, Estimate
from evalkit.models.encoder_base import FREE
from evalkit.models.encoders import CrossEncoder
from evalkit.records import Failure, Passage, Reply
from evalkit.settings import Settings

_USUAL_PASSAGE = " " * 1500  # stands in for a candidate in an estimate


class Rerankable(Settings):
    """Gives a system the key `rerank`. It is not in `System`, where it would clash with users' own names."""

    rerank: bool | None = None
    """Fetch `reranker.top_k` passages, have the reranker order them, and keep the best `top_k`."""


def estimate_reordering(
    model: CrossEncoder, query: str, passages: list[Passage] | None, count: int, caller: Caller
) -> Estimate:
    """What it costs to reorder the first `count` passages, or as many of a usual size if they are not known."""
    texts = [passage.text for passage in passages[:count]] if passages else [_USUAL_PASSAGE] * count
    return model.estimate_ranking(query, texts, caller)


def by_relevance(passages: list[Passage], scored: Reply) -> list[Passage]:
    """The passages with the scores in a rerank model's reply, best first."""
    scores = (scored.fields or {}).get("result", ())
    rescored = [replace(passage, score=score) for passage, score in zip(passages, scores, strict=True)]
    return sorted(rescored, key=lambda passage: -(passage.score or 0))


async def score_candidates(
    model: CrossEncoder, query: str, passages: list[Passage], caller: Caller
) -> Reply | Failure:
    """Have a rerank model score each passage. `by_relevance` reads its reply."""
    if not passages:
        return Reply(usage=FREE)
    if not any(passage.text for passage in passages):
        return Failure("The candidates have no text to rerank.", permanent=True)
    return await model.relevance(query, [passage.text for passage in passages], caller)


@dataclass(frozen=True)
class Reranking:
    """The step between an arm's search and its answer."""

    model: CrossEncoder
    fetched: int
    kept: int

    def describe(self) -> str:
        return f"{self.model.name} keeps the best {self.kept} of {self.fetched} passages"

    def estimate(self, query: str, found: Reply | None, caller: Caller) -> Estimate:
        """`found` is the search's reply, if it is known. The estimate's `reply` is what `apply` would give."""
        passages = found and found.passages
        estimate = estimate_reordering(self.model, query, passages or None, self.fetched, caller.for_search())
        scored = estimate.reply
        estimate.reply = self._cut(found, scored) if found and passages and scored else None
        return estimate

    async def apply(self, query: str, found: Reply | Failure, caller: Caller) -> Reply | Failure:
        """A search's reply, with only the passages that are kept."""
        if isinstance(found, Failure) or not found.passages:
            return found
        scored = await score_candidates(
            self.model, query, found.passages[: self.fetched], caller.for_search()
        )
        return scored if isinstance(scored, Failure) else self._cut(found, scored)

    def _cut(self, found: Reply, scored: Reply) -> Reply:
        best = by_relevance((found.passages or [])[: self.fetched], scored)[: self.kept]
        latency = None if found.latency_s is None else found.latency_s + (scored.latency_s or 0)
        return replace(found, passages=best, latency_s=latency)
