"""Opening a run's folder again: its experiment, and its results."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.config.invocation import compose_jobs, read_env_file
from evalkit.engine.experiment import Experiment
from evalkit.errors import ConfigError, DamagedFile
from evalkit.progress import say
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.sweep_folder import is_sweep
from evalkit.store.tune_folder import BEST, is_tuning
from evalkit.workflows.job import run_job


def reopen_experiment(folder: RunFolder, overrides: Sequence[str]) -> Experiment:
    """The folder's experiment, with the overrides on top."""
    bases = [*folder.projects(), Path.cwd()]
    if not folder.experiment.exists():
        raise ConfigError(
            f"{folder.path} has no experiment.yaml, as an imported run has none. It can only be reported."
        )
    read_env_file(bases[0])
    invocation = compose_jobs(overrides, folder.experiment, bases)
    if invocation.sweep_directory:
        raise ConfigError(
            f"A folder cannot be swept. To sweep from its record: evalkit run {folder.experiment} -m ..."
        )
    return invocation.jobs[0].experiment


def open_run(directory: Path) -> Run:
    """Read a run. If its scores or cases are damaged, and no judge would be paid, they are made again."""
    if is_tuning(directory):
        raise ConfigError(
            f"{directory} is a tuning, and no run. Name one of its held-out-JOB folders, or a run of its winner: "
            f"evalkit run {directory / BEST}"
        )
    folder = RunFolder(directory)
    try:
        return folder.read()
    except DamagedFile:
        if is_sweep(directory) or not folder.experiment.exists():
            raise
        if (experiment := reopen_experiment(folder, ())).is_judged:
            raise
    say(f"The scores or cases in {directory} are cut off or damaged, so its saved replies are scored again.")
    run_job(experiment, directory, "rescore")
    return folder.read()
