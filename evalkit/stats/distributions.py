"""The normal, Student's and binomial distributions. SciPy is slow to import, so it is loaded on first use."""

from typing import Any

Z_95 = 1.959963984540054  # the normal quantile of a two-sided 95% interval


def normal_quantile(p: float) -> float:
    from scipy.special import ndtri

    return float(ndtri(p))


def t_quantile(df: float, p: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(df, p))


def t_cdf(df: float, t: float) -> float:
    from scipy.special import stdtr

    return float(stdtr(df, t))


def binomial_cdf(successes: Any, trials: int, chance: float) -> Any:
    """The probability of at most so many successes, for a count or an array of counts."""
    from scipy.special import bdtr

    return bdtr(successes, trials, chance)
