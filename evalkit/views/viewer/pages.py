"""What each kind of page holds: that of a run or an audit, of several runs, of a tuning, and of a history."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from evalkit.analysis.baseline import case_marks, same_cases
from evalkit.analysis.history import History, Series
from evalkit.analysis.last_gate import LastGate, last_gate
from evalkit.analysis.summary import Summary
from evalkit.analysis.sweep_summary import Leaderboard, SweepSummary
from evalkit.analysis.tune_summary import BEST, CURRENT, TuneSummary
from evalkit.errors import ConfigError
from evalkit.store.run_folder import Run
from evalkit.text.figures import counted
from evalkit.views.audit import outcome_blocks, the_audit
from evalkit.views.blocks import Block, Heading, Lines, link_to_cases
from evalkit.views.factors import factor_labels
from evalkit.views.gate import gate_blocks, gate_verdict
from evalkit.views.history import history_blocks, history_overviews, history_title, series_title
from evalkit.views.overview import run_overview, sweep_overviews
from evalkit.views.run_report import detail_blocks, provenance_blocks, title
from evalkit.views.sweep_report import board_title, leaderboard_blocks, sweep_title
from evalkit.views.tuning import setting_label, tune_details, tune_overview, tune_title
from evalkit.views.verdicts import verdict_lines
from evalkit.views.viewer.columns import CaseSet, Column, arm_column, baseline_column
from evalkit.views.viewer.document import Banner, Page

_MOST_BUILDS_WITH_CASES = 20


def run_page(summary: Summary, run: Run) -> Page:
    """A run, with its last gate and that gate's baseline."""
    overview, gate = run_overview(summary), None
    try:
        gate = last_gate(run)
    except ConfigError as error:
        overview = replace(overview, caveats=[*overview.caveats, f"Its last gate no longer applies. {error}"])
    columns = [arm_column(run, arm, run.cases) for arm in summary.arms]
    if gate:
        columns += _baseline_columns(gate, run)
    blocks = [*(gate_blocks(gate.result) if gate else ()), *_run_blocks(summary)]
    banner = _gate_banner(gate) if gate else _limits_banner(summary, run)
    return Page(title(summary), [overview], blocks, [CaseSet(title(summary), run, columns)], banner)


def _run_blocks(summary: Summary) -> Iterator[Block]:
    if not the_audit(summary):
        yield Heading("Arms")
        yield Lines([f"{name}: {arm.description}." for name, arm in summary.arms.items()])
        if len(summary.comparisons) > 1:
            yield Heading("Verdicts")
            yield Lines(verdict_lines(summary.comparisons, summary.primary_is_share))
        yield from outcome_blocks(summary)
    yield from detail_blocks(summary)
    yield from provenance_blocks(summary)


def _baseline_name(arm: str) -> str:
    return f"baseline's {arm}"


def _baseline_columns(gate: LastGate, run: Run) -> Iterator[Column]:
    own_ids = same_cases(case_marks(run), gate.baseline.marks)
    for arm in (comparison.a for comparison in gate.result.comparisons):
        if gate.baseline_run:
            yield arm_column(gate.baseline_run, arm, run.cases, _baseline_name(arm), gate.name, own_ids)
        else:
            metric = run.state.metrics[run.state.primary]
            yield baseline_column(gate.baseline, arm, metric, run.cases, _baseline_name(arm), own_ids)


def _gate_banner(gate: LastGate) -> Banner:
    links = []
    for arm in (comparison.a for comparison in gate.result.comparisons):
        changes = [flip.change for flip in gate.result.flips if flip.arm == arm]
        worse = sum(change < 0 for change in changes)
        for word, cases, ahead, behind in (
            ("worse", worse, _baseline_name(arm), arm),
            ("better", len(changes) - worse, arm, _baseline_name(arm)),
        ):
            if cases:
                address = link_to_cases(show="strictly-better", arm=ahead, against=behind)
                links.append((f"{counted(cases, 'case')} where {arm} got {word}", address))
    lines = gate_verdict(gate.result, gate.name)
    if gate.has_changed:
        lines.append(
            "The run has changed since `evalkit compare`, so this was worked out again. "
            "Run that command again to bring its Markdown and JUnit files up to date."
        )
    return Banner(gate.result.passed, lines, links)


def _limits_banner(summary: Summary, run: Run) -> Banner | None:
    """For a run with limits of its own, which has met no baseline. Its failed checks are among its caveats."""
    limits = run.state.gate.keys() - {"arms", "tolerance", "failure_tolerance", "coverage_tolerance"}
    if not limits:
        return None
    failed, checks = (
        sum(not check.passed for check in summary.checks.values()),
        counted(len(summary.checks), "check"),
    )
    if failed:
        return Banner(False, [f"Gate FAILED, on {failed} of {checks}."], [])
    return Banner(True, [f"Gate passed, on all {checks}."], []) if summary.complete else None


def sweep_page(summary: SweepSummary, runs: Mapping[str, Run]) -> Page:
    """Several runs, with the cases of each leaderboard side by side."""
    case_sets = [_board_cases(board, runs) for board in summary.leaderboards]
    return Page(sweep_title(summary), sweep_overviews(summary), list(leaderboard_blocks(summary)), case_sets)


def _board_cases(board: Leaderboard, runs: Mapping[str, Run]) -> CaseSet:
    first = runs[next(iter(board.rows.values())).jobs[0]]
    labels = factor_labels([row.factors for row in board.rows.values()])
    columns = [
        arm_column(runs[row.jobs[0]], name.removeprefix(f"{row.jobs[0]}/"), first.cases, name, label)
        for (name, row), label in zip(board.rows.items(), labels, strict=True)
    ]
    return CaseSet(board_title(board), first, columns)


def tune_page(summary: TuneSummary, held_out: Mapping[str, Run], arm: str) -> Page:
    """A tuning, with the held-out cases of its best and its current setting side by side."""
    values, case_sets = {BEST: summary.tune.best, CURRENT: summary.tune.current}, []
    if first := next(iter(held_out.values()), None):
        columns = [
            arm_column(run, arm, first.cases, role, setting_label(values[role] or {}))
            for role, run in held_out.items()
        ]
        case_sets = [CaseSet(tune_title(summary), first, columns, "setting", "These are the held-out cases.")]
    return Page(tune_title(summary), [tune_overview(summary)], list(tune_details(summary)), case_sets)


def runs_with_cases(series: Series) -> list[str]:
    """The runs of a series whose replies its page holds: the first, and the latest."""
    first, *later = (build.run for build in series.builds)
    return [first, *later[1 - _MOST_BUILDS_WITH_CASES :]]


def history_page(history: History, runs: Mapping[str, Run]) -> Page:
    """A history. `runs` must have those that `runs_with_cases` names."""
    case_sets = [_series_cases(series, runs) for series in history.series]
    questions = [{case.id: case.question.text for case in own.run.cases} for own in case_sets]
    return Page(
        history_title(history),
        history_overviews(history),
        list(history_blocks(history, questions)),
        case_sets,
    )


def _series_cases(series: Series, runs: Mapping[str, Run]) -> CaseSet:
    names = runs_with_cases(series)
    latest = runs[names[-1]]
    marks = case_marks(latest)
    columns = [
        arm_column(runs[name], series.arm, latest.cases, name, "", same_cases(marks, case_marks(runs[name])))
        for name in names
    ]
    note = "These are the latest run's cases."
    if len(names) < len(series.builds):
        note += f" Of the {len(series.builds)} runs, the first and the latest {len(names) - 1} are shown."
    return CaseSet(series_title(series), latest, columns, "run", note)
