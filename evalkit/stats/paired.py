"""Differences between two arms on the same cases."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri, stdtr, stdtrit

from evalkit.stats.intervals import Interval, Spread, is_binary, spread, standard_error, t_interval

POWER = 0.8


class Difference(NamedTuple):
    spread: Spread
    interval: Interval
    p: float
    test: str


def mcnemar(a_only: int, b_only: int) -> float:
    """The exact two-sided p-value."""
    disagreements = a_only + b_only
    return min(1.0, 2 * float(bdtr(min(a_only, b_only), disagreements, 0.5))) if disagreements else 1.0


def difference(a: np.ndarray, b: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None) -> Difference:
    """a − b, for scores that are already paired by case."""
    found = spread(a - b, weights, clusters)
    if found.clusters is None and is_binary(a) and is_binary(b) and np.ptp(weights) == 0:
        p, test = mcnemar(int((a > b).sum()), int((b > a).sum())), "exact McNemar"
    else:
        p = 2 * float(stdtr(found.df, -abs(found.mean) / standard_error(found)))
        test = "clustered t" if found.clusters else "paired t"
    return Difference(found, t_interval(found), p, test)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[position] = max(highest, min(1.0, (len(p_values) - rank) * p_values[position]))
    return adjusted


def detectable_gap(found: Spread, alpha: float) -> float:
    """The true gap that a run like this one finds four times in five."""
    reach = float(stdtrit(found.df, 1 - alpha / 2) + stdtrit(found.df, POWER))
    # Arms that agree everywhere would not if there were a gap: that alone brings this much noise.
    return max(reach * standard_error(found), reach**2 / (found.n + reach**2))


def cases_needed(found: Spread, gap: float, alpha: float) -> int:
    """For the same chance at `gap`, with more clusters like these."""
    per_case = max(found.n * standard_error(found) ** 2, gap * (1 - gap))  # such a gap needs disagreement
    return math.ceil(per_case * (float(ndtri(1 - alpha / 2) + ndtri(POWER)) / gap) ** 2)
