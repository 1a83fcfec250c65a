"""Puts another arm's passages in a new order."""

from typing import ClassVar

from msgspec.structs import replace
from pydantic import Field

from evalkit.calls import Estimate
from evalkit.errors import ConfigError
from evalkit.models.encoder_base import FREE
from evalkit.models.encoders import CrossEncoder
from evalkit.records import Failure, Question, Reply
from evalkit.systems.base import System, Turn

_USUAL_PASSAGE = " " * 1500  # stands in for a candidate in an estimate


class Reranker(CrossEncoder, System):
    """A system that reorders the first `top_k` passages of its parent arm with a rerank model."""

    top_k: int | None = Field(30, ge=1)  # how many candidates are reordered; the rest keep their places

    uses_model: ClassVar[bool] = False
    meters_ingest: ClassVar[bool] = True

    def describe(self) -> str:
        return f"{self.name} reorders the first {self.depth} of the same candidates"

    async def survey(self) -> Estimate:
        self.check_budget(self.setup.caller, "reranker")
        return Estimate()

    async def prepare(self) -> None:
        self.load()

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        passages = turn.parent and turn.parent.passages
        texts = [passage.text for passage in passages[: self.depth]] if passages else []
        texts = texts or [_USUAL_PASSAGE for _ in range(self.depth)]
        return self.estimate_ranking(question.text, texts, turn.caller)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        parent = turn.parent
        if parent is None or parent.passages is None:
            raise ConfigError("A reranker needs candidates: set its arm's context to an arm that retrieves.")
        head, tail = parent.passages[: self.depth], parent.passages[self.depth :]
        if head and not any(passage.text for passage in head):
            return Failure("The candidates have no text to rerank.", permanent=True)
        reply = (
            await self.relevance(question.text, [p.text for p in head], turn.caller)
            if head
            else Reply(usage=FREE)
        )
        if isinstance(reply, Failure):
            return reply
        scored = [
            replace(p, score=score)
            for p, score in zip(head, (reply.fields or {}).get("result", ()), strict=True)
        ]
        return replace(
            reply,
            passages=sorted(scored, key=lambda passage: -(passage.score or 0)) + tail,
            fields=parent.fields,
            latency_s=(parent.latency_s or 0) + (reply.latency_s or 0),
        )
