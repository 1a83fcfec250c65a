"""Run with -s to see the figures in docs/statistics.md."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from evalkit.stats.intervals import share_interval, spread
from evalkit.stats.paired import difference
from tests.support.product import only_whole

RUNS = 4000


def arm(random, clusters, accuracy, correlation):
    """Beta-binomial scores: cases of one cluster have the given correlation."""
    chance = np.full(clusters[-1] + 1, accuracy)
    if correlation:
        strength = 1 / correlation - 1
        chance = random.beta(accuracy * strength, (1 - accuracy) * strength, len(chance))
    return (random.random(len(clusters)) < chance[clusters]).astype(float)


@pytest.mark.parametrize("correlation", [*only_whole(0), 0.2])
@pytest.mark.parametrize("accuracy", [0.5, 0.9])
@pytest.mark.parametrize("count", [8, 30, 200])
def test_coverage_false_winners_width_and_power(count, accuracy, correlation):
    random, rows = np.random.default_rng(count), []
    for _ in range(RUNS):
        clusters = np.repeat(np.arange(count), random.integers(2, 19, count))
        weights = np.ones(len(clusters))
        a, equal, worse = (
            arm(random, clusters, p, correlation) for p in (accuracy, accuracy, accuracy - 0.1)
        )
        found = spread(a, weights, clusters)
        low, high = share_interval(found, True)
        gap = difference(a, worse, weights, clusters)
        usual = (
            2 * 1.972 * max(se, 1e-9) for se in (found.usual_se, gap.spread.usual_se)
        )  # t at 199 degrees
        rows.append(
            (
                low <= accuracy <= high,
                gap.interval.low <= 0.1 <= gap.interval.high,
                difference(a, equal, weights, clusters).p < 0.05,
                gap.p < 0.05 and gap.spread.mean > 0,
                (high - low) / next(usual),
                (gap.interval.high - gap.interval.low) / next(usual),
            )
        )
    covered, gap_covered, false_winners, power, *widths = np.mean(rows, axis=0)
    print(
        f"\n{count} {accuracy} {correlation}: cover {covered:.3f} {gap_covered:.3f}, false {false_winners:.3f}",
        end="",
    )
    assert min(covered, gap_covered) >= 0.92
    assert false_winners <= 0.06
    if count == 200:
        print(f", power {power:.3f}, width {max(widths):.3f}", end="")
        assert max(widths) <= 1.15
        assert power >= 0.9


def graded(random, clusters, kind, shift, correlation):
    """Scores from a latent quality, of which a cluster's cases share the given part."""
    shared = random.normal(size=clusters[-1] + 1)[clusters]
    quality = (
        np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * random.normal(size=len(clusters)) + shift
    )
    return GRADINGS[kind](ndtr(quality))


GRADINGS = {
    "smooth": lambda u: u,
    "narrow": lambda u: 0.7 + 0.02 * u,
    "reciprocal rank": lambda u: np.where(u < 0.1, 0, 1 / np.ceil(np.maximum(1, 10 - 15 * u))),
    "rubric": lambda u: (u > 0.1) * 0.5 + (u > 0.3) * 0.5,
    "nearly right or wrong": lambda u: np.where(u < 0.25, 0, np.minimum(1, 0.7 + u / 2)),
}


@pytest.mark.parametrize("kind", GRADINGS)
@pytest.mark.parametrize(("count", "largest"), [(20, 1), (100, 1), (8, 18), (30, 18)])
def test_graded_scores(count, largest, kind):
    random, rows = np.random.default_rng(count), []
    correlation = 0.2 if largest > 1 else 0
    quantiles = ndtri((np.arange(100_000) + 0.5) / 100_000)
    truth, worse_truth = (GRADINGS[kind](ndtr(quantiles + shift)).mean() for shift in (0, -0.3))
    for _ in range(RUNS // 2):
        clusters = np.repeat(np.arange(count), random.integers(min(2, largest), largest + 1, count))
        weights = np.ones(len(clusters))
        a, equal, worse = (graded(random, clusters, kind, shift, correlation) for shift in (0, 0, -0.3))
        low, high = share_interval(spread(a, weights, clusters), False)
        gap = difference(a, worse, weights, clusters).interval
        is_false_winner = difference(a, equal, weights, clusters).p < 0.05
        rows.append((low <= truth <= high, gap.low <= truth - worse_truth <= gap.high, is_false_winner))
    covered, gap_covered, false_winners = np.mean(rows, axis=0)
    print(
        f"\n{count} of up to {largest}, {kind}: cover {covered:.3f} {gap_covered:.3f}, false {false_winners:.3f}",
        end="",
    )
    assert min(covered, gap_covered) >= 0.93
    assert false_winners <= 0.06
