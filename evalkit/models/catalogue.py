"""What a provider says of its models: modalities, limits and prices."""

from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct
from pydantic import Field

from evalkit.calls import CallError, Calls, Wire
from evalkit.settings import Settings

_MILLION = 1_000_000


class Price(Settings):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(0, ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)

    def cost(self, input_tokens: float, output_tokens: float, cached: float = 0, written: float = 0) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = max(self.input, self.cache_write or 0)
        fresh = input_tokens - cached - written
        return (fresh * self.input + cached * read + written * write + output_tokens * self.output) / _MILLION


class Listing(Struct, frozen=True):
    """None, or no prices, where the server does not say."""

    name: str
    modalities: list[str] | None = None
    context: int | None = None
    parameters: list[str] | None = None
    prices: list[tuple[int, Price]] = []  # each from so many prompt tokens upwards
    most_output_tokens: int | None = None
    reasons: bool = False  # it does so without being asked
    efforts: list[str] | None = None

    def price(self, input_tokens: int = 0) -> Price | None:
        return next((price for floor, price in reversed(self.prices) if input_tokens >= floor), None)


def _price(pricing: dict[str, Any]) -> Price | None:
    names = {
        "input": "prompt",
        "output": "completion",
        "cache_read": "input_cache_read",
        "cache_write": "input_cache_write",
    }
    try:
        return Price(
            **{ours: float(pricing[key]) * _MILLION for ours, key in names.items() if key in pricing}
        )
    except (ValueError, TypeError):  # a router shows -1: its price is unknown
        return None


def _reasons_unasked(entry: dict[str, Any]) -> bool:
    reasoning = entry.get("reasoning") or {}
    if reasoning.get("mandatory") or "default_enabled" in reasoning:
        return bool(reasoning.get("mandatory") or reasoning["default_enabled"])
    # Of the models that can reason and state no default, only Claude waits to be asked.
    can_reason = bool(reasoning) or "reasoning" in (entry.get("supported_parameters") or ())
    return can_reason and "anthropic/" not in entry["id"]


def read_listing(entry: dict[str, Any]) -> Listing:
    pricing = entry.get("pricing") or {}
    tiers = [(0, pricing)] + [
        (tier["min_prompt_tokens"], pricing | tier)
        for tier in pricing.get("overrides") or []
        if "min_prompt_tokens" in tier
    ]
    return Listing(
        name=entry["id"],
        modalities=(entry.get("architecture") or {}).get("input_modalities"),
        context=entry.get("context_length") or entry.get("max_model_len"),
        parameters=entry.get("supported_parameters"),
        prices=[
            (floor, price) for floor, tier in sorted(tiers, key=lambda t: t[0]) if (price := _price(tier))
        ],
        most_output_tokens=(entry.get("top_provider") or {}).get("max_completion_tokens"),
        reasons=_reasons_unasked(entry),
        efforts=(entry.get("reasoning") or {}).get("supported_efforts"),
    )


_fetched: WeakKeyDictionary[Calls, dict[str, dict[str, Listing]]] = WeakKeyDictionary()


async def fetch_catalogue(
    calls: Calls, url: str, headers: dict[str, str], optional: bool
) -> dict[str, Listing]:
    """`optional`: the server may lack the route, which gives an empty catalogue."""

    async def attempt(wire: Wire) -> dict[str, Listing]:
        response = await wire.request("GET", f"{url}/models", headers=headers)
        try:
            return {entry["id"]: read_listing(entry) for entry in response.checked().json()["data"]}
        except (CallError, KeyError, TypeError, AttributeError) as error:
            if optional and response.status != 401:
                return {}
            if isinstance(error, CallError):
                raise
            raise CallError("/models did not answer with a list of models.", "stop") from None

    catalogues = _fetched.setdefault(calls, {})
    if url not in catalogues:
        catalogues[url] = await calls.require(url, attempt)
    return catalogues[url]
