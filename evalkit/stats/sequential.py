"""A confidence sequence by betting (Waudby-Smith and Ramdas): valid whenever one chooses to stop."""

import numpy as np

from evalkit.stats.intervals import Interval

_BETS = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 0.95])
_POINTS = 401


class ConfidenceSequence:
    """Bounds the weighted mean of scores between `low` and `high`, which arrive a cluster at a time."""

    def __init__(self, low: float, high: float, heaviest: float, alpha: float) -> None:
        """`heaviest` bounds a cluster's total weight."""
        self._means = np.linspace(low, high, _POINTS)
        worst_loss = np.maximum(np.stack([self._means - low, high - self._means]), 1e-3) * heaviest
        self._stakes = np.array([1, -1])[:, None, None] * _BETS[:, None] / worst_loss[:, None, :]
        self._wealth = np.ones_like(self._stakes)
        self._peak = np.ones((2, _POINTS))
        self._enough = 2 / alpha

    def add(self, weighted_sum: float, weight: float) -> None:
        self._wealth *= 1 + self._stakes * (weighted_sum - self._means * weight)
        np.minimum(self._wealth, 1e200, out=self._wealth)
        np.maximum(self._peak, self._wealth.mean(axis=1), out=self._peak)

    def interval(self) -> Interval:
        """The range of means that the evidence so far has not ruled out."""
        too_low, too_high = (self._means[side >= self._enough] for side in self._peak)
        ends = float(too_low.max(initial=self._means[0])), float(too_high.min(initial=self._means[-1]))
        return Interval(min(ends), max(ends))

    def side_of_middle(self) -> int:
        """1 or -1 once the mean is shown to be above or below the middle of the range; until then 0."""
        above, below = self._peak[:, _POINTS // 2] >= self._enough
        return int(above) - int(below)

    def p_value(self) -> float:
        """The p-value against a mean in the middle of the range, which for a difference is 0."""
        return min(1.0, 2 / float(self._peak[:, _POINTS // 2].max()))
