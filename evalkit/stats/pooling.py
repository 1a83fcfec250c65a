"""Estimating each setting's score from its own cases and from the settings that share its values.

It is Gaussian process regression. A score is a sum of one effect for each factor's value, and a part of the setting's
own. The sizes of the two are fitted, so where the factors explain nothing, only a setting's own cases count.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

MOST_LEVELS = 6  # a factor with more numbers than this is taken as continuous
_REACH = 0.25  # of such a factor's range: how far apart two values can be and still say much about each other
# The variances that are tried, as shares of that between the settings' first scores.
_SHARED_PARTS, _OWN_PARTS = (0.0, 0.3, 1.0), (0.02, 0.1, 0.3, 1.0)
_ROUND_PART = 10.0  # a round's cases may be easier or harder than others, by any amount


def _similarity(values: Sequence[Any]) -> np.ndarray:
    """How alike each two of one factor's values are, from 0 to 1."""
    _, levels = np.unique(list(map(repr, values)), return_inverse=True)
    if levels.max() < MOST_LEVELS or not all(isinstance(value, int | float) for value in values):
        return (levels[:, None] == levels).astype(float)
    _, ranks = np.unique(values, return_inverse=True)
    return np.exp(-0.5 * ((ranks[:, None] - ranks) / (_REACH * ranks.max())) ** 2)


class Pool:
    """The results of a race so far. `settings` has each setting's value for each factor."""

    def __init__(self, settings: Sequence[Sequence[Any]]) -> None:
        self._similarity = np.mean([_similarity(values) for values in zip(*settings, strict=True)], axis=0)
        # Each round has a row for each setting: its number, its lead, and the noise.
        self._rounds: list[np.ndarray] = []

    def add(self, settings: Sequence[int], scores: np.ndarray, weights: np.ndarray) -> None:
        """Take in a round: the scores of these settings, a row each, on the cases that are new in it."""
        count, cases = scores.shape
        if count < 2 or cases < 2:
            return
        gaps, shares = scores - scores.mean(axis=0), weights / weights.sum()
        leads = gaps @ shares
        per_case = ((gaps - leads[:, None]) ** 2).sum() / ((count - 1) * (cases - 1))
        self._rounds.append(np.column_stack([settings, leads, np.full(count, per_case * (shares @ shares))]))

    def estimates(self) -> np.ndarray | None:
        """Each setting's score, less a constant. None if the first round told no two apart."""
        if not self._rounds or (scale := self._rounds[0][:, 1].var()) < 1e-18:
            return None
        numbers, leads, noise = np.concatenate(self._rounds).T
        seen = numbers.astype(int)
        rounds = np.repeat(range(len(self._rounds)), list(map(len, self._rounds)))
        unexplained = np.diag(noise + 1e-9 * scale) + _ROUND_PART * scale * (rounds[:, None] == rounds)
        fits = []
        for shared, own in product(_SHARED_PARTS, _OWN_PARTS):
            prior = scale * (shared * self._similarity + own * np.eye(len(self._similarity)))[:, seen]
            covariance = prior[seen] + unexplained
            solved = np.linalg.solve(covariance, leads)
            fits.append((leads @ solved + np.linalg.slogdet(covariance)[1], prior @ solved))
        return min(fits, key=lambda fit: fit[0])[1]  # that with the highest likelihood
