"""From the arguments of one command to its validated jobs."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dotenv import dotenv_values, load_dotenv
from hydra.types import RunMode
from omegaconf import DictConfig

from evalkit.config.command import Command, read_command
from evalkit.config.compose import RECORD_OVERRIDE, Composed, Composer
from evalkit.config.deletions import check_deletions
from evalkit.config.factors import part_overrides, sample_settings
from evalkit.config.overrides import is_for_hydra, key_of, sections_set_by
from evalkit.config.sweep_values import settle_sweep
from evalkit.config.validation import validate_experiment
from evalkit.engine.experiment import Experiment
from evalkit.errors import ConfigError
from evalkit.secrets import redact, remember_environment

MOST_JOBS = 10_000


@dataclass(frozen=True)
class JobSpec:
    """One experiment, the overrides that gave it, and the folder that it is to run in."""

    experiment: Experiment
    overrides: list[str]
    directory: Path


@dataclass(frozen=True)
class Invocation:
    """All that one command asks for: a single job, or the jobs of a sweep."""

    jobs: list[JobSpec]
    sweep_directory: Path | None  # None unless it is a sweep
    bases: list[Path]  # where relative paths are looked for; the first is the project's folder
    # These three are for `launchers`.
    composer: Composer
    config: DictConfig
    overrides: list[str]
    cautions: list[str] = field(default_factory=list)  # for a sweep's report
    # True if the sweeper picks its jobs as it goes, as Optuna's does. `jobs` are then only samples of them.
    is_search: bool = False

    def job_of(self, composed: Composed) -> JobSpec:
        """Validate a job."""
        experiment = experiment_of(composed.config, self.bases, composed.overrides)
        return JobSpec(experiment, composed.overrides, composed.directory)


def read_env_file(project: Path = Path()) -> None:
    """Add the variables in the project's `.env` to the environment. Those that are set already win.

    The secrets in the environment are masked in all output from then on.
    """
    try:
        load_dotenv(project / ".env", encoding="utf-8-sig")
        remember_environment(dotenv_values(project / ".env", encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError(".env is not UTF-8 text. Save it as UTF-8.") from None


def compose_invocation(
    words: Sequence[str], record: Path | None = None, bases: Sequence[Path] = ()
) -> Invocation:
    """Compose and validate every job, so that a fault in any of them shows before the first one starts."""
    command = read_command(words, record, bases)
    composer, overrides = command.composer, command.overrides
    config = _compose_command(command)
    is_sweep = command.is_sweep or config.hydra.mode == RunMode.MULTIRUN
    if benchmarks := _benchmarks_of_lone_suite(config, overrides):
        overrides, is_sweep = [f"benchmark={','.join(benchmarks)}", *overrides], True
        config = composer.compose(overrides, is_sweep)
    is_search = not config.hydra.sweeper._target_.endswith(".BasicSweeper")
    if is_search and not is_sweep:
        raise ConfigError("hydra/sweeper chooses how a sweep goes, and this is one run. Add -m.")
    if is_search:
        _check_direction(config)
    cautions = list(command.replay.cautions)
    invocation = Invocation([], None, command.bases, composer, config, overrides, cautions, is_search)
    if is_sweep:
        invocation = _with_sweep_jobs(invocation)
    else:
        invocation = replace(invocation, jobs=[invocation.job_of(composer.resolve(config, overrides))])
    check_deletions(composer, config, [(job.overrides, job.experiment) for job in invocation.jobs])
    return invocation


def _compose_command(command: Command) -> DictConfig:
    try:
        return command.composer.compose(command.overrides, command.is_sweep)
    except ConfigError:
        # An override may list values with no -m, if `hydra.mode` makes it a sweep.
        with suppress(ConfigError):
            if (config := command.composer.compose(command.overrides, True)).hydra.mode == RunMode.MULTIRUN:
                return config
        raise


def _check_direction(config: DictConfig) -> None:
    direction = config.hydra.sweeper.get("direction", "maximize")
    if getattr(direction, "name", direction) != "maximize":
        raise ConfigError(
            "A job returns one number, its primary metric, which is better when higher. Drop "
            "hydra.sweeper.direction. To weigh cost as well, use `evalkit tune` with tune.aim=cheapest."
        )


def _with_sweep_jobs(invocation: Invocation) -> Invocation:
    composer, config = invocation.composer, invocation.config
    sweep = settle_sweep(composer, composer.with_declared(config, invocation.overrides), invocation.bases)
    with composer.explained():
        fixed, factors = part_overrides(composer.hydra.parse(sweep.for_jobs))
        if invocation.is_search:
            settings = [[*fixed, *chosen] for chosen in sample_settings(factors)]
        elif interval := next((factor for factor in factors if factor.size is None), None):
            raise ConfigError(
                f"{interval.key} is swept over an interval, whose values cannot be listed. Search it with "
                "`evalkit tune` or hydra/sweeper=optuna, or list them with range(START,STOP,STEP)."
            )
        elif math.prod(factor.size or 1 for factor in factors) > MOST_JOBS:
            raise ConfigError(
                f"A sweep may have {MOST_JOBS:,} jobs, and this one has more. `evalkit tune` takes any number "
                "of settings."
            )
        else:
            settings = composer.hydra.split_sweep(sweep.for_jobs)
        directory = Path(config.hydra.sweep.dir)
    return replace(
        invocation,
        jobs=list(map(invocation.job_of, composer.resolve_jobs(config, settings))),
        sweep_directory=directory,
        overrides=sweep.for_jobs,
        cautions=[*invocation.cautions, *sweep.cautions],
    )


def compose_jobs(words: Sequence[str], record: Path | None = None, bases: Sequence[Path] = ()) -> Invocation:
    """Like `compose_invocation`, for work that must know all of its jobs at the start."""
    invocation = compose_invocation(words, record, bases)
    if invocation.is_search:
        raise ConfigError(
            "This sweeper picks its jobs as it goes, so they are not known yet. Drop hydra/sweeper, and list "
            "the values."
        )
    return invocation


def experiment_of(config: dict[str, Any], bases: Sequence[Path], overrides: Sequence[str]) -> Experiment:
    """Validate a job's config. The experiment keeps those of the overrides that took effect on it."""
    own = [item for item in overrides if not item.startswith(RECORD_OVERRIDE) and not is_for_hydra(item)]
    kept = tuple(map(redact, {key_of(item): item.lstrip("+") for item in own}.values()))
    return replace(validate_experiment(config, bases, sections_set_by(own)), overrides=kept)


def _benchmarks_of_lone_suite(config: DictConfig, overrides: list[str]) -> list[str]:
    """A suite that is chosen without a benchmark sweeps its own. Empty in any other case."""
    given = set(map(key_of, overrides))
    if "suite" not in given or "benchmark" in given or config.get("benchmark") or not config.get("suite"):
        return []
    return list(config.suite.get("benchmarks") or ["null"])
