"""Tokens, money and time, from the journal and the log of attempts. Unknown is None, never 0."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from evalkit.records import Entry, Reply
from evalkit.store.attempts import Spending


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
    assumed_usd: float  # the most that its attempts with no reported cost can add to that
    reused: int
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    reasoning_tokens: int | None
    latency_s: Latency | None
    first_token_s: Latency | None  # of the replies that were streamed
    models: list[str]  # those that really served it
    providers: list[str]
    batched: int = 0  # the replies that were bought in a batch
    price_sources: list[str] = []  # where the costs of its calls come from


def latency_of(replies: Iterable[Reply]) -> Latency | None:
    """The latency of some replies, or None if none has one."""
    return _spread(reply.latency_s for reply in replies)


def _spread(durations: Iterable[float | None]) -> Latency | None:
    seconds = [duration for duration in durations if duration is not None]
    if not seconds:
        return None
    # As `np.percentile`, which would import NumPy's masked arrays.
    positions = np.array([0, 0.5, 0.95, 1]) * (len(seconds) - 1)
    return Latency(*np.interp(positions, np.arange(len(seconds)), np.sort(seconds)).tolist())


def arm_usage(
    entries: list[Entry], answers: list[Reply], spending: Spending, ingest_metered: bool
) -> ArmUsage:
    """Add up an arm's usage. `entries` are all of its journal's; `answers` are those of its replies that count."""
    cost = _cost([*answers, *_once_each(entries, "search")]) if answers else None
    return ArmUsage(
        cost_usd=cost,
        cost_per_question_usd=None if cost is None else cost / len(answers),
        cost_unknown=sum(reply.usage.cost_usd is None for reply in answers),
        cost_known_usd=math.fsum(reply.usage.cost_usd or 0 for reply in answers),
        ingest_cost_usd=_cost(_once_each(entries, "ingest")) if ingest_metered else None,
        judge_cost_usd=_cost(_once_each(entries, "judge")),
        spent_usd=spending.spent_usd,
        spent_known_usd=spending.billed_usd,
        assumed_usd=spending.assumed_usd,
        reused=sum(reply.reused for reply in answers),
        input_tokens=_tokens([reply.usage.input_tokens for reply in answers]),
        output_tokens=_tokens([reply.usage.output_tokens for reply in answers]),
        cached_tokens=_tokens([reply.usage.cached_tokens for reply in answers]),
        reasoning_tokens=_tokens([reply.usage.reasoning_tokens for reply in answers]),
        latency_s=latency_of(answers),
        first_token_s=_spread(reply.first_token_s for reply in answers),
        models=sorted({reply.model for reply in answers if reply.model}),
        providers=sorted({reply.provider for reply in answers if reply.provider}),
        batched=sum(reply.batched for reply in answers),
        price_sources=sorted({e.reply.priced_by for e in entries if e.reply and e.reply.priced_by}),
    )


def _tokens(counts: list[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None


def _cost(replies: Iterable[Reply]) -> float | None:
    costs = [reply.usage.cost_usd for reply in replies]
    # An exact sum, so that the order in which the replies came makes no difference.
    return None if None in costs else math.fsum(filter(None, costs))


def _once_each(entries: list[Entry], kind: str) -> list[Reply]:
    """The replies of one kind, with a call that was journalled several times counted once."""
    return list({e.key or id(e): e.reply for e in entries if e.kind == kind and e.reply}.values())
