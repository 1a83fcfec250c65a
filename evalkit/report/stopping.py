"""A run that watched its verdict: its intervals are replaced by ones that are valid under stopping."""

import polars as pl

from evalkit.report.blocks import Summary, money
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run

TEST = "confidence sequence"


def allow_for_stopping(summary: Summary, run: Run) -> None:
    found, state = run.state.early_stop, run.state
    if found is None:
        return
    unmeasured = {name for name, arm in state.arms.items() if state.primary in arm.withheld}
    for name, interval in found["arms"].items():
        if name not in unmeasured:
            summary["arms"][name]["metrics"][state.primary] |= interval
    pairs = dict(zip(state.pairs, found["pairs"], strict=True))
    for comparison in summary["comparisons"]:
        pair = pairs[comparison["a"], comparison["b"]]
        if unmeasured & {comparison["a"], comparison["b"]}:
            continue
        for view, figures in zip((comparison, comparison["failures_as_wrong"]), pair["views"], strict=True):
            view |= figures | {"test": TEST, "p_adjusted": min(1.0, len(found["pairs"]) * figures["p"])}
        comparison["verdict"] = (
            pair["outcome"] if pair["outcome"] in ("a_better", "b_better") else "undecided"
        )
        if pair["outcome"] == "within_margin":
            comparison["within_margin"] = found["margin"]
            comparison["withheld"] = (
                f"The gap is shown to be inside the margin of {100 * found['margin']:g} points."
            )
        elif pair["outcome"] is None:
            comparison["withheld"] = "A test that may stop at any time needs more cases than a fixed one."
    asked = latest_answers(run.entries)
    past_the_stop = (pl.col("status") == "skipped").all().over("case")
    skipped = run.scores.filter(past_the_stop).select("arm", "case", "repeat").rows()
    costs = [summary["arms"][key[0]]["cost_per_question_usd"] for key in skipped if key not in asked]
    saved = None if None in costs else sum(costs)
    summary["early_stop"] = {
        "settled": found["settled"],
        "cases": found["cases"],
        "calls_saved": len(costs),
        "usd_saved": saved,
    }
    if skipped:
        worth = "" if saved is None else f", about {money(saved)}"
        summary["warnings"].append(
            f"Stopped early, after {found['cases']:,} of {len(run.cases):,} cases. That saved {len(costs):,} calls{worth}."
        )
    summary["warnings"].append(
        f"The intervals of {state.primary} and its differences are valid under stopping. Those of slices and other "
        "metrics are not, and a gap measured at an early stop tends to overstate the true one."
    )
