"""Summaries of runs that may stop early, whose intervals and p-values must allow for the stopping."""

import polars as pl

from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.summary import EarlyStopSavings, Summary
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.state import EarlyStop, SequentialPair
from evalkit.text.figures import money

SEQUENTIAL_TEST = "confidence sequence"


def allow_for_stopping(summary: Summary, run: Run) -> None:
    """With `run.stop_early`, replace the primary metric's intervals and verdicts by the stopping rule's."""
    stop, state = run.state.early_stop, run.state
    if stop is None:
        return
    unmeasured = {name for name, arm in state.arms.items() if state.primary in arm.withheld}
    for name in stop.arms.keys() - unmeasured:
        figure = summary.arms[name].metrics[state.primary]
        figure.low, figure.high = stop.arms[name].low, stop.arms[name].high
    pairs = dict(zip(state.pairs, stop.pairs, strict=True))
    for comparison in summary.comparisons:
        if not unmeasured & {comparison.a, comparison.b}:
            _use_sequential_test(comparison, pairs[comparison.a, comparison.b], stop)
    _note_savings(summary, run, stop)
    summary.warnings.append(
        f"The intervals of {state.primary} and its differences are valid under stopping. Those of slices and other "
        "metrics are not, and a gap measured at an early stop tends to overstate the true one."
    )


def _use_sequential_test(comparison: Comparison, pair: SequentialPair, stop: EarlyStop) -> None:
    for gap, sequential in zip(comparison.gaps, pair.views, strict=True):
        assert sequential.p is not None
        gap.low, gap.high, gap.p, gap.test = sequential.low, sequential.high, sequential.p, SEQUENTIAL_TEST
        gap.p_adjusted = min(1.0, len(stop.pairs) * sequential.p)
    comparison.verdict = "undecided"
    if pair.outcome is None:
        comparison.withheld = "A test that may stop at any time needs more cases than a fixed one."
    elif pair.outcome == "within_margin":
        assert stop.margin is not None
        comparison.within_margin = stop.margin
        comparison.withheld = f"The gap is shown to be inside the margin of {100 * stop.margin:g} points."
    else:
        comparison.verdict = pair.outcome


def _note_savings(summary: Summary, run: Run, stop: EarlyStop) -> None:
    asked = latest_answers(run.entries)
    past_the_stop = (pl.col("status") == "skipped").all().over("case")
    skipped = run.scores.filter(past_the_stop).select("arm", "case", "repeat").rows()
    costs = [
        summary.arms[arm].cost_per_question_usd
        for arm, case, repeat in skipped
        if (arm, case, repeat) not in asked
    ]
    saved = None if None in costs else sum(filter(None, costs))
    summary.early_stop = EarlyStopSavings(stop.settled, stop.cases, len(costs), saved)
    if skipped:
        worth = "" if saved is None else f", about {money(saved)}"
        summary.warnings.append(
            f"Stopped early, after {stop.cases:,} of {len(run.cases):,} cases. That saved {len(costs):,} calls{worth}."
        )
