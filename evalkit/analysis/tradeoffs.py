"""Score against cost: the order of the arms, the Pareto front, and when a dearer ingest pays for itself."""

from collections.abc import Mapping
from itertools import permutations
from math import ceil

from msgspec import Struct

from evalkit.analysis.samples import Figure


class Candidate(Figure, kw_only=True):
    """An arm's figure on the primary metric, with the counts and costs that rank it."""

    asked: int
    measured: float
    failed: int
    cost_per_question_usd: float | None
    ingest_cost_usd: float | None


class BreakEven(Struct):
    """Arm `a` pays more for ingest than `b` and less for a question, so it is cheaper after this many."""

    a: str
    b: str
    questions: int


def standings(candidates: Mapping[str, Candidate], wrong: float = 0.0) -> dict[str, float | None]:
    """The score that each is ranked by. A case that it lacks and a rival has gets the score of a `wrong` answer."""
    most = max(candidate.measured for candidate in candidates.values())
    return {name: _standing(candidate, most, wrong) for name, candidate in candidates.items()}


def _standing(candidate: Candidate, most_measured: float, wrong: float) -> float | None:
    if candidate.value is None:
        return None
    value, count = candidate.failures_as_wrong, candidate.measured
    if value is None:
        value, count = candidate.value, min(count, candidate.n)
    expected = max(count, min(most_measured, candidate.asked))
    return (value * count + wrong * (expected - count)) / expected


def pareto_front(candidates: Mapping[str, Candidate], wrong: float = 0.0) -> list[str]:
    """Those that no other equals or beats on both score and cost, cheapest first. Unknown costs are left out."""
    points = {
        name: (standing, cost)
        for name, standing in standings(candidates, wrong).items()
        if standing is not None and (cost := candidates[name].cost_per_question_usd) is not None
    }
    front = [
        name
        for name, (value, cost) in points.items()
        if not any(v >= value and c <= cost and (v, c) != (value, cost) for v, c in points.values())
    ]
    return sorted(front, key=lambda name: points[name][1])


def break_evens(candidates: Mapping[str, Candidate]) -> list[BreakEven]:
    """Every pair with a break-even point, among those that have a score and known costs."""
    costs = {
        name: (c.cost_per_question_usd, c.ingest_cost_usd)
        for name, c in candidates.items()
        if c.value is not None and c.cost_per_question_usd is not None and c.ingest_cost_usd is not None
    }
    return [
        BreakEven(a, b, ceil(round((a_ingest - b_ingest) / (b_cost - a_cost), 6)))
        for (a, (a_cost, a_ingest)), (b, (b_cost, b_ingest)) in permutations(costs.items(), 2)
        if a_ingest > b_ingest and b_cost - a_cost > 1e-12
    ]
