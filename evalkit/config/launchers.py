"""Starting jobs through Hydra, so that its launchers and callbacks apply."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, run_job
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict

from evalkit.config.compose import Composed
from evalkit.config.invocation import Invocation, experiment_of
from evalkit.config.overrides import escape_interpolations, key_of, quoted
from evalkit.config.records import plain_config
from evalkit.engine.experiment import Experiment
from evalkit.errors import ConfigError, EvalkitError, Stopped

T = TypeVar("T")
Task = Callable[[Experiment, Path], T]
"""Runs one experiment in its folder."""


class LauncherError(Exception):
    """The launcher itself failed, as when a cluster kills a job."""


class _Objective(float):
    """What a job returns to Hydra's sweepers and callbacks: its primary metric. It carries the task's result."""

    result: Any


def _for_hydra(result: Any) -> Any:
    """A result with no `objective` is returned as it is, which a sweeper takes for a failed trial."""
    if getattr(result, "objective", None) is None:
        return result
    objective = _Objective(result.objective)
    objective.result = result
    return objective


def _from_hydra(job: JobReturn) -> Any:
    return job.return_value.result if isinstance(job.return_value, _Objective) else job.return_value


def launch_one(invocation: Invocation, task: Task[T]) -> T:
    """Run the invocation's only job in this process, and return what the task returns."""
    (job,), config = invocation.jobs, invocation.config
    directory = job.directory.resolve() if config.hydra.job.chdir else job.directory
    config.hydra.run.dir = escape_interpolations(str(directory))
    context = invocation.composer.hydra.context(config)
    context.callbacks.on_run_start(config=config)

    def hydra_task(_: DictConfig) -> T | EvalkitError:
        try:
            return _for_hydra(task(job.experiment, directory))
        except EvalkitError as error:  # were it raised, Hydra would print the overrides as if for a crash
            return error

    result = run_job(hydra_task, config, "hydra.run.dir", None, context, False)
    context.callbacks.on_run_end(config=config, job_return=result)
    if isinstance(result.return_value, EvalkitError):
        raise result.return_value
    return _from_hydra(result)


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
    except Stopped:  # by the caller of a search
        raise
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
            return [_from_hydra(job) for batch in batches for job in batch]

        yield launch


@contextmanager
def launching(
    invocation: Invocation, directory: Path
) -> Iterator[Callable[[Callable[[Path], T], list[str]], list[T]]]:
    """Like `sweeping`, for jobs that the caller chooses: the function runs a task in each of some subfolders."""
    with _multirun(invocation, directory) as context:

        def launch(task: Callable[[Path], T], names: list[str]) -> list[T]:
            launcher = Plugins.instance().instantiate_launcher(
                config=invocation.config, hydra_context=context, task_function=_FolderTask(task)
            )
            with _as_launcher_error():
                jobs = launcher.launch(
                    [[*invocation.overrides, f"hydra.sweep.subdir={quoted(name)}"] for name in names], 0
                )
                return [job.return_value for job in jobs]

        yield launch


def search(invocation: Invocation, directory: Path, task: Task[T], run_batch: "RunBatch[T]") -> None:
    """Let a sweeper such as Optuna's pick the jobs. `run_batch` sees each batch, and may end the search by raising."""
    # A sweeper names its parameters after the overrides, where `++` would be noise.
    overrides = [item.removeprefix("++") if "." in key_of(item) else item for item in invocation.overrides]
    with _multirun(invocation, directory) as context, _as_launcher_error():
        sweeper = Plugins.instance().instantiate_sweeper(
            config=invocation.config,
            hydra_context=context,
            task_function=_HydraTask(task, invocation.bases, is_checked=False),
        )
        owner = getattr(sweeper, "sweeper", sweeper)  # Hydra's own plugins wrap their implementation
        if not hasattr(owner, "launcher"):
            raise LauncherError(
                f"evalkit cannot follow the jobs of {type(sweeper).__name__}. Use hydra/sweeper=optuna."
            )
        owner.launcher = _WatchedLauncher(owner.launcher, invocation, run_batch)
        sweeper.sweep(overrides)


RunBatch = Callable[[list[Composed], Callable[[], list[T | ConfigError]]], None]
"""Is given the jobs of a batch, and a function that launches them. A job that is not valid returns its error."""


@dataclass
class _WatchedLauncher(Generic[T]):
    """Stands between a sweeper and its launcher."""

    launcher: Any
    invocation: Invocation
    run_batch: RunBatch[T]

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        returns: list[JobReturn] = []

        def launch() -> list[Any]:
            returns.extend(self.launcher.launch(job_overrides, initial_job_idx))
            return list(map(_from_hydra, returns))

        composer, config = self.invocation.composer, self.invocation.config
        self.run_batch(composer.resolve_jobs(config, list(map(list, job_overrides)), initial_job_idx), launch)
        return returns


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
    is_checked: bool = True  # False where a sweeper may pick a setting that is not valid

    def __call__(self, config: DictConfig) -> T | ConfigError:
        job = HydraConfig.get()
        try:
            experiment = experiment_of(plain_config(config), self.bases, job.overrides.task)
        except ConfigError as error:
            if self.is_checked:
                raise
            return error
        return _for_hydra(self.task(experiment, Path(job.runtime.output_dir)))
