"""Embedding and reranking models: behind a server if `base_url` is set, otherwise on this machine."""

import base64
import time
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from evalkit.calls import Call, Caller, CallError, Estimate, Wire
from evalkit.errors import ConfigError, missing_extra
from evalkit.models.completions import read_body, read_usage
from evalkit.models.remote import Remote
from evalkit.records import Failure, Reply, Usage
from evalkit.store.files import digest

if TYPE_CHECKING:
    import numpy as np

FREE = Usage(0, 0, cost_usd=0.0)


@cache
def _local_model(kind: str, name: str) -> Any:
    import sentence_transformers

    try:
        return getattr(sentence_transformers, kind)(name)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot load {name}. Name a model on Hugging Face, or a folder. {error}") from None


class Encoder(Remote):
    def preflight(self) -> None:
        if not self.base_url and not find_spec("sentence_transformers"):
            raise missing_extra("local", f"Running {self.name} on this machine")
        _ = self.headers

    def check_budget(self, caller: Caller, key: str) -> None:
        if caller.calls.budget and self.base_url and not self.price:
            raise ConfigError(
                f"run.budget_usd needs a price for {self.name}. Set {key}.price.input, per million tokens."
            )

    def _estimate(self, size: int, key: str | None, caller: Caller) -> Estimate:
        """For one call of `size` bytes."""
        if not self.base_url:
            return Estimate()
        if settled := caller.already_counted(self.shelf, key):
            return settled
        if not self.price:
            return Estimate(calls=1, unpriced=1, input_tokens=size // 4)
        cost = self.price.cost
        return Estimate(
            1,
            input_tokens=size // 4,
            low_usd=cost(size / 6, 0),
            high_usd=cost(size / 2.5, 0),
            bound_usd=cost(size + 64, 0),
        )

    async def _post(
        self, route: str, body: dict[str, Any], size: int, caller: Caller, read: Callable[[Any], Any]
    ) -> Reply | Failure:
        async def attempt(wire: Wire) -> Reply:
            response = await wire.request("POST", f"{self.url}/{route}", headers=self.headers, json=body)
            try:
                answered = read_body(response)
                usage, result = read_usage(answered), read(answered)
                tokens = usage.input_tokens or (answered.get("usage") or {}).get("total_tokens")
            except (KeyError, TypeError, ValueError, IndexError, AttributeError):
                raise CallError(
                    f"Not what /{route} should answer: {response.text[:200]!r}", maybe_billed=True
                ) from None
            priced = self.price.cost(tokens, 0) if self.price and tokens else None
            return Reply(
                fields={"result": result},
                usage=Usage(tokens, 0, None, priced if usage.cost_usd is None else usage.cost_usd),
            )

        bound = self.price.cost(size + 64, 0) if self.price else 0.0
        return await caller.send(
            Call(self.url, attempt, self.shelf, digest(self.shelf, body, caller.repeat), bound)
        )


def _size(texts: Sequence[str]) -> int:
    return sum(len(text.encode()) + 2 for text in texts)


class Embedder(Encoder):
    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    query_prefix: str = ""
    document_prefix: str = ""

    def _body(self, texts: Sequence[str]) -> dict[str, Any]:
        return {"model": self.name, "input": texts}

    def estimate(self, texts: Sequence[str], caller: Caller) -> Estimate:
        return self._estimate(_size(texts), digest(self.shelf, self._body(texts), caller.repeat), caller)

    async def embed(self, texts: list[str], caller: Caller) -> "tuple[np.ndarray, Reply] | Failure":
        """Unit vectors, and the reply that they came in."""
        import numpy as np

        def packed(answered: Any) -> str:
            rows = {item["index"]: item["embedding"] for item in answered["data"]}
            return base64.b64encode(
                np.array([rows[n] for n in range(len(texts))], dtype="<f4").tobytes()
            ).decode()

        if self.base_url:
            reply = await self._post("embeddings", self._body(texts), _size(texts), caller, packed)
            if isinstance(reply, Failure):
                return reply
            vectors = np.frombuffer(base64.b64decode((reply.fields or {})["result"]), "<f4").reshape(
                len(texts), -1
            )
        else:
            vectors, reply = self.load().encode(texts, show_progress_bar=False), Reply(usage=FREE)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), reply

    def load(self) -> Any:
        return None if self.base_url else _local_model("SentenceTransformer", self.name)


class CrossEncoder(Encoder):
    def _body(self, query: str, texts: list[str]) -> dict[str, Any]:
        return {"model": self.name, "query": query, "documents": texts, "top_n": len(texts)}

    def estimate_ranking(self, query: str, texts: list[str], caller: Caller) -> Estimate:
        key = digest(self.shelf, self._body(query, texts), caller.repeat)
        return self._estimate(_size(texts) + len(texts) * _size([query]), key, caller)

    def load(self) -> Any:
        return None if self.base_url else _local_model("CrossEncoder", self.name)

    async def relevance(self, query: str, texts: list[str], caller: Caller) -> Reply | Failure:
        """A reply whose `result` field has a score for each text."""

        def by_index(answered: Any) -> list[float]:
            scores = {item["index"]: float(item["relevance_score"]) for item in answered["results"]}
            return [scores[number] for number in range(len(texts))]

        if self.base_url:
            return await self._post(
                "rerank",
                self._body(query, texts),
                _size(texts) + len(texts) * _size([query]),
                caller,
                by_index,
            )
        model, started = self.load(), time.perf_counter()
        scores = model.predict([(query, text) for text in texts], show_progress_bar=False).tolist()
        return Reply(fields={"result": scores}, usage=FREE, latency_s=time.perf_counter() - started)
