"""Providers' list prices and windows, from the genai-prices package. Nothing here uses the network."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from evalkit.models.catalogue import ModelInfo
from evalkit.models.pricing import Price, PriceList

if TYPE_CHECKING:
    from genai_prices import types
    from genai_prices.data_snapshot import DataSnapshot

_RATES = ("input", "output", "cache_read", "cache_write")
_PRICED_SETTINGS = ("service_tier", "speed")


def _snapshot() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def provider_at(url: str) -> str | None:
    """The id of the provider whose public API is at this address."""
    if not url.startswith("https://"):  # the list takes a moment to load, and has no local server
        return None
    try:
        return _snapshot().find_provider(None, None, url).id
    except LookupError:
        return None


def listed_names(provider: str) -> list[str]:
    """The provider's models that answer in text, less those marked as deprecated."""
    found, now = _snapshot().find_provider(None, provider, None), datetime.now(UTC)
    return [model.id for model in found.models if not model.deprecated and model.get_prices(now).output_mtok]


def listed_model(provider: str | None, name: str, settings: Mapping[str, Any] = {}) -> ModelInfo:
    """A model's window and today's prices, which are unknown if it is not listed.

    `settings` are fields of the request's body, some of which choose another rate.
    """
    if provider is None:
        return ModelInfo(name)
    try:
        seller, model = _snapshot().find_provider_model(name, None, provider, None)
    except LookupError:
        return ModelInfo(name)
    now, source = datetime.now(UTC), f"genai-prices {version('genai-prices')} ({seller.id}/{model.id})"
    context = {key: str(settings[key]) for key in _PRICED_SETTINGS if key in settings}
    live, in_batch = (model.get_prices(now, context | how) for how in ({}, {"processing": "batch"}))
    prices = PriceList(_tiers(live), source, () if in_batch == live else _tiers(in_batch))
    return ModelInfo(name, context=model.context_window, prices=prices)


def _tiers(listed: "types.ModelPrice") -> list[tuple[int, Price]]:
    rates = {name: rate for name in _RATES if (rate := getattr(listed, f"{name}_mtok")) is not None}
    if "input" not in rates:
        return []
    rates.setdefault("cache_write", rates["input"])  # one that is not listed costs nothing extra
    floors = {0} | {tier.start + 1 for rate in rates.values() for tier in getattr(rate, "tiers", ())}
    return [
        (floor, Price(**{name: _rate_at(rate, floor) for name, rate in rates.items()}))
        for floor in sorted(floors)
    ]


def _rate_at(rate: Any, input_tokens: int) -> float:
    """A rate is a number, or a base with tiers that each apply to prompts above their start."""
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if input_tokens > tier.start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
