"""Puts another arm's passages in a new order."""

from typing import ClassVar

from msgspec.structs import replace
from pydantic import Field

from evalkit.calls import Estimate
from evalkit.errors import ConfigError
from evalkit.models.encoders import CrossEncoder
from evalkit.records import Failure, Question, Reply
from evalkit.systems.base import System, Turn
from evalkit.systems.reranking import by_relevance, estimate_reordering, score_candidates


class Reranker(CrossEncoder, System):
    """A system that reorders the first `top_k` passages of its parent arm with a rerank model."""

    top_k: int | None = Field(30, ge=1)
    """How many candidates are fetched and reordered; any others keep their places."""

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
        passages = turn.parent.passages if turn.parent else None
        return estimate_reordering(self, question.text, passages, self.depth, turn.caller)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        parent = turn.parent
        if parent is None or parent.passages is None:
            raise ConfigError("A reranker needs candidates: set its arm's context to an arm that retrieves.")
        head, tail = parent.passages[: self.depth], parent.passages[self.depth :]
        reply = await score_candidates(self, question.text, head, turn.caller)
        if isinstance(reply, Failure):
            return reply
        return replace(
            reply,
            passages=by_relevance(head, reply) + tail,
            fields=parent.fields,
            latency_s=(parent.latency_s or 0) + (reply.latency_s or 0),
        )
