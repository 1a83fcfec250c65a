"""Tokens, money and time, all derived from the journal. Unknown is None, never 0."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from evalkit.records import Entry, Reply


class Latency(Struct):
    """The extremes and percentiles of some durations, in seconds."""

    min: float
    p50: float
    p95: float
    max: float


class ArmUsage(Struct, kw_only=True):
    """What one arm took. A `cost` counts its replies whichever run paid; `spent` is what this run paid."""

    cost_usd: float | None
    cost_per_question_usd: float | None
    cost_unknown: int  # the replies whose cost nobody reported
    cost_known_usd: float
    ingest_cost_usd: float | None
    judge_cost_usd: float | None
    spent_usd: float | None
    spent_known_usd: float
    reused: int
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    reasoning_tokens: int | None
    latency_s: Latency | None
    models: list[str]  # those that really served it
    providers: list[str]


def latency_of(replies: Iterable[Reply]) -> Latency | None:
    """The latency of some replies, or None if none has one."""
    seconds = [reply.latency_s for reply in replies if reply.latency_s is not None]
    return Latency(*np.percentile(seconds, (0, 50, 95, 100)).tolist()) if seconds else None


def arm_usage(entries: list[Entry], answers: list[Reply], ingest_metered: bool) -> ArmUsage:
    """Add up an arm's usage. `entries` are all of its journal's; `answers` are those of its replies that count."""
    cost = _cost([*answers, *_once_each(entries, "search")]) if answers else None
    return ArmUsage(
        cost_usd=cost,
        cost_per_question_usd=None if cost is None else cost / len(answers),
        cost_unknown=sum(reply.usage.cost_usd is None for reply in answers),
        cost_known_usd=sum(reply.usage.cost_usd or 0 for reply in answers),
        ingest_cost_usd=_cost(_once_each(entries, "ingest")) if ingest_metered else None,
        judge_cost_usd=_cost(_once_each(entries, "judge")),
        spent_usd=spent(entries),
        spent_known_usd=math.fsum(reply.usage.cost_usd or 0 for reply in _bought(entries)),
        reused=sum(reply.reused for reply in answers),
        input_tokens=_tokens([reply.usage.input_tokens for reply in answers]),
        output_tokens=_tokens([reply.usage.output_tokens for reply in answers]),
        cached_tokens=_tokens([reply.usage.cached_tokens for reply in answers]),
        reasoning_tokens=_tokens([reply.usage.reasoning_tokens for reply in answers]),
        latency_s=latency_of(answers),
        models=sorted({reply.model for reply in answers if reply.model}),
        providers=sorted({reply.provider for reply in answers if reply.provider}),
    )


def spent(entries: list[Entry]) -> float | None:
    """What a run paid itself. Reused replies are left out, and discarded ones are counted."""
    return _cost(_bought(entries))


def _tokens(counts: list[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None


def _cost(replies: Iterable[Reply]) -> float | None:
    costs = [reply.usage.cost_usd for reply in replies]
    # An exact sum, so that the order in which the replies came makes no difference.
    return None if None in costs else math.fsum(filter(None, costs))


def _once_each(entries: list[Entry], kind: str) -> list[Reply]:
    """The replies of one kind, with a call that was journalled several times counted once."""
    return list({e.key or id(e): e.reply for e in entries if e.kind == kind and e.reply}.values())


def _bought(entries: list[Entry]) -> Iterable[Reply]:
    return (entry.reply for entry in entries if entry.reply and not entry.reply.reused)
