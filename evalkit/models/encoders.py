"""Embedding and reranking models."""

import base64
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import model_validator

from evalkit.calls import Caller, Estimate
from evalkit.models.encoder_base import FREE, Encoder, size_of
from evalkit.records import Failure, Reply
from evalkit.store.files import digest

if TYPE_CHECKING:
    import numpy as np

# One of Cohere's search units ranks up to 100 documents, and a longer document counts as several.
_DOCUMENTS_PER_UNIT, _TOKENS_PER_DOCUMENT = 100, 500


class Embedder(Encoder):
    """Turns texts into vectors: the `system.embedder` section."""

    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The embedding model, which runs on this machine unless `provider` or `base_url` is set."""
    query_prefix: str = ""
    """Text put before each query, for a model that expects it."""
    document_prefix: str = ""
    """Text put before each chunk, for a model that expects it."""

    texts_field: ClassVar[str] = "input"
    local_class: ClassVar[str] = "SentenceTransformer"

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if self.provider and "name" not in self.model_fields_set:
            raise ValueError(f"provider={self.provider} needs the name of the model that it serves")
        return self

    @property
    def texts_per_call(self) -> int:
        """How many chunks to embed in one call."""
        return self.batch_size or (64 if self.url else 512)

    def _body(self, texts: Sequence[str], is_query: bool) -> dict[str, Any]:
        body = {"model": self.name, "input": texts}
        if self.provider == "cohere":
            body["input_type"] = "search_query" if is_query else "search_document"
        return body

    def _encode(self, body: dict[str, Any], texts: Sequence[str]) -> tuple[str, dict[str, Any]]:
        if self.provider == "cohere":
            kinds = {"input_type": body["input_type"], "embedding_types": ["float"]}
            return "/embed", {"model": self.name, "texts": texts, **kinds}
        lacks_prefix = self.provider == "gemini" and not self.url.endswith("/openai")
        return "/openai/embeddings" if lacks_prefix else "/embeddings", body | {"input": texts}

    def _decode(self, answered: dict[str, Any]) -> dict[int, Any]:
        if self.provider == "cohere":
            return dict(enumerate(answered["embeddings"]["float"]))
        rows = answered["data"]
        if all(row.get("index") is None for row in rows):
            return dict(enumerate(row["embedding"] for row in rows))
        return {row.get("index") or 0: row["embedding"] for row in rows}  # Gemini leaves out an index of 0

    def _packed(self, values: list[Any]) -> str:
        """The vectors as base64 of 32-bit floats."""
        import numpy as np

        return base64.b64encode(np.array(values, dtype="<f4").tobytes()).decode()

    def in_space(self, space: int) -> Self:
        """A copy with a cache of its own, for another model that has come to serve under this name."""
        copy = self.model_copy()
        copy.cache = digest(self.cache_with(), space) if space else self.cache_with()
        return copy

    def has_paid_for_query(self, query: str, caller: Caller) -> bool:
        """True if the store has this query's vector."""
        key = self._key(self._body([query], is_query=True), caller)
        return caller.session.cached_reply(self.cache, key) is not None

    def estimate(
        self, texts: Sequence[str], caller: Caller, afresh: bool = False, is_query: bool = False
    ) -> Estimate:
        body = self._body(texts, is_query)
        return self._estimate(body, size_of(texts), None if afresh else self._key(body, caller), caller)

    async def embed(
        self, texts: list[str], caller: Caller, afresh: bool = False, is_query: bool = False
    ) -> "tuple[np.ndarray, Reply] | Failure":
        """Return a unit vector for each text, and the reply that they came in. `afresh` leaves the cache aside."""
        import numpy as np

        if self.url:
            body = self._body(texts, is_query)
            reply = await self._post(
                body, size_of(texts), None if afresh else self._key(body, caller), caller
            )
            if isinstance(reply, Failure):
                return reply
            vectors = np.frombuffer(base64.b64decode((reply.fields or {})["result"]), "<f4").reshape(
                len(texts), -1
            )
        else:
            vectors, reply = self.load().encode(texts, show_progress_bar=False), Reply(usage=FREE)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), reply


class CrossEncoder(Encoder):
    """Scores how well each of some texts answers a query."""

    provider: Literal["cohere", "tei"] | None = None

    texts_field: ClassVar[str] = "documents"
    local_class: ClassVar[str] = "CrossEncoder"

    def _body(self, query: str, texts: Sequence[str]) -> dict[str, Any]:
        return {"model": self.name, "query": query, "documents": texts, "top_n": len(texts)}

    def _encode(self, body: dict[str, Any], texts: Sequence[str]) -> tuple[str, dict[str, Any]]:
        query = body["query"]
        return "/rerank", {"query": query, "texts": texts} if self._server.is_tei else self._body(
            query, texts
        )

    def _decode(self, answered: dict[str, Any]) -> dict[int, Any]:
        return {
            row["index"]: float(row.get("relevance_score", row.get("score"))) for row in answered["results"]
        }

    @property
    def _is_priced(self) -> bool:
        return (self._price.input, self._price.search_unit) != (None, None)

    def _price_advice(self, key: str) -> str:
        return f"Set {key}.price.input, per million tokens, or {key}.price.search_unit, for one of Cohere's."

    def _cost_range(self, body: dict[str, Any], size: int) -> tuple[float, float, float, float]:
        if (unit_usd := self._price.search_unit) is None:
            return super()._cost_range(body, size)
        requests = [
            [size_of([body["query"], text]) for text in part] for part in self._parts(body["documents"])
        ]

        def cost(bytes_per_token: float) -> float:
            documents = (
                sum(math.ceil(size / bytes_per_token / _TOKENS_PER_DOCUMENT) for size in sizes)
                for sizes in requests
            )
            return unit_usd * sum(math.ceil(count / _DOCUMENTS_PER_UNIT) for count in documents)

        return cost(6), cost(4), cost(2.5), max(cost(1), super()._cost_range(body, size)[-1])

    def estimate_ranking(self, query: str, texts: list[str], caller: Caller) -> Estimate:
        body = self._body(query, texts)
        return self._estimate(
            body, size_of(texts) + len(texts) * size_of([query]), self._key(body, caller), caller
        )

    async def relevance(self, query: str, texts: list[str], caller: Caller) -> Reply | Failure:
        """Score each text against the query. The scores are in the reply's `result` field."""
        if self.url:
            body, size = self._body(query, texts), size_of(texts) + len(texts) * size_of([query])
            return await self._post(body, size, self._key(body, caller), caller)
        ranked, key = caller.session.known.local_rankings, digest(self.name, query, texts)
        if key not in ranked:
            model, started = self.load(), time.perf_counter()
            scores = model.predict([(query, text) for text in texts], show_progress_bar=False).tolist()
            ranked[key] = Reply(
                fields={"result": scores}, usage=FREE, latency_s=time.perf_counter() - started
            )
        return ranked[key]
