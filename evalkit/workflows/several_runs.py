"""Finding the runs under a folder, and opening them together."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from evalkit.analysis.leaderboard import summarise_runs
from evalkit.analysis.row_names import check_baseline
from evalkit.analysis.shards import merge_shards
from evalkit.analysis.sweep_summary import SweepSummary
from evalkit.errors import ConfigError
from evalkit.settings import relative_path
from evalkit.store.attempts import AttemptLog, Spending
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.sweep_folder import is_sweep, job_folders, sweep_cautions
from evalkit.store.tune_folder import held_out_job, is_tuning, read_tune_state
from evalkit.workflows.opening import open_run


@dataclass(frozen=True)
class SeveralRuns:
    """Runs by the names of their folders, with the shards of each merged."""

    runs: dict[str, Run]
    unfinished: dict[str, str]  # why a job failed or stopped
    unscored: dict[str, Spending]  # what the jobs with no scores have spent

    def as_one_run(self) -> Run | None:
        """The run, if all that was found are its shards."""
        run = next(iter(self.runs.values()), None)
        return run if len(self.runs) == 1 and run and run.state.shards else None

    def summarise(self, directory: Path, baseline: str | None = None) -> SweepSummary:
        """Without a `baseline`, the runs' own `run.baseline` is used, if they agree on one."""
        problems = {
            name: why for name, why in self.unfinished.items() if name in {*self.runs, *self.unscored}
        }
        if baseline:
            check_baseline(baseline, {name: run.state.arms for name, run in self.runs.items()})
        elif len(own := {run.state.baseline for run in self.runs.values()}) == 1:
            baseline = own.pop()
        summary = summarise_runs(self.runs, problems, directory, baseline, self.unscored.values())
        above = dict.fromkeys(folder for run in self.runs.values() for folder in run.path.resolve().parents)
        cautions = dict.fromkeys(caution for folder in above for caution in sweep_cautions(folder))
        return structs.replace(summary, cautions=[*cautions, *summary.cautions])


def open_runs(folders: list[Path], problems: dict[Path, str]) -> SeveralRuns:
    """`problems` says why a folder's job failed or stopped."""
    resolved = {folder.resolve(): folder for folder in folders}
    root = Path(os.path.commonpath([path.parent for path in resolved]))
    runs, unfinished, unscored = {}, {}, {}
    for path, folder in resolved.items():
        name = relative_path(path, root)
        if RunFolder(folder).scores.exists():
            runs[name] = open_run(folder)
        else:
            unscored[name] = AttemptLog(folder, read_only=True).total()
        if folder in problems or name not in runs:
            unfinished[name] = problems.get(folder, "It has no scores yet.")
    return SeveralRuns(merge_shards(runs), unfinished, unscored)


def is_own_run(directory: Path) -> bool:
    """True for a run folder, unless it is the merged copy of some shards."""
    folder = RunFolder(directory)
    if not folder.state.exists():
        return False
    shards = folder.read_state().shards
    return not (shards and shards.merged)


def runs_under(directory: Path) -> list[Path]:
    """The run folders in or under a folder. A tuning counts only if it is named, and then by its held-out runs."""
    if is_tuning(directory):
        state = read_tune_state(directory)
        folders = [directory / held_out_job(name) for name in (state.winner, state.design.current) if name]
        if state.winner and (found := [folder for folder in dict.fromkeys(folders) if folder.exists()]):
            return found
        raise ConfigError(
            f"{directory} has no held-out run yet. If it was stopped: evalkit resume {directory}"
        )
    if is_sweep(directory) or is_own_run(directory):
        return job_folders(directory)
    folders = sorted(journal.parent for journal in directory.rglob("replies.jsonl"))
    if found := [folder for folder in folders if is_own_run(folder) and not is_tuning(folder.parent)]:
        return found
    if RunFolder(directory).state.exists():
        return [directory]
    raise ConfigError(f"There is no run folder in or under {directory.resolve()}.")
