"""Successive halving: how many settings get how many cases, and which settings to try from a large space."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_FINALISTS = 3
_FEWEST_CASES = 20  # in a first round, if there are that many
_SHARE_OF_A_SWEEP = 0.19  # of its questions: a fifth, less some room for retries
_DRAWS = 1000


class Round(NamedTuple):
    """So many settings are run on the first so many of the search's cases."""

    settings: int
    cases: int


def questions_in(rounds: list[Round]) -> int:
    """How many questions the rounds ask. A setting keeps its answers from one round to the next."""
    return sum(now.settings * (now.cases - before.cases) for before, now in pairwise([Round(0, 0), *rounds]))


def schedule(settings: int, cases: int, held_out: int) -> list[Round]:
    """Rounds that about halve the settings and double the cases, until a few finalists have all of them.

    If that and two runs on the `held_out` cases take under a fifth of a sweep's questions, the early rounds get
    the rest, since they err the most.
    """
    halvings = min(
        math.floor(math.log2(settings / _FINALISTS) + 0.6), round(math.log2(cases / _FEWEST_CASES))
    )
    if halvings < 1:
        return [Round(settings, cases)]

    def starting_with(first: int) -> list[Round]:
        counts, sizes = (
            np.geomspace(*ends, halvings + 1) for ends in ((settings, _FINALISTS), (first, cases))
        )
        return [Round(round(count), round(size)) for count, size in zip(counts, sizes, strict=True)]

    # One of the settings may be the current one, which a sweep would not have.
    allowance = _SHARE_OF_A_SWEEP * (settings - 1) * (cases + held_out) - 2 * held_out
    first = max(_FEWEST_CASES, math.ceil(cases / 2**halvings))
    while first < cases / 2 and questions_in(starting_with(first + 1)) <= allowance:
        first += 1
    return starting_with(first)


def spread_out(dimensions: int, count: int, seed: int) -> Iterator[list[float]]:
    """Points in the unit cube, without end. Each `count` of them cover every axis evenly (a Latin hypercube)."""
    random = np.random.default_rng(abs(seed))
    while True:
        cells = random.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1).T
        yield from ((cells + random.random(cells.shape)) / count).tolist()


def chances_of_cheapest(scores: np.ndarray, weights: np.ndarray, margin: float) -> np.ndarray:
    """For each setting, the chance that it is the cheapest within `margin` of the best, by a Bayesian bootstrap.

    `scores` has a row for each setting, cheapest first, and a column for each case.
    """
    random = np.random.default_rng(0)
    wins = np.zeros(len(scores))
    for _ in range(_DRAWS):
        drawn = weights * random.standard_exponential(len(weights))
        means = scores @ drawn / drawn.sum()
        wins[np.argmax(means >= means.max() - margin - 1e-12)] += 1
    return wins / _DRAWS
