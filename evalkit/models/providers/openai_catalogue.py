"""Reading the `/models` route of an OpenAI-compatible server."""

import os
from dataclasses import replace
from datetime import date
from typing import Any
from weakref import WeakKeyDictionary

from evalkit.calls import CallError, HttpClient, Session
from evalkit.models.catalogue import Catalogue, ModelInfo
from evalkit.models.pricing import TOKENS_PER_PRICE, Price, PriceList
from evalkit.models.remote import Remote


def _price(pricing: dict[str, Any]) -> Price | None:
    names = {
        "input": "prompt",
        "output": "completion",
        "cache_read": "input_cache_read",
        "cache_write": "input_cache_write",
    }
    try:
        price = Price(
            **{ours: float(pricing[key]) * TOKENS_PER_PRICE for ours, key in names.items() if key in pricing}
        )
    except (ValueError, TypeError):  # a router shows -1: its price is unknown
        return None
    if not price.covers_a_reply:
        return None
    if price.cache_write is not None:  # Gemini's is only a fee for storage, on top of the input
        price = price.model_copy(update={"cache_write": max(price.cache_write, price.input or 0.0)})
    return price


def _reasons_unasked(entry: dict[str, Any]) -> bool:
    reasoning = entry.get("reasoning") or {}
    if reasoning.get("mandatory") or "default_enabled" in reasoning:
        return bool(reasoning.get("mandatory") or reasoning["default_enabled"])
    # Of the models that can reason and state no default, only Claude waits to be asked.
    can_reason = bool(reasoning) or "reasoning" in (entry.get("supported_parameters") or ())
    return can_reason and "anthropic/" not in entry["id"]


def _expiry(entry: dict[str, Any]) -> date | None:
    try:
        return date.fromisoformat(str(entry.get("expiration_date"))[:10])
    except ValueError:
        return None


def read_model_info(entry: dict[str, Any]) -> ModelInfo:
    """Read one entry of the list, with the details that OpenRouter or vLLM adds to it."""
    pricing = entry.get("pricing") or {}
    tiers = [(0, pricing)] + [
        (tier["min_prompt_tokens"], pricing | tier)
        for tier in pricing.get("overrides") or []
        if "min_prompt_tokens" in tier
    ]
    return ModelInfo(
        name=entry["id"],
        modalities=(entry.get("architecture") or {}).get("input_modalities"),
        context=entry.get("context_length") or entry.get("max_model_len"),
        parameters=entry.get("supported_parameters"),
        prices=PriceList(
            [(floor, price) for floor, tier in sorted(tiers, key=lambda t: t[0]) if (price := _price(tier))],
            "the provider's catalogue",
        ),
        most_output_tokens=(entry.get("top_provider") or {}).get("max_completion_tokens"),
        reasons=_reasons_unasked(entry),
        efforts=(entry.get("reasoning") or {}).get("supported_efforts"),
        window_holds_cap=bool(entry.get("max_model_len")),
        expires=_expiry(entry),
    )


_fetched: WeakKeyDictionary[Session, dict[str, Catalogue]] = WeakKeyDictionary()


def _by_name(entries: list[dict[str, Any]]) -> Catalogue:
    """llama.cpp answers to each of a model's aliases too."""
    catalogue = {entry["id"]: read_model_info(entry) for entry in entries}
    aliases = {alias: catalogue[entry["id"]] for entry in entries for alias in entry.get("aliases") or ()}
    return {alias: replace(info, name=alias) for alias, info in aliases.items()} | catalogue


async def fetch_catalogue(session: Session, model: Remote, optional: bool) -> Catalogue:
    """Fetch the list of a model's server, once in a session. If the route is `optional`, its absence gives none."""
    # Most catalogues are public, so a run can be planned before there is a key.
    lacks_key = model.key_variable and not os.environ.get(model.key_variable)
    url, headers = model.url, {} if lacks_key else model.request_headers

    async def attempt(http: HttpClient) -> Catalogue:
        response = await http.request("GET", model.address("/models"), headers=headers)
        try:
            return _by_name(response.checked().json()["data"])
        except (CallError, KeyError, TypeError, AttributeError) as error:
            if optional and response.status != 401:
                return {}
            if isinstance(error, CallError):
                raise
            raise CallError("/models did not answer with a list of models.", "stop") from None

    catalogues = _fetched.setdefault(session, {})
    if url not in catalogues:
        catalogues[url] = await session.retry_or_stop(url, attempt)
    return catalogues[url]
