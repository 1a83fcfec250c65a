"""Sweeps: jobs launched by Hydra, then one report over them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict

from evalkit.cli.compose import Composed, Composer
from evalkit.cli.jobs import Ended, advise, carry_out, claim
from evalkit.cli.overrides import quoted, sections_set_by
from evalkit.cli.records import plain_config
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED
from evalkit.engine.stages import Sweep
from evalkit.errors import BAD_INPUT, INCOMPLETE, ConfigError, EvalkitError
from evalkit.progress import say
from evalkit.report.rows import check_baseline
from evalkit.secrets import redact
from evalkit.settings import relative_path
from evalkit.store.files import read_json, write_json
from evalkit.store.run_folder import FORMAT, RunFolder, check_format

MANIFEST = "sweep.json"


def job_folders(directory: Path) -> list[Path]:
    """The run folders of a sweep, or the folder itself."""
    if not (directory / MANIFEST).exists():
        return [directory]
    manifest = read_json(directory / MANIFEST)
    check_format(manifest["format"], directory / MANIFEST)
    return [directory / name for name in manifest["jobs"]]


@dataclass
class SweepJobs:
    """Hydra's task function. It is pickled, and returns a job's failure, so that the sweep goes on."""

    sweep: Sweep
    bases: list[Path]
    interrupted: bool = field(default=False, init=False)

    def __call__(self, config: DictConfig) -> Ended:
        job = HydraConfig.get()
        experiment = Experiment(plain_config(config), self.bases, sections_set_by(job.overrides.task))
        return self.run(experiment, Path(job.runtime.output_dir))

    def run(self, experiment: Experiment, directory: Path, **options: Any) -> Ended:
        if self.interrupted:
            return Ended(directory, INCOMPLETE, INTERRUPTED)
        say(f"\nJob {directory.name}")
        try:
            ended = carry_out(experiment, directory, sweep=self.sweep, **options)
        except EvalkitError as error:
            ended = Ended(directory, error.status, redact(str(error)))
        except Exception as error:  # a fault in a user's own class
            ended = Ended(directory, BAD_INPUT, redact(f"{type(error).__name__}: {error}"))
        self.interrupted = ended.interrupted
        return ended


def launch_sweep(
    composer: Composer,
    config: DictConfig,
    overrides: list[str],
    directory: Path,
    jobs: list[tuple[Composed, Experiment]],
    bases: list[Path],
) -> Ended:
    names = [relative_path(job.directory, directory) for job, _ in jobs]
    if len(set(names)) < len(names):
        raise ConfigError("hydra.sweep.subdir gives two jobs the same folder. Put ${hydra.job.num} in it.")
    if baseline := jobs[0][1].run.baseline:
        arms = {
            name: list(experiment.scenario.arms) for name, (_, experiment) in zip(names, jobs, strict=True)
        }
        check_baseline(baseline, arms)
    with RunFolder(directory).exclusive():
        for job, experiment in jobs:  # so that `resume` can finish jobs that never started
            claim(RunFolder(job.directory), experiment)
        write_json(directory / MANIFEST, {"format": FORMAT, "jobs": names})
        with open_dict(config.hydra.sweeper):
            config.hydra.sweep.dir = str(directory.resolve())
            config.hydra.sweeper.params = None
        # Each job is composed again, perhaps on another host, and must arrive at the same folder.
        config.hydra.overrides.hydra.append(f"hydra.sweep.dir={quoted(str(directory.resolve()))}")
        parallel = not config.hydra.launcher._target_.endswith("BasicLauncher")
        callbacks = Callbacks(config)
        callbacks.on_multirun_start(config=config)
        sweeper = Plugins.instance().instantiate_sweeper(
            config=config,
            hydra_context=HydraContext(composer.hydra.config_loader, callbacks),
            task_function=SweepJobs(Sweep(directory.resolve(), parallel), bases),
        )
        try:
            batches = sweeper.sweep(overrides)
        except KeyboardInterrupt:
            return advise(Ended(directory, INCOMPLETE, INTERRUPTED))
        except Exception as error:  # the launcher's own, such as a job that the cluster killed
            problem = redact(f"The launcher failed: {str(error).strip()[:500]}")
            return conclude(directory, [Ended(job.directory, INCOMPLETE, problem) for job, _ in jobs])
        callbacks.on_multirun_end(config=config)
        return conclude(directory, [job.return_value for batch in batches for job in batch])


def conclude(directory: Path, jobs: list[Ended]) -> Ended:
    from evalkit.cli.reporting import show_runs

    show_runs(
        [job.directory for job in jobs],
        directory,
        {job.directory: job.problem for job in jobs if job.problem},
    )
    return advise(Ended(directory, max(job.status for job in jobs)))
