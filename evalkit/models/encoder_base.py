"""What embedding and reranking models share. They run behind a server if they have one, and otherwise here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from importlib.util import find_spec
from operator import add
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from evalkit.calls import Call, Caller, CallError, Estimate, HttpClient, Response
from evalkit.errors import ConfigError, missing_extra
from evalkit.models.price_list import listed_model, provider_at
from evalkit.models.pricing import STATED, TYPED, Price
from evalkit.models.providers.openai_decoding import read_body, read_usage
from evalkit.models.remote import Remote
from evalkit.models.services import AZURE, COHERE, GEMINI, OPENAI, Service
from evalkit.records import Failure, Reply, Usage
from evalkit.settings import RunningOnly
from evalkit.store.files import digest

FREE = Usage(0, 0, cost_usd=0.0)
_SERVICES = {
    "openai": OPENAI,
    "azure": AZURE,
    "gemini": replace(GEMINI, key_header=None),  # by its OpenAI-compatible route
    "cohere": COHERE,
    "tei": Service("TEI"),
}
_TEI_BATCH = 32
_BATCH_LIMIT = re.compile(r"maximum allowed batch size (\d+)|at most (\d+) requests can be in one batch")


@cache
def _local_model(kind: str, name: str) -> Any:
    import sentence_transformers

    try:
        return getattr(sentence_transformers, kind)(name)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot load {name}. Name a model on Hugging Face, or a folder. {error}") from None


def size_of(texts: Sequence[str]) -> int:
    """The bytes of some texts, as a body holds them."""
    return sum(len(text.encode()) + 2 for text in texts)


@dataclass
class Server:
    """What is known of the server. Its refusals, which cost nothing, add to it."""

    most_texts: int | None
    is_tei: bool


class _Rate(NamedTuple):
    price: Price
    source: str


class Encoder(Remote):
    """The choice of server or machine, the price, and the call.

    A call's body is in OpenAI's or Cohere's form whatever the server takes, so its cache key does not depend on that.
    """

    provider: Literal["openai", "azure", "gemini", "cohere", "tei"] | None = None
    """The service to call, which brings its usual key, address, format and price."""
    batch_size: RunningOnly[int | None] = Field(None, ge=1)
    """The most texts in one request; by default 64 chunks or all of a reranker's candidates, and 32 for TEI."""

    texts_field: ClassVar[str]  # of a call's body
    local_class: ClassVar[str]  # in sentence-transformers

    @property
    def service(self) -> Service | None:
        return _SERVICES.get(self.provider or "")

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or (self.service.key_variable() if self.service else None)

    def preflight(self) -> None:
        if self.service and not self.url:
            variable = self.service.url_variable and f", or {self.service.url_variable}"
            raise ConfigError(f"{self.name} needs the address of its server. Set its base_url{variable}.")
        if not self.url and not find_spec("sentence_transformers"):
            raise missing_extra("local", f"Running {self.name} on this machine")
        self.check_request()

    def load(self) -> Any:
        """Load the model, if it runs on this machine."""
        return None if self.url else _local_model(self.local_class, self.name)

    @cached_property
    def _server(self) -> Server:
        is_tei = self.provider == "tei"
        return Server(self.batch_size or (_TEI_BATCH if is_tei else None), is_tei)

    def _rate_of(self, name: str) -> _Rate | None:
        if self.price:
            return _Rate(self.price, TYPED)
        listed = listed_model(
            self.service.price_list_id if self.service else provider_at(self.url), name
        ).prices
        return _Rate(price, listed.source) if (price := listed.at()) else None

    @cached_property
    def _price(self) -> Price:
        return rate.price if (rate := self._rate_of(self.name)) else Price()

    @property
    def _is_priced(self) -> bool:
        return self._price.input is not None

    def check_budget(self, caller: Caller, key: str) -> None:
        """Refuse a budget that cannot be kept, for want of a price. `key` is its config section."""
        if caller.session.budget and self.url and not self._is_priced:
            raise ConfigError(f"run.budget_usd needs a price for {self.name}. {self._price_advice(key)}")

    def _price_advice(self, key: str) -> str:
        return f"Set {key}.price.input, per million tokens."

    def _cost_range(self, body: dict[str, Any], size: int) -> tuple[float, float, float, float]:
        """The low, likely, high and highest cost of a call whose texts have `size` bytes."""
        cost = self._price.cost
        return cost(size / 6, 0), cost(size / 4, 0), cost(size / 2.5, 0), cost(size + 64, 0)

    def _key(self, body: dict[str, Any], caller: Caller) -> str:
        return digest(self.cache, body, caller.repeat)

    def _estimate(self, body: dict[str, Any], size: int, key: str | None, caller: Caller) -> Estimate:
        """Estimate one call whose texts have `size` bytes."""
        if not self.url:
            return Estimate()
        if covered := caller.estimate_if_covered(self.cache, key):
            return covered
        if not self._is_priced:
            return Estimate(calls=1, unpriced=1, input_tokens=size // 4)
        low, likely, high, bound = self._cost_range(body, size)
        return Estimate(
            1, input_tokens=size // 4, low_usd=low, high_usd=high, bound_usd=bound, likely_usd=likely
        )

    async def _post(
        self, body: dict[str, Any], size: int, key: str | None, caller: Caller
    ) -> Reply | Failure:
        """Send a body whose texts have `size` bytes. The reply's `result` field has what was computed."""
        call = Call(self.url, body, self.cache, key, self._cost_range(body, size)[-1])
        outcome = await caller.send(call, self._attempt)
        usage = outcome.usage if isinstance(outcome, Reply) and not outcome.reused else FREE
        if caller.session.budget and usage.search_units and usage.cost_usd is None:
            caller.session.stop(
                f"{self.name} bills by the search unit, so run.budget_usd needs their price. Add "
                "reranker.price.search_unit=..., in dollars for one, to the resume command."
            )
        return outcome

    def _parts(self, texts: Sequence[str]) -> list[Sequence[str]]:
        """The texts of each request that a call takes."""
        most = self._server.most_texts or len(texts)
        return [texts[start : start + most] for start in range(0, len(texts), most)]

    async def _attempt(self, body: dict[str, Any], http: HttpClient) -> Reply:
        values: list[Any] = []
        replies: list[Reply] = []
        for texts in self._parts(body[self.texts_field]):
            route, payload = self._encode(body, texts)
            try:
                response = await http.request(
                    "POST", self.address(route), headers=self.request_headers, json=payload
                )
                found, reply = self._read(response, len(texts))
            except CallError as error:
                self._learn_from(error, payload, len(texts))
                if replies and not (error.maybe_billed and error.usage is None):
                    error.usage = reduce(add, [reply.usage for reply in replies], error.usage or FREE)
                    error.maybe_billed = True
                raise
            values += found
            replies.append(reply)
        usage = reduce(add, (reply.usage for reply in replies))
        try:
            return Reply(fields={"result": self._packed(values)}, usage=usage, priced_by=replies[0].priced_by)
        except (TypeError, ValueError) as error:
            raise CallError(
                f"Its result cannot be read: {error}", maybe_billed=True, unusable=True, usage=usage
            ) from None

    def _read(self, response: Response, count: int) -> tuple[list[Any], Reply]:
        """A value for each of `count` texts, and a reply that has only their cost."""
        usage = None
        try:
            is_list = response.status < 300 and response.text.lstrip().startswith("[")
            answered = {"results": response.json()} if is_list else read_body(response)
            reply = self._priced(answered)
            usage = reply.usage
            by_position = self._decode(answered)
            return [by_position[position] for position in range(count)], reply
        except (KeyError, TypeError, ValueError, IndexError, AttributeError):
            reason = f"Not what {self.name} should answer: {response.excerpt()!r}"
            raise CallError(reason, maybe_billed=True, unusable=True, usage=usage) from None

    def _priced(self, answered: dict[str, Any]) -> Reply:
        stated, billed = read_usage(answered), (answered.get("meta") or {}).get("billed_units") or {}
        tokens = (
            stated.input_tokens
            or (answered.get("usage") or {}).get("total_tokens")
            or billed.get("input_tokens")
        )
        price, source = self._rate_for(answered.get("model"))
        cost = stated.cost_usd
        if cost is not None:
            source = STATED
        elif stated.search_units and price.search_unit is not None:
            cost = stated.search_units * price.search_unit
        elif price.input is not None and (tokens or not (price.input or stated.search_units)):
            cost = price.cost(tokens or 0, 0)
        usage = Usage(tokens, 0, cost_usd=cost, search_units=stated.search_units)
        return Reply(usage=usage, priced_by=None if cost is None else source)

    @cached_property
    def _rates(self) -> dict[str | None, _Rate]:
        return {}

    def _rate_for(self, served: str | None) -> _Rate:
        """That of the model which answered, since an Azure deployment's name can say anything."""
        if served not in self._rates:
            found = (served and self._rate_of(served)) or self._rate_of(self.name)
            self._rates[served] = found or _Rate(Price(), "")
        return self._rates[served]

    def _learn_from(self, error: CallError, payload: dict[str, Any], count: int) -> None:
        """Have a refused request sent again, if the refusal says what the server takes."""
        server, limit = self._server, _BATCH_LIMIT.search(error.reason)
        if limit and 0 < (most := int(limit[1] or limit[2])) < count:
            server.most_texts = most
        elif "missing field `texts`" in error.reason and "texts" not in payload:
            server.is_tei = True
        else:
            return
        error.action, error.is_outage_like = "retry", False

    def _encode(self, body: dict[str, Any], texts: Sequence[str]) -> tuple[str, dict[str, Any]]:
        """The route and the JSON of the request for some of a call's texts."""
        raise NotImplementedError

    def _decode(self, answered: dict[str, Any]) -> dict[int, Any]:
        """The value of each text, by its position in the request."""
        raise NotImplementedError

    def _packed(self, values: list[Any]) -> Any:
        """The values as a reply keeps them."""
        return values
