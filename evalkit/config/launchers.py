"""Starting jobs through Hydra, so that its launchers and callbacks apply."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import run_job
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict

from evalkit.config.invocation import Invocation, experiment_of
from evalkit.config.overrides import key_of, quoted
from evalkit.config.records import plain_config
from evalkit.engine.experiment import Experiment
from evalkit.errors import EvalkitError

T = TypeVar("T")
Task = Callable[[Experiment, Path], T]
"""Runs one experiment in its folder."""


class LauncherError(Exception):
    """The launcher itself failed, as when a cluster kills a job."""


def launch_one(invocation: Invocation, task: Task[T]) -> T:
    """Run the invocation's only job in this process, and return what the task returns."""
    (job,), config = invocation.jobs, invocation.config
    config.hydra.run.dir = str(job.directory)
    context = invocation.composer.hydra.context(config)
    context.callbacks.on_run_start(config=config)

    def hydra_task(_: DictConfig) -> T | EvalkitError:
        try:
            return task(job.experiment, job.directory)
        except EvalkitError as error:  # were it raised, Hydra would print the overrides as if for a crash
            return error

    result = run_job(hydra_task, config, "hydra.run.dir", None, context, False)
    context.callbacks.on_run_end(config=config, job_return=result)
    if isinstance(result.return_value, EvalkitError):
        raise result.return_value
    return result.return_value


def has_local_workers(invocation: Invocation) -> bool:
    """True if the launcher runs jobs in other processes of this machine. A cluster's jobs outlive their command."""
    return invocation.config.hydra.launcher._target_.endswith(("JoblibLauncher", "LocalLauncher"))


@contextmanager
def _multirun(invocation: Invocation, directory: Path) -> Iterator[HydraContext]:
    config, absolute = invocation.config, str(directory.resolve())
    with open_dict(config.hydra.sweeper):
        config.hydra.sweep.dir = absolute
        config.hydra.sweeper.params = None
    # Each job is composed again, perhaps on another host, and must arrive at the same folder.
    config.hydra.overrides.hydra.append(f"hydra.sweep.dir={quoted(absolute)}")
    context = invocation.composer.hydra.context(config)
    context.callbacks.on_multirun_start(config=config)
    yield context
    context.callbacks.on_multirun_end(config=config)


@contextmanager
def _as_launcher_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LauncherError(str(error).strip()[:500]) from error


@contextmanager
def sweeping(invocation: Invocation, directory: Path) -> Iterator[Callable[[Task[T]], list[T]]]:
    """Give a function that runs a task on every job, under the chosen launcher. It can be called several times.

    The launcher may pickle the task, and run it on another host.
    """
    with _multirun(invocation, directory) as context:

        def launch(task: Task[T]) -> list[T]:
            sweeper = Plugins.instance().instantiate_sweeper(
                config=invocation.config,
                hydra_context=context,
                task_function=_HydraTask(task, invocation.bases),
            )
            with _as_launcher_error():
                batches = sweeper.sweep(invocation.overrides)
            return [job.return_value for batch in batches for job in batch]

        yield launch


@contextmanager
def launching(
    invocation: Invocation, directory: Path
) -> Iterator[Callable[[Callable[[Path], T], list[str]], list[T]]]:
    """Like `sweeping`, for jobs that the caller chooses: the function runs a task in each of some subfolders."""
    shared = [item for item in invocation.overrides if not key_of(item).startswith(("hydra.", "hydra/"))]
    with _multirun(invocation, directory) as context:

        def launch(task: Callable[[Path], T], names: list[str]) -> list[T]:
            launcher = Plugins.instance().instantiate_launcher(
                config=invocation.config, hydra_context=context, task_function=_FolderTask(task)
            )
            with _as_launcher_error():
                jobs = launcher.launch([[*shared, f"hydra.sweep.subdir={quoted(name)}"] for name in names], 0)
                return [job.return_value for job in jobs]

        yield launch


@dataclass
class _FolderTask(Generic[T]):
    """Gives a task the folder of the job that Hydra has started."""

    task: Callable[[Path], T]

    def __call__(self, config: DictConfig) -> T:
        return self.task(Path(HydraConfig.get().runtime.output_dir))


@dataclass
class _HydraTask(Generic[T]):
    """Adapts a task to Hydra, which gives it a raw config. It is a class so that it can be pickled."""

    task: Task[T]
    bases: list[Path]

    def __call__(self, config: DictConfig) -> T:
        job = HydraConfig.get()
        experiment = experiment_of(plain_config(config), self.bases, job.overrides.task)
        return self.task(experiment, Path(job.runtime.output_dir))
