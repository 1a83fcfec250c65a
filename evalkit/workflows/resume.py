"""Going on with a run or a sweep in its own folder: resume and rescore."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.config.invocation import compose_jobs, read_env_file
from evalkit.engine.experiment import Experiment
from evalkit.engine.stages import Sweep
from evalkit.errors import ConfigError
from evalkit.store.run_folder import RunFolder
from evalkit.store.sweep_folder import is_sweep, job_folders
from evalkit.workflows.job import Mode, run_job
from evalkit.workflows.result import RunResult
from evalkit.workflows.sweep import SweepTask, finish_sweep


def resume(directory: Path, overrides: Sequence[str] = ()) -> RunResult:
    """Ask what is left, and retry the failures. Overrides may change only how it runs, such as the budget."""
    return _continue(directory, overrides, "resume")


def rescore(directory: Path, overrides: Sequence[str] = ()) -> RunResult:
    """Score the saved replies again. Overrides may also change the scoring, such as by adding a judge."""
    return _continue(directory, overrides, "rescore")


def _continue(directory: Path, overrides: Sequence[str], mode: Mode) -> RunResult:
    experiments = {folder: _reopen(RunFolder(folder), overrides) for folder in job_folders(directory)}
    for experiment in experiments.values():
        experiment.preflight(asking=mode != "rescore")
    if is_sweep(directory):
        task = SweepTask(Sweep(directory), mode)
        with RunFolder(directory).exclusive():
            return finish_sweep(
                directory, [task(experiment, path) for path, experiment in experiments.items()]
            )
    # One job of a sweep is still under the sweep's budget.
    owner = next(filter(is_sweep, directory.resolve().parents), None)
    return run_job(experiments[directory], directory, mode, Sweep(owner, parallel=True) if owner else None)


def _reopen(folder: RunFolder, overrides: Sequence[str]) -> Experiment:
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
