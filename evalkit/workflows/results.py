"""The results in a folder, of one run or of several, opened for an export or for Python."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
from msgspec import structs

from evalkit.analysis.ranking import rank_arms, rank_rows
from evalkit.analysis.summarise import summarise
from evalkit.analysis.summary import Summary
from evalkit.analysis.sweep_summary import Leaderboard, SweepSummary
from evalkit.analysis.tune_summary import TuneSummary
from evalkit.errors import ConfigError
from evalkit.store.files import read_json
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.sweep_folder import is_sweep
from evalkit.store.tune_folder import is_tuning
from evalkit.views.audit import the_audit
from evalkit.views.export.cases import case_frame
from evalkit.views.export.latex import latex_outcomes, latex_table
from evalkit.views.export.methods import methods_paragraph
from evalkit.views.factors import factor_labels
from evalkit.views.overview import Overview, run_overview, sweep_overviews
from evalkit.views.run_report import title
from evalkit.views.sweep_report import sweep_title
from evalkit.views.tuning import tune_overview, tune_title
from evalkit.workflows.opening import open_run
from evalkit.workflows.several_runs import SeveralRuns, open_runs, runs_under
from evalkit.workflows.tuning_report import OpenTuning


@dataclass(frozen=True)
class RunResults:
    """Those of one run."""

    run: Run

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.run)

    def runs(self) -> dict[str, Run]:
        return {self.run.path.resolve().name: self.run}

    def title(self) -> str:
        return title(self.summary)

    def overviews(self) -> list[Overview]:
        return [run_overview(self.summary)]

    def latex_tables(self, caveats: list[str]) -> list[str]:
        if audit := the_audit(self.summary):
            return [latex_outcomes(audit, caveats)]
        return [latex_table(rank_arms(self.summary), self.summary.benchmark, caveats)]

    def cases(self) -> pl.DataFrame:
        return case_frame(self.run)

    def methods(self) -> list[str]:
        found = self.summary
        return [
            methods_paragraph(
                found, found.arms, self.run.state.grading, found.comparisons, len(found.comparisons)
            )
        ]


@dataclass(frozen=True)
class SweepResults:
    """Those of several runs. It has the methods of `RunResults`, with an item in each list for each leaderboard."""

    found: SeveralRuns
    directory: Path
    baseline: str | None

    @cached_property
    def summary(self) -> SweepSummary:
        return self.found.summarise(self.directory, self.baseline)

    def runs(self) -> dict[str, Run]:
        return self.found.runs

    def title(self) -> str:
        return sweep_title(self.summary)

    def overviews(self) -> list[Overview]:
        return sweep_overviews(self.summary)

    def latex_tables(self, caveats: list[str]) -> list[str]:
        return [
            latex_table(rank_rows(board), board.benchmark, caveats) for board in self.summary.leaderboards
        ]

    def cases(self) -> pl.DataFrame:
        return case_frame(self.found.runs)

    def methods(self) -> list[str]:
        return list(map(self._methods, self.summary.leaderboards))

    def _methods(self, board: Leaderboard) -> str:
        summaries = {row.jobs[0]: summarise(self.found.runs[row.jobs[0]]) for row in board.rows.values()}
        labels, arms = factor_labels([row.factors for row in board.rows.values()]), {}
        for (name, row), label in zip(board.rows.items(), labels, strict=True):
            arm = summaries[row.jobs[0]].arms[name.removeprefix(f"{row.jobs[0]}/")]
            arms[name] = (
                structs.replace(arm, description=f"{arm.description}, with {label}") if label else arm
            )
        job, first = next(iter(summaries.items()))
        grading = self.found.runs[job].state.grading
        return methods_paragraph(first, arms, grading, board.comparisons, len(self.summary.comparisons))


@dataclass(frozen=True)
class TuneResults(SweepResults):
    """Those of a tuning: its own answer, and its held-out runs as a sweep."""

    def title(self) -> str:
        return tune_title(self._tuning)

    def overviews(self) -> list[Overview]:
        return [tune_overview(self._tuning)]

    def methods(self) -> list[str]:
        tune = self._tuning.tune
        return [
            f"One of {len(tune.settings):,} settings was chosen by successive halving on {tune.search_cases:,} "
            f"cases. The figures are from {tune.held_out_cases:,} other cases, which were held out by a seed.",
            *super().methods(),
        ]

    @cached_property
    def _tuning(self) -> TuneSummary:
        return OpenTuning(self.directory).summary


def open_results(directory: Path) -> RunResults | SweepResults:
    """A run, a sweep, a tuning, a report over several runs, or any folder with runs under it."""
    if RunFolder(directory).state.exists():
        return RunResults(open_run(directory))
    if is_tuning(directory):
        return TuneResults(open_runs(runs_under(directory), {}), directory, None)
    report = read_json(directory / "report.json") if (directory / "report.json").exists() else {}
    folders = [directory / job["folder"] for job in report.get("jobs", {}).values() if job["folder"]]
    is_report = folders and not is_sweep(directory)
    if is_report and (gone := next((folder for folder in folders if not folder.is_dir()), None)):
        raise ConfigError(f"{gone.resolve()} is gone. Write this report again, with `evalkit report`.")
    found = open_runs(folders if is_report else runs_under(directory), {})
    if run := found.as_one_run():
        return RunResults(run)
    return SweepResults(found, directory, report.get("baseline"))
