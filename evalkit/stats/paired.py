"""Differences between two arms on the same cases."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.stats.distributions import binomial_cdf, normal_quantile, t_cdf, t_quantile
from evalkit.stats.intervals import (
    Interval,
    Spread,
    is_binary,
    spread,
    standard_error,
    t_interval,
    usual_step,
)

POWER = 0.8


class Difference(NamedTuple):
    """The mean difference of paired scores, with its interval and its test."""

    spread: Spread
    interval: Interval
    p: float
    test: str
    step: float  # the usual size of a disagreement


def mcnemar(a_only: int, b_only: int) -> float:
    """The two-sided p-value of the exact McNemar test."""
    disagreements = a_only + b_only
    return (
        min(1.0, 2 * float(binomial_cdf(min(a_only, b_only), disagreements, 0.5))) if disagreements else 1.0
    )


def difference(a: np.ndarray, b: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None) -> Difference:
    """Estimate and test a − b, for scores that are already paired by case."""
    # The test has no scale of its own, so it would take a sum's rounding error for a gap.
    gaps = np.where(np.isclose(a, b, rtol=1e-9, atol=0), 0.0, a - b)
    found, step = spread(gaps, weights, clusters), usual_step(gaps)
    if found.clusters is None and is_binary(a) and is_binary(b) and np.ptp(weights) == 0:
        p, test = mcnemar(int((a > b).sum()), int((b > a).sum())), "exact McNemar"
    else:
        p = 2 * t_cdf(found.df, -abs(found.mean) / standard_error(found, step))
        test = "clustered t" if found.clusters else "paired t"
    return Difference(found, t_interval(found, step), p, test, step)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for their number, by Holm's step-down method."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[position] = max(highest, min(1.0, (len(p_values) - rank) * p_values[position]))
    return adjusted


def detectable_gap(found: Spread, alpha: float, step: float = 1.0) -> float:
    """The true gap that a run like this one finds four times in five."""
    reach = t_quantile(found.df, 1 - alpha / 2) + t_quantile(found.df, POWER)
    # Arms that agree everywhere would not if there were a gap: that alone brings this much noise.
    return max(reach * standard_error(found, step), step * reach**2 / (found.n + reach**2))


def cases_needed(found: Spread, gap: float, alpha: float, step: float = 1.0) -> int:
    """The number of cases, in clusters like these, at which a true `gap` is found four times in five."""
    # Such a gap needs disagreement, which brings noise of its own.
    per_case = max(found.n * standard_error(found, step) ** 2, gap * (step - gap))
    needed = math.ceil(per_case * ((normal_quantile(1 - alpha / 2) + normal_quantile(POWER)) / gap) ** 2)
    return max(needed, math.ceil(math.log2(2 / alpha)))  # with fewer, even a clean sweep can be luck
