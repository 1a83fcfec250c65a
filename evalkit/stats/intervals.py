"""The mean of some cases, with an interval that holds up when they come in few, unequal clusters."""

import math
from typing import NamedTuple

import numpy as np

from evalkit.records import MIN_CLUSTERS
from evalkit.stats.distributions import Z_95, t_quantile

ALPHA = 0.05


class Spread(NamedTuple):
    """A weighted mean and how uncertain it is."""

    mean: float
    n: int
    variance: float
    df: float
    usual_se: float | None  # the usual standard error, clustered if the cases are
    clusters: int | None  # None: the cases were treated as independent


class Interval(NamedTuple):
    """A 95% interval."""

    low: float
    high: float


def spread(values: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None) -> Spread:
    """Estimate a weighted mean and its variance. `clusters` numbers each value's cluster from 0.

    With clusters, the variance is the jackknife's, with Bell and McCaffrey's degrees of freedom.
    """
    n, shares = len(values), weights / weights.sum()
    mean = float(shares @ values)
    residuals = shares * (values - mean)
    alone = float((residuals**2 / (1 - shares)).sum()) if n > 1 else 0.0
    if clusters is not None:
        sizes = np.bincount(clusters, shares)
        totals, sizes = np.bincount(clusters, residuals)[sizes > 0], sizes[sizes > 0]
        if MIN_CLUSTERS <= len(sizes) < n:
            jackknife = float(((totals / (1 - sizes)) ** 2).sum())
            # With few clusters the estimate is often too small by luck, so independence is its floor.
            return Spread(
                mean, n, max(jackknife, alone), _degrees_of_freedom(sizes), _usual_se(totals), len(sizes)
            )
    return Spread(mean, n, alone, _degrees_of_freedom(shares), _usual_se(residuals), None)


def _usual_se(totals: np.ndarray) -> float | None:
    return math.sqrt(len(totals) / (len(totals) - 1) * float(totals @ totals)) if len(totals) > 1 else None


def _degrees_of_freedom(shares: np.ndarray) -> float:
    """One less than the number of clusters when they are equal; fewer when some outweigh the rest."""
    if len(shares) < 2:
        return 1.0
    inflated = shares**2 / (1 - shares)
    return float(1 / (shares @ shares + inflated.sum() ** 2 - inflated @ inflated))


def is_binary(values: np.ndarray) -> bool:
    """True if every value is 0 or 1."""
    return bool(((values == 0) | (values == 1)).all())


def wilson(p: float, n: float, z: float) -> Interval:
    """Wilson's score interval for a share `p` of `n` trials, at the critical value `z`."""
    centre, scale = p + z * z / (2 * n), 1 + z * z / n
    half = z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    return Interval(max(0.0, min(p, (centre - half) / scale)), min(1.0, max(p, (centre + half) / scale)))


def share_interval(found: Spread, binary: bool) -> Interval:
    """For scores from 0 to 1: Wilson's interval, at the sample size that independent cases would need."""
    p = min(1.0, max(0.0, found.mean))
    if binary and found.clusters is None:
        return wilson(p, found.n, Z_95)
    if found.variance < 1e-18 or p in (0, 1):
        # Equal scores say nothing of how alike a cluster's cases are, so take a middling correlation.
        size = found.n / (1 + 0.2 * (found.n / (found.clusters or found.n) - 1))
    else:
        size = p * (1 - p) / found.variance
    return wilson(p, size, t_quantile(found.df, 1 - ALPHA / 2))


def bounded_interval(found: Spread, lowest: float) -> Interval:
    """For scores from `lowest` to 1: the interval of a share, stretched over that range.

    Most scores may lie in the middle, where a small variance is no sign that the ends are rare. So it is
    widened for one unseen score at each end.
    """
    span = 1 - lowest
    variance = (standard_error(found, span / 2) / span) ** 2
    as_share = found._replace(mean=(found.mean - lowest) / span, variance=variance)
    low, high = share_interval(as_share, binary=False)
    return Interval(lowest + span * low, lowest + span * high)


def usual_step(deviations: np.ndarray) -> float:
    """How large the deviations that are not zero tend to be: 1 for scores of 0 or 1, and 1 if there are none."""
    moved = deviations[deviations != 0]
    return math.sqrt(float(moved @ moved) / len(moved)) if len(moved) else 1.0


def standard_error(found: Spread, step: float = 1.0) -> float:
    """The standard error, widened for one unseen deviation of `step` each way, so that it is never zero."""
    return math.sqrt(found.variance + 2 * (step / found.n) ** 2)


def t_interval(found: Spread, step: float = 1.0) -> Interval:
    """Student's interval around the mean."""
    half = t_quantile(found.df, 1 - ALPHA / 2) * standard_error(found, step)
    return Interval(found.mean - half, found.mean + half)
