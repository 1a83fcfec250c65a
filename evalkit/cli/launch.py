"""From a command line to validated experiments, and from those to a run or a sweep."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dotenv import load_dotenv
from hydra._internal.callbacks import Callbacks
from hydra.core.utils import run_job
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from evalkit.cli.compose import GROUPS, Composed, Composer
from evalkit.cli.jobs import Ended, advise, carry_out, project_of
from evalkit.cli.overrides import key_of, normalise, sections_set_by
from evalkit.cli.records import record_text
from evalkit.cli.sweeps import launch_sweep
from evalkit.engine.experiment import Experiment
from evalkit.errors import DONE, ConfigError, EvalkitError
from evalkit.store.run_folder import RunFolder

SWEEP_FLAGS = ("-m", "--multirun")


def read_env_file(project: Path = Path()) -> None:
    try:
        load_dotenv(project / ".env", encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(".env is not UTF-8 text. Save it as UTF-8.") from None


@dataclass(frozen=True)
class Request:
    """All that a command line asks for, validated."""

    composer: Composer
    config: DictConfig
    overrides: list[str]
    jobs: list[tuple[Composed, Experiment]]
    bases: list[Path]
    sweep_directory: Path | None


def understand(arguments: Sequence[str], record: Path | None = None, bases: Sequence[Path] = ()) -> Request:
    bases = list(bases) or [Path.cwd()]
    sweep = any(flag in arguments for flag in SWEEP_FLAGS)
    composer = Composer(bases[0])
    overrides = composer.overrides([item for item in arguments if item not in SWEEP_FLAGS], sweep, record)
    config = composer.compose(overrides, sweep)
    given = set(map(key_of, overrides))
    if "suite" in given and "benchmark" not in given and not config.get("benchmark") and config.get("suite"):
        # A suite by itself sweeps its benchmarks.
        overrides, sweep = (
            [f"benchmark={','.join(config.suite.get('benchmarks') or ['null'])}", *overrides],
            True,
        )
        config = composer.compose(overrides, sweep)
    if not sweep and config.hydra.mode == RunMode.MULTIRUN:
        sweep, config = True, composer.compose(overrides, True)
    directory = None
    if sweep:
        declared = [f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()]
        overrides = [*(normalise(item, GROUPS, True) for item in declared), *overrides]
        directory, composed = composer.expand(config, overrides)
    else:
        composed = [composer.resolve(config, overrides)]
    return Request(
        composer,
        config,
        overrides,
        [(job, Experiment(job.config, bases, sections_set_by(job.overrides))) for job in composed],
        bases,
        directory,
    )


def start(arguments: list[str], record: Path | None = None) -> Ended:
    read_env_file()
    bases = [Path.cwd()]
    if record:  # its paths may start from here, from the project that made it, or from beside it
        folder = RunFolder(record.parent)
        bases += [*(project_of(folder) if folder.state.exists() else []), record.parent.resolve()]
    request = understand([item for item in arguments if item != "--cfg"], record, bases)
    if "--cfg" in arguments:
        sys.stdout.write("---\n".join(record_text(experiment.record()) for _, experiment in request.jobs))
        return Ended(Path(), DONE)
    for _, experiment in request.jobs:
        experiment.preflight()
    config = request.config
    if request.sweep_directory:
        return launch_sweep(
            request.composer, config, request.overrides, request.sweep_directory, request.jobs, bases
        )
    ((job, experiment),) = request.jobs
    if "run.baseline" in map(key_of, job.overrides) and experiment.run.baseline:
        raise ConfigError(
            "run.baseline names a row of a sweep. Add -m, choose a run's pairs with scenario.compare, "
            "or hold it against an earlier run with `evalkit compare`."
        )
    config.hydra.run.dir = str(job.directory)
    callbacks = Callbacks(config)
    callbacks.on_run_start(config=config)
    context = HydraContext(request.composer.hydra.config_loader, callbacks)

    def task(_: DictConfig) -> Ended | EvalkitError:
        try:
            return carry_out(experiment, job.directory)
        except EvalkitError as error:  # were it raised, Hydra would print the overrides as if for a crash
            return error

    result = run_job(task, config, "hydra.run.dir", None, context, False)
    callbacks.on_run_end(config=config, job_return=result)
    if isinstance(result.return_value, EvalkitError):
        raise result.return_value
    return advise(result.return_value)
