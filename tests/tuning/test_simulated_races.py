"""The schedule, the choices and the held-out test of a tuning, on simulated scores. `-s` prints the figures."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

from evalkit.analysis.comparisons import Pair, compare
from evalkit.analysis.race import Field, Measures, Referee
from evalkit.analysis.samples import Sample
from evalkit.engine.tuning import TuneSettings
from evalkit.records import Metric
from evalkit.stats.racing import questions_in, schedule, spread_out

SEARCH, HELD_OUT = 700, 300
GRID = list(product(range(4), range(4), range(3)))


def from_47_to_79(values):
    return 0.47 + 0.32 * (np.array(values) - min(values)) / np.ptp(values)


TRUTHS = {
    "effects that add up": from_47_to_79([(0, 6, 10, 14)[a] + (0, 5, 9, 12)[b] + 3 * c for a, b, c in GRID]),
    "a peak, with an interaction": from_47_to_79(
        [-((a - 2) ** 2) - (b - a / 2 - 1) ** 2 - (c - 1) ** 2 for a, b, c in GRID]
    ),
    "no structure": np.random.default_rng(0).permutation(from_47_to_79(range(48))),
}


@pytest.fixture
def races(whole):
    return 2000 if whole else 200


def draw(accuracies, random, correlation):
    """Right or wrong, for each setting and case. A case that is hard for one setting tends to be so for all."""
    shared, own = (
        random.normal(size=SEARCH + HELD_OUT),
        random.normal(size=(len(accuracies), SEARCH + HELD_OUT)),
    )
    return (correlation**0.5 * shared + (1 - correlation) ** 0.5 * own < ndtri(accuracies)[:, None]).astype(
        float
    )


def race(scores, values=None, options=None, costs=None):
    """The winner's row. By default the settings are the values of one factor that has no order."""
    values = values or [(f"v{row}",) for row in range(len(scores))]
    referee = Referee(
        {row: dict(enumerate(own)) for row, own in enumerate(values)}, options or TuneSettings()
    )
    rows, rounds = list(range(len(scores))), schedule(len(scores), SEARCH, HELD_OUT)
    for now, following in pairwise([*rounds, None]):
        measures = [Measures(None if costs is None else costs[row]) for row in rows]
        field = Field(rows, list(range(now.cases)), scores[rows, : now.cases], np.ones(now.cases), measures)
        rows = referee.survivors(field, following.settings) if following else [referee.winner(field)]
    return rows[0]


def held_out(scores):
    values, weights = scores[SEARCH:], np.ones(HELD_OUT)
    return Sample(list(map(str, range(HELD_OUT))), values, weights, values, weights, None, None, Metric())


@pytest.mark.parametrize("settings", [48, 49])
def test_it_asks_at_most_a_fifth(settings):
    share = (questions_in(schedule(settings, SEARCH, HELD_OUT)) + 2 * HELD_OUT) / (48 * 1000)
    print(f"{settings} settings: {share:.1%} of the grid's calls")
    assert share <= 0.2


def plain_halving(scores):
    rows = np.arange(48)
    for cases, kept in ((44, 24), (88, 12), (175, 6), (350, 3), (700, 1)):
        rows = rows[np.argsort(-scores[rows, :cases].mean(axis=1), kind="stable")[:kept]]
    return rows[0]


def figures(name, correlation, races):
    """How often the winner is within 2 points of the best, and how often its interval covers its true score."""
    random, truth, results = np.random.default_rng(1), TRUTHS[name], []
    for _ in range(races):
        scores = draw(truth, random, correlation)
        winners = [race(scores, GRID), plain_halving(scores), scores.mean(axis=1).argmax()]
        figure = held_out(scores[winners[0]]).figure()
        results.append([figure.low <= truth[winners[0]] <= figure.high, *(truth[winners] >= 0.77 - 1e-9)])
    covered, near, plain, grid = np.mean(results, axis=0)
    print(
        f"\n{name}, {correlation}: near {near:.1%} (plain halving {plain:.1%}, grid {grid:.1%}), covers {covered:.1%}"
    )
    return near, covered


def test_it_ends_near_the_best_and_its_interval_covers(races, whole):
    near, covered = np.mean([figures(name, 0.5, races) for name in TRUTHS], axis=0)
    assert near >= 0.9 and covered >= 0.93
    for name, correlation in product(TRUTHS, (0.8, 0.0)) if whole else ():
        assert figures(name, correlation, races)[1] >= 0.93


def test_equal_settings_seldom_give_a_gain(races):
    random, gains = np.random.default_rng(2), []
    for _ in range(races):
        scores = draw(np.full(48, 0.65), random, 0.5)
        pair = Pair("best", held_out(scores[race(scores, GRID)]), "current", held_out(scores[0]))
        gains.append(compare([pair], "accuracy")[0].winner == "best")
    print(f"\nequal: claims a gain {np.mean(gains):.1%}")
    assert np.mean(gains) <= 0.05


@pytest.mark.parametrize("odd_one", [0, 17, 46])
def test_a_setting_that_defies_its_factors_wins_by_its_own_scores(odd_one):
    truth = TRUTHS["effects that add up"].copy()
    truth[odd_one] = 0.9
    assert race(draw(truth, np.random.default_rng(5), 0.5), GRID) == odd_one
    truth[odd_one] = 0.8  # one point ahead, and never behind on a case
    assert race(draw(truth, np.random.default_rng(5), 1.0), GRID) == odd_one


def test_the_cheapest_near_the_best_survives_dearer_and_far_cheaper_ones():
    # The dearest third are best, the middle third is 1 point behind, and the cheapest third is poor.
    truth, costs = np.repeat([0.55, 0.78, 0.79], 8), np.arange(1.0, 25)
    random, options = np.random.default_rng(3), TuneSettings(aim="cheapest", margin=0.05)
    winners = np.array([race(draw(truth, random, 0.5), None, options, costs) for _ in range(20)])
    assert winners.min() >= 8 and np.mean(winners < 12) >= 0.9


@given(st.integers(2, 1000), st.integers(6, 50_000))
def test_a_schedule_narrows_and_ends_with_every_case(settings, cases):
    rounds = schedule(settings, cases, cases // 2)
    assert (rounds[0].settings, rounds[-1].cases) == (settings, cases) and rounds[-1].settings >= 2
    assert all(a.settings > b.settings and 20 <= a.cases < b.cases for a, b in pairwise(rounds))


def test_a_sample_covers_each_axis_evenly():
    points = spread_out(3, 20, seed=4)
    cells = (np.array([next(points) for _ in range(20)]) * 4).astype(int)
    assert all(np.bincount(axis).tolist() == [5] * 4 for axis in cells.T)
