"""Tokens, money and time, all derived from the journal. Unknown is None, never 0."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from evalkit.records import Entry, Reply


def _total(values: Iterable[Any]) -> Any:
    listed = list(values)
    return None if None in listed else sum(listed)


def _cost(replies: Iterable[Reply]) -> float | None:
    """Summed exactly, so that the order in which the replies came makes no difference."""
    costs: list[Any] = [reply.usage.cost_usd for reply in replies]
    return None if None in costs else math.fsum(costs)


def spread_of(values: list[float]) -> dict[str, float] | None:
    if not values:
        return None
    return dict(
        zip(("min", "p50", "p95", "max"), np.percentile(values, (0, 50, 95, 100)).tolist(), strict=True)
    )


def _once_each(entries: list[Entry], kind: str) -> list[Reply]:
    return list({e.key or id(e): e.reply for e in entries if e.kind == kind and e.reply}.values())


def arm_usage(entries: list[Entry], answers: list[Reply], ingest_metered: bool) -> dict[str, Any]:
    """`entries` are all of one arm's; `answers` are those of its replies that count."""
    cost = _cost([*answers, *_once_each(entries, "search")]) if answers else None
    served = {(reply.model, reply.provider) for reply in answers}
    return {
        "cost_usd": cost,
        "cost_per_question_usd": None if cost is None else cost / len(answers),
        "cost_unknown": sum(reply.usage.cost_usd is None for reply in answers),
        "cost_known_usd": sum(reply.usage.cost_usd or 0 for reply in answers),
        "ingest_cost_usd": _cost(_once_each(entries, "ingest")) if ingest_metered else None,
        "judge_cost_usd": _cost(_once_each(entries, "judge")),
        "spent_usd": spent(entries),
        "spent_known_usd": math.fsum(reply.usage.cost_usd or 0 for reply in _bought(entries)),
        "reused": sum(reply.reused for reply in answers),
        "input_tokens": _total(reply.usage.input_tokens for reply in answers) if answers else None,
        "output_tokens": _total(reply.usage.output_tokens for reply in answers) if answers else None,
        "cached_tokens": _total(reply.usage.cached_tokens for reply in answers) if answers else None,
        "reasoning_tokens": _total(reply.usage.reasoning_tokens for reply in answers) if answers else None,
        "latency_s": spread_of([reply.latency_s for reply in answers if reply.latency_s is not None]),
        "models": sorted({model for model, _ in served if model}),
        "providers": sorted({provider for _, provider in served if provider}),
    }


def _bought(entries: list[Entry]) -> Iterable[Reply]:
    return (entry.reply for entry in entries if entry.reply and not entry.reply.reused)


def spent(entries: list[Entry]) -> float | None:
    """What this run paid itself: reused replies apart, discarded ones included."""
    return _cost(_bought(entries))
