"""Score against cost."""

from itertools import permutations
from math import ceil
from typing import Any


def standings(options: dict[str, dict[str, Any]]) -> dict[str, float | None]:
    """The score that each option is ranked by. A case that it lacks and a rival has counts as wrong.

    An option is a figure, with the number of cases that were meant to be `asked` of it, and the number
    that were `measured`, in which a case counts by the share of its repeats.
    """
    most = max(option["measured"] for option in options.values())
    found: dict[str, float | None] = {}
    for name, option in options.items():
        value, count = option["failures_as_wrong"], option["measured"]
        if value is None:
            value, count = option["value"], min(count, option["n"])
        found[name] = value * count / max(count, min(most, option["asked"])) if option["n"] else None
    return found


def tradeoffs(options: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Options also have `cost_per_question_usd` and `ingest_cost_usd`. Those of unknown cost are left out."""
    standing = standings(options)
    priced: dict[str, tuple[Any, Any, Any]] = {
        name: (standing[name], option["cost_per_question_usd"], option["ingest_cost_usd"])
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
