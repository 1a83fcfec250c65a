"""Score against cost."""

from itertools import permutations
from math import ceil
from typing import Any


def tradeoffs(options: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """`options` have `value`, `cost_per_question_usd` and `ingest_cost_usd`. Those of unknown cost are left out."""
    priced = {
        name: (option["value"], option["cost_per_question_usd"], option["ingest_cost_usd"])
        for name, option in options.items()
        if option["value"] is not None and option["cost_per_question_usd"] is not None
    }
    front = [
        name
        for name, (value, cost, _) in priced.items()
        if not any(v >= value and c <= cost and (v, c) != (value, cost) for v, c, _ in priced.values())
    ]
    break_even = [
        {"a": a, "b": b, "questions": ceil(round((a_ingest - b_ingest) / (b_cost - a_cost), 6))}
        for (a, (_, a_cost, a_ingest)), (b, (_, b_cost, b_ingest)) in permutations(priced.items(), 2)
        if None not in (a_ingest, b_ingest) and a_ingest > b_ingest and b_cost - a_cost > 1e-12
    ]
    return {"pareto_front": sorted(front, key=lambda name: priced[name][1]), "break_even": break_even}
