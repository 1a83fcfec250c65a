"""From the arguments of one command to its validated jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dotenv import dotenv_values, load_dotenv
from hydra.types import RunMode
from omegaconf import DictConfig

from evalkit.config.compose import GROUPS, RECORD_OVERRIDE, Composer
from evalkit.config.overrides import key_of, normalise, sections_set_by
from evalkit.config.validation import validate_experiment
from evalkit.engine.experiment import Experiment
from evalkit.errors import ConfigError
from evalkit.secrets import redact, remember_environment

SWEEP_FLAGS = ("-m", "--multirun")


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
    # The rest is for `launchers`.
    composer: Composer
    config: DictConfig
    overrides: list[str]


def read_env_file(project: Path = Path()) -> None:
    """Add the variables in the project's `.env` to the environment. Those that are set already win.

    The secrets in the environment are masked in all output from then on.
    """
    try:
        load_dotenv(project / ".env", encoding="utf-8-sig")
        remember_environment(dotenv_values(project / ".env", encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError(".env is not UTF-8 text. Save it as UTF-8.") from None


def compose_jobs(
    arguments: Sequence[str], record: Path | None = None, bases: Sequence[Path] = ()
) -> Invocation:
    """Compose and validate every job, so that a fault in any of them shows before the first one starts.

    `arguments` are overrides, with `-m` among them for a sweep. With a `record`, they apply on top of it.
    """
    bases = list(bases) or [Path.cwd()]
    is_sweep = any(flag in arguments for flag in SWEEP_FLAGS)
    composer = Composer(bases[0])
    overrides = composer.overrides([item for item in arguments if item not in SWEEP_FLAGS], is_sweep, record)
    config = composer.compose(overrides, is_sweep)
    if benchmarks := _benchmarks_of_lone_suite(config, overrides):
        overrides, is_sweep = [f"benchmark={','.join(benchmarks)}", *overrides], True
        config = composer.compose(overrides, is_sweep)
    if not is_sweep and config.hydra.mode == RunMode.MULTIRUN:
        is_sweep, config = True, composer.compose(overrides, True)
    if is_sweep:
        declared = [f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()]
        overrides = [*(normalise(item, GROUPS, True) for item in declared), *overrides]
        directory, composed = composer.expand(config, overrides)
    else:
        directory, composed = None, [composer.resolve(config, overrides)]
    jobs = [
        JobSpec(experiment_of(job.config, bases, job.overrides), job.overrides, job.directory)
        for job in composed
    ]
    return Invocation(jobs, directory, bases, composer, config, overrides)


def experiment_of(config: dict[str, Any], bases: Sequence[Path], overrides: Sequence[str]) -> Experiment:
    """Validate a job's config. The experiment keeps those of the overrides that took effect on it."""
    latest = {key_of(override): override.lstrip("+") for override in overrides if override != RECORD_OVERRIDE}
    kept = tuple(redact(item) for key, item in latest.items() if not key.startswith(("hydra.", "hydra/")))
    return replace(validate_experiment(config, bases, sections_set_by(overrides)), overrides=kept)


def _benchmarks_of_lone_suite(config: DictConfig, overrides: list[str]) -> list[str]:
    """A suite that is chosen without a benchmark sweeps its own. Empty in any other case."""
    given = set(map(key_of, overrides))
    if "suite" not in given or "benchmark" in given or config.get("benchmark") or not config.get("suite"):
        return []
    return list(config.suite.get("benchmarks") or ["null"])
