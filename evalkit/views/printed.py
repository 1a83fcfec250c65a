"""What each command prints: the whole report, and the brief one that is the default."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evalkit.analysis.gate import GateResult
from evalkit.analysis.history import History
from evalkit.analysis.summary import Summary
from evalkit.analysis.sweep_summary import SweepSummary
from evalkit.analysis.tune_summary import TuneSummary
from evalkit.views.blocks import Block, Heading, Lines
from evalkit.views.brief import Brief, brief_of, brief_text
from evalkit.views.gate import flip_counts, flip_table, gate_blocks, gate_verdict
from evalkit.views.history import history_overviews, history_title, short_table
from evalkit.views.overview import run_overview, sweep_overviews
from evalkit.views.run_report import run_blocks, title
from evalkit.views.sweep_report import sweep_blocks, sweep_title
from evalkit.views.terminal import terminal
from evalkit.views.tuning import tune_blocks, tune_overview, tune_title

_QUESTION_CHARS = 44  # what 80 columns leave beside a case's scores


class Printed(NamedTuple):
    full: str
    brief: str


def _both(full: str, brief: Brief) -> Printed:
    return Printed("\n".join([full, "", *brief.places]), brief_text(brief))


def _page(directory: Path, name: str = "report.html") -> str:
    return f"Report: {directory / name}"


def printed_run(summary: Summary, directory: Path) -> Printed:
    notes = len(set(summary.warnings) - {*summary.cautions, *summary.not_compared})
    places = [f"Run folder: {directory}", _page(directory)]
    return _both(
        terminal(run_blocks(summary)), brief_of(title(summary), [run_overview(summary)], places, notes)
    )


def printed_sweep(summary: SweepSummary, directory: Path) -> Printed:
    brief = brief_of(
        sweep_title(summary), sweep_overviews(summary), [_page(directory)], len(summary.warnings)
    )
    return _both(terminal(sweep_blocks(summary)), brief)


def printed_tuning(summary: TuneSummary, directory: Path, best: Path | None) -> Printed:
    places = [*([f"Best setting: {best}"] if best else []), _page(directory)]
    overview = tune_overview(summary)
    if table := overview.table:  # the sentences name both settings in full
        overview = replace(overview, table=replace(table, subtitles=["" for _ in table.subtitles]))
    brief = brief_of(tune_title(summary), [overview], places, len(summary.warnings))
    return _both(terminal(tune_blocks(summary)), brief)


def printed_gate(result: GateResult, baseline: str, directory: Path | None) -> Printed:
    """`directory` is the run's, if its page could be written."""
    table = flip_table(result.flips, _QUESTION_CHARS) if result.flips else None
    verdict = gate_verdict(result, baseline)
    places = [_page(directory)] if directory else []
    return _both(
        terminal(gate_blocks(result)), Brief(flip_counts(result), table, verdict, result.notes, places)
    )


def printed_history(history: History, tables: Iterable[Block], directory: Path) -> Printed:
    overviews = history_overviews(history)
    blocks = list(tables)
    for overview in overviews:
        blocks += [Heading(overview.subject), Lines([overview.headline, *overview.lines, *overview.caveats])]
    brief = brief_of(history_title(history), overviews, [_page(directory, "history.html")])
    return _both(terminal(blocks), replace(brief, table=short_table(history.series[0]), keeps_last_rows=True))
