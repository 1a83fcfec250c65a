"""Embedding and reranking models: behind a server if `base_url` is set, otherwise on this machine."""

import base64
import time
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

from evalkit.calls import Call, Caller, CallError, Estimate, HttpClient
from evalkit.errors import ConfigError, missing_extra
from evalkit.models.providers.openai_decoding import read_body, read_usage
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
    """What embedders and rerankers share: the choice of server or machine, prices, and the call."""

    route: ClassVar[str]

    def preflight(self) -> None:
        if not self.base_url and not find_spec("sentence_transformers"):
            raise missing_extra("local", f"Running {self.name} on this machine")
        _ = self.headers

    def check_budget(self, caller: Caller, key: str) -> None:
        """Refuse a budget that cannot be kept, for want of a price. `key` is its config section."""
        if caller.session.budget and self.base_url and not self.price:
            raise ConfigError(
                f"run.budget_usd needs a price for {self.name}. Set {key}.price.input, per million tokens."
            )

    def _estimate(self, size: int, key: str | None, caller: Caller) -> Estimate:
        """Estimate one call whose texts have `size` bytes."""
        if not self.base_url:
            return Estimate()
        if covered := caller.estimate_if_covered(self.cache, key):
            return covered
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

    async def _post(self, body: dict[str, Any], size: int, caller: Caller) -> Reply | Failure:
        """Send a body whose texts have `size` bytes. The reply's `result` field has what was computed."""
        bound = self.price.cost(size + 64, 0) if self.price else 0.0
        call = Call(self.url, body, self.cache, digest(self.cache, body, caller.repeat), bound)
        return await caller.send(call, self._attempt)

    async def _attempt(self, body: dict[str, Any], http: HttpClient) -> Reply:
        response = await http.request("POST", f"{self.url}/{self.route}", headers=self.headers, json=body)
        try:
            answered = read_body(response)
            usage, result = read_usage(answered), self._read_result(body, answered)
            tokens = usage.input_tokens or (answered.get("usage") or {}).get("total_tokens")
        except (KeyError, TypeError, ValueError, IndexError, AttributeError):
            raise CallError(
                f"Not what /{self.route} should answer: {response.text[:200]!r}", maybe_billed=True
            ) from None
        priced = self.price.cost(tokens, 0) if self.price and tokens else None
        return Reply(
            fields={"result": result},
            usage=Usage(tokens, 0, None, priced if usage.cost_usd is None else usage.cost_usd),
        )

    def _read_result(self, body: dict[str, Any], answered: dict[str, Any]) -> Any:
        raise NotImplementedError


def _size(texts: Sequence[str]) -> int:
    return sum(len(text.encode()) + 2 for text in texts)


class Embedder(Encoder):
    """Turns texts into vectors: the `system.embedder` section."""

    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    query_prefix: str = ""
    document_prefix: str = ""

    route: ClassVar[str] = "embeddings"

    def _body(self, texts: Sequence[str]) -> dict[str, Any]:
        return {"model": self.name, "input": texts}

    def estimate(self, texts: Sequence[str], caller: Caller) -> Estimate:
        return self._estimate(_size(texts), digest(self.cache, self._body(texts), caller.repeat), caller)

    def _read_result(self, body: dict[str, Any], answered: dict[str, Any]) -> str:
        """The vectors in the order of the texts, as base64 of 32-bit floats."""
        import numpy as np

        rows = {item["index"]: item["embedding"] for item in answered["data"]}
        vectors = np.array([rows[n] for n in range(len(body["input"]))], dtype="<f4")
        return base64.b64encode(vectors.tobytes()).decode()

    async def embed(self, texts: list[str], caller: Caller) -> "tuple[np.ndarray, Reply] | Failure":
        """Return a unit vector for each text, and the reply that they came in."""
        import numpy as np

        if self.base_url:
            reply = await self._post(self._body(texts), _size(texts), caller)
            if isinstance(reply, Failure):
                return reply
            vectors = np.frombuffer(base64.b64decode((reply.fields or {})["result"]), "<f4").reshape(
                len(texts), -1
            )
        else:
            vectors, reply = self.load().encode(texts, show_progress_bar=False), Reply(usage=FREE)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), reply

    def load(self) -> Any:
        """Load the model, if it runs on this machine."""
        return None if self.base_url else _local_model("SentenceTransformer", self.name)


class CrossEncoder(Encoder):
    """Scores how well each of some texts answers a query."""

    route: ClassVar[str] = "rerank"

    def _body(self, query: str, texts: list[str]) -> dict[str, Any]:
        return {"model": self.name, "query": query, "documents": texts, "top_n": len(texts)}

    def estimate_ranking(self, query: str, texts: list[str], caller: Caller) -> Estimate:
        key = digest(self.cache, self._body(query, texts), caller.repeat)
        return self._estimate(_size(texts) + len(texts) * _size([query]), key, caller)

    def load(self) -> Any:
        """Load the model, if it runs on this machine."""
        return None if self.base_url else _local_model("CrossEncoder", self.name)

    def _read_result(self, body: dict[str, Any], answered: dict[str, Any]) -> list[float]:
        scores = {item["index"]: float(item["relevance_score"]) for item in answered["results"]}
        return [scores[number] for number in range(len(body["documents"]))]

    async def relevance(self, query: str, texts: list[str], caller: Caller) -> Reply | Failure:
        """Score each text against the query. The scores are in the reply's `result` field."""
        if self.base_url:
            return await self._post(
                self._body(query, texts), _size(texts) + len(texts) * _size([query]), caller
            )
        model, started = self.load(), time.perf_counter()
        scores = model.predict([(query, text) for text in texts], show_progress_bar=False).tolist()
        return Reply(fields={"result": scores}, usage=FREE, latency_s=time.perf_counter() - started)
