"""Comparisons in words, and as a table."""

from typing import Any

from evalkit.report.blocks import Comparison, Summary, Table, p_value, points, score, with_interval


def _gap(view: Comparison, share: bool) -> str:
    if not view["n"]:
        return "–"
    return f"{points(view['delta'], share)} [{points(view['low'], share)}, {points(view['high'], share)}]"


def _size(delta: float, share: bool) -> str:
    return points(abs(delta), share)[1:] + " points" * share


def _limit(found: dict[str, Any]) -> str:
    return f", on {found['limited_to']} alone" if found.get("limited_to") else ""


def sentence(comparison: Comparison, share: bool = True) -> str:
    a, b, strict = comparison["a"], comparison["b"], comparison["failures_as_wrong"]
    if not comparison["n"]:
        return f"No verdict between {a} and {b}: no case has a score from both."
    leader, other = (a, b) if comparison["delta"] > 0 else (b, a)
    size, cases = _size(comparison["delta"], share), f"{comparison['n']:,} cases"
    if comparison["verdict"] != "undecided":
        p = p_value(max(comparison["p_adjusted"], strict["p_adjusted"]))
        win = f"{leader} beats {other} on {comparison['metric']} by {size}, over {cases}{_limit(comparison)}"
        return f"{win}. The adjusted p-value is {p}."
    lead = f"{leader} leads by {size}" if abs(comparison["delta"]) > 1e-12 else "they are level"
    text = (
        f"No winner between {a} and {b} on {comparison['metric']}: {lead} on the {cases} that both answered"
    )
    if comparison["sign_flips"]:
        text += f", but the sign flips with failures as wrong, where {other} leads by {_size(strict['delta'], share)}"
    elif strict["n"] != comparison["n"]:
        text += f", and with failures as wrong the difference ({a} − {b}) is {points(strict['delta'], share)}"
    if comparison.get("withheld"):
        return f"{text}. {comparison['withheld']}"
    gap = comparison["detectable_gap"]
    reach = f"a gap of about {_size(gap, share)}" if gap < 1 or not share else "no gap of any size"
    needed = f"; a 5-point gap would need about {comparison['cases_for_5_points']:,} cases" * share
    return f"{text}. This run could have detected {reach}{_limit(comparison)}{needed}."


def headline(summary: Summary) -> list[str]:
    metric, comparisons = summary["primary_metric"], summary["comparisons"]
    share = summary["metrics"][metric]["share"]
    if not comparisons:
        return [
            f"{name}: {metric} {with_interval(figure, share)} over {figure['n']:,} cases{_limit(arm)}."
            if (figure := arm["metrics"][metric])["n"]
            else f"{name} has no score."
            for name, arm in summary["arms"].items()
        ] + summary["not_compared"]
    return verdict_lines(comparisons, share) + summary["not_compared"]


def verdict_lines(comparisons: list[Comparison], share: bool) -> list[str]:
    if len(comparisons) <= 4:
        return [sentence(comparison, share) for comparison in comparisons]
    decided = [c for c in comparisons if c["verdict"] != "undecided"]
    doubtful = [c for c in comparisons if c["sign_flips"] or c.get("withheld")]
    opening = f"{len(decided) or 'None'} of the {len(comparisons)} comparisons has a winner after correction."
    return [
        opening.replace(" has ", " have " if len(decided) > 1 else " has "),
        *(sentence(c, share) for c in (decided + doubtful)[:6]),
    ]


def _verdict_cell(comparison: Comparison) -> str:
    if comparison["verdict"] != "undecided":
        return f"{comparison['a' if comparison['verdict'] == 'a_better' else 'b']} better{_limit(comparison)}"
    if comparison.get("withheld") and comparison.keys() & {"handicap", "disqualified"}:
        return "withheld"
    return "undecided, sign flips" if comparison["sign_flips"] else "undecided"


def comparison_table(comparisons: list[Comparison], share: bool) -> Table:
    rows = []
    for c in comparisons:
        strict = c["failures_as_wrong"]
        views = [
            cell for v in (c, strict) for cell in (_gap(v, share), f"{v['n']:,}", p_value(v["p_adjusted"]))
        ]
        rows.append([f"{c['a']} − {c['b']}", *views, _verdict_cell(c)])
    tests = ", ".join(sorted({c["test"] for c in comparisons if c["n"]})) or "none"
    correction = "p is Holm-adjusted; the 95% intervals are unadjusted."
    if tests == "confidence sequence":
        correction = "p and the intervals allow for stopping, and for the number of comparisons."
    return Table(
        ["difference", "both answered", "n", "p", "failures as wrong", "n", "p", "verdict"],
        rows,
        f"Paired by case; test: {tests}. {correction}",
    )


def leader_line(board: dict[str, Any]) -> str:
    """How the top row of a leaderboard stands against the rest."""
    (name, row), *others = board["rows"].items()
    own = [c for c in board["comparisons"] if name in (c["a"], c["b"])]
    won = [c for c in own if c["verdict"] == ("a_better" if c["a"] == name else "b_better")]
    value, metric = row["value"], board["metric"]
    if any((other["value"] or 0) > (value or 0) for _, other in others):
        value, metric = row["standing"], f"{metric} with unanswered cases as wrong"
    text = f"On {board['benchmark']}, {name} has the highest {metric}, {score(value, board['share'])}"
    if own:
        text += (
            f", and is a tested winner over {len(won) or 'none'} of the {len(own)} that it was compared with"
        )
        text += _limit(won[0]) if won else ""
    return f"{text}. {name}: {row['description']}."
