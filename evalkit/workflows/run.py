"""Starting a run or a sweep, from overrides or from an experiment record."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.config.invocation import compose_invocation, read_env_file
from evalkit.config.launchers import launch_one
from evalkit.config.overrides import key_of
from evalkit.engine.experiment import Experiment
from evalkit.errors import ConfigError
from evalkit.secrets.recognition import likely_secrets
from evalkit.store.run_folder import RunFolder
from evalkit.store.sweep_folder import is_sweep, job_folders
from evalkit.store.tune_folder import BEST, is_tuning, read_tune_state
from evalkit.workflows.job import run_job
from evalkit.workflows.result import RunResult
from evalkit.workflows.search import run_search
from evalkit.workflows.sweep import run_sweep


def run(arguments: Sequence[str], record: Path | None = None) -> RunResult:
    """Run what the overrides describe, on top of a record if one is given. With `-m` among them, sweep."""
    read_env_file()
    invocation = compose_invocation(arguments, *record_and_bases(record))
    for job in invocation.jobs:
        if job.experiment.generate:
            raise ConfigError("The `generate` keys are for: evalkit generate DOCUMENTS OUT")
        if "tune" in job.experiment.chosen:
            raise ConfigError("The `tune` keys are for: evalkit tune OVERRIDES")
        refuse_likely_secrets(job.experiment)
        job.experiment.preflight()
    if invocation.sweep_directory:
        return (run_search if invocation.is_search else run_sweep)(invocation, invocation.sweep_directory)
    (job,) = invocation.jobs
    if "run.baseline" in map(key_of, job.overrides) and job.experiment.run.baseline:
        raise ConfigError(
            "run.baseline names a row of a sweep. Add -m, choose a run's pairs with scenario.compare, "
            "or hold it against an earlier run with `evalkit compare`."
        )
    return launch_one(invocation, run_job)


def record_and_bases(given: Path | None) -> tuple[Path | None, list[Path]]:
    """The record that a file or a folder stands for, and where its paths may start.

    That is here, in the project that made it, or beside it.
    """
    if given is None:
        return None, [Path.cwd()]
    folder = RunFolder(given if given.is_dir() else given.parent)
    if is_tuning(folder.path):
        record, projects = (
            folder.path / BEST,
            [(folder.path / read_tune_state(folder.path).project).resolve()],
        )
    else:
        runs = (run for run in map(RunFolder, job_folders(folder.path)) if run.state.exists())
        record, projects = folder.experiment, next((run.projects() for run in runs), [])
    record = record if given.is_dir() else given
    if is_sweep(folder.path) and record == folder.experiment and not record.exists():
        raise ConfigError(f"{folder.path} has no record yet. To write it: evalkit rescore {folder.path}")
    return record, [Path.cwd(), *projects, folder.path.resolve()]


def refuse_likely_secrets(experiment: Experiment) -> None:
    """This is for new runs only, since a folder that holds such a value already must still open."""
    for name, section in experiment.record().items():
        for where, key in likely_secrets(section, name):
            how = "write {{ env.NAME }} here"
            if where.endswith(("model", "embedder")):
                how = "name its variable with api_key_env, or as {{ env.NAME }} in headers or query"
            elif "kwargs" in section:
                how = "have your function read it from the environment"
            raise ConfigError(f"{where}: '{key}' would be saved with the run. Put it in .env, and {how}.")
