"""Opening a tuning's folder, and writing its reports and `best.yaml`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalkit.analysis.tune_summary import TuneSummary
from evalkit.analysis.tuning import held_out_runs, summarise_tuning
from evalkit.config.records import record_text, resolved_record
from evalkit.errors import INCOMPLETE
from evalkit.store.attempts import spending_of
from evalkit.store.files import write_file
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.sweep_folder import job_folders
from evalkit.store.tune_folder import BEST, TuneState, read_tune_state
from evalkit.views.files import write_tune_reports
from evalkit.views.printed import printed_tuning
from evalkit.views.terminal import one_line
from evalkit.views.tuning import tune_overview
from evalkit.workflows.opening import open_run
from evalkit.workflows.result import RunResult


@dataclass(frozen=True)
class OpenTuning:
    """A tuning's folder, read."""

    directory: Path

    @cached_property
    def state(self) -> TuneState:
        return read_tune_state(self.directory)

    @cached_property
    def runs(self) -> dict[str, Run]:
        """Those that have scores, by job."""
        return {f.name: open_run(f) for f in job_folders(self.directory) if RunFolder(f).scores.exists()}

    @property
    def held_out(self) -> dict[str, Run]:
        return held_out_runs(self.state, self.runs)

    @cached_property
    def summary(self) -> TuneSummary:
        return summarise_tuning(self.state, self.runs, spending_of(job_folders(self.directory)))


def _write_best(tuning: OpenTuning) -> Path | None:
    """The winner's record, as that of an ordinary run on all of the cases."""
    path, winner = tuning.directory / BEST, tuning.state.winner
    if winner is None:
        path.unlink(missing_ok=True)
        return None
    record = resolved_record(RunFolder(tuning.directory / winner).experiment)
    overview = tune_overview(tuning.summary)
    comments = [
        overview.headline,
        *overview.lines[:-1],
        "A run of this record also asks the cases that chose it, so publish the held-out score, not that run's.",
    ]
    kept = {name: section for name, section in record.items() if name not in ("trial", "tune")}
    write_file(path, "".join(f"# {one_line(text)}\n" for text in comments) + record_text(kept))
    return path


def report_tuning(directory: Path) -> RunResult:
    """Write the reports from the runs and the choices in the folder."""
    tuning = OpenTuning(directory)
    state = tuning.state
    problem = state.stopped or next(iter(state.problems.values()), None)
    if not tuning.runs:
        return RunResult(directory, INCOMPLETE, problem=problem)
    write_tune_reports(tuning.summary, tuning.held_out, state.design.arm, directory)
    printed = printed_tuning(tuning.summary, directory, _write_best(tuning))
    return RunResult(directory, tuning.summary.exit_status, printed.full, problem, brief=printed.brief)
