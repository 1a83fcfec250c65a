"""Going on with a run or a sweep in its own folder: resume and rescore."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.engine.sweep import Sweep
from evalkit.errors import ConfigError
from evalkit.store.run_folder import RunFolder
from evalkit.store.sweep_folder import is_sweep, job_folders, sweep_of
from evalkit.store.tune_folder import is_tuning
from evalkit.workflows.generate import is_generation, resume_generation
from evalkit.workflows.job import Mode, run_job
from evalkit.workflows.opening import reopen_experiment
from evalkit.workflows.result import RunResult
from evalkit.workflows.rounds import run_evenly
from evalkit.workflows.sweep import finish_sweep
from evalkit.workflows.sweep_task import SweepTask
from evalkit.workflows.tune import resume_tuning


def resume(directory: Path, overrides: Sequence[str] = ()) -> RunResult:
    """Ask what is left, and retry the failures. Overrides may change only how it runs, such as the budget."""
    if is_generation(directory):
        return resume_generation(directory, overrides)
    if is_tuning(directory):
        return resume_tuning(directory, overrides)
    return _continue(directory, overrides, "resume")


def rescore(directory: Path, overrides: Sequence[str] = ()) -> RunResult:
    """Score the saved replies again. Overrides may also change the scoring, such as by adding a judge."""
    if is_tuning(directory):
        raise ConfigError(
            "A tuning chose by its scores, so it cannot be scored otherwise. Tune again, which reuses the model "
            f"replies that are paid for, or rescore one of the held-out runs in {directory}."
        )
    return _continue(directory, overrides, "rescore")


def _continue(directory: Path, overrides: Sequence[str], mode: Mode) -> RunResult:
    experiments = {
        folder: reopen_experiment(RunFolder(folder), overrides) for folder in job_folders(directory)
    }
    for experiment in experiments.values():
        if experiment.generate:
            raise ConfigError(
                f"{directory} is the folder of `evalkit generate`, and has no replies to score."
            )
        if experiment.trial and is_sweep(directory):
            raise ConfigError(
                f"{directory} has lost its tune.json. Run the tuning's command again in that folder."
            )
        experiment.preflight(asking=mode != "rescore")
    if is_sweep(directory):

        def launch(task: SweepTask) -> list[RunResult]:
            return [task(experiment, folder) for folder, experiment in experiments.items()]

        with RunFolder(directory).exclusive():
            results = run_evenly(launch, SweepTask(Sweep(directory), mode), experiments)
            return finish_sweep(directory, results, experiments)
    owner = sweep_of(directory)  # one job of a sweep is still under the sweep's budget
    return run_job(experiments[directory], directory, mode, Sweep(owner) if owner else None)
