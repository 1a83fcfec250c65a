"""`evalkit generate`: its config, its folder, and the files that it writes."""

import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

from evalkit.calls.pool import run_async
from evalkit.config.arguments import SWEEP_FLAGS
from evalkit.config.invocation import compose_jobs, read_env_file
from evalkit.config.overrides import path_value, section_of, sections_set_by
from evalkit.config.records import write_record
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED, signal_handler
from evalkit.engine.plan import Plan
from evalkit.errors import INCOMPLETE, ConfigError, Stopped
from evalkit.plugins import GIVEN
from evalkit.settings import relative_path
from evalkit.store.files import read_json, write_json
from evalkit.store.run_folder import RunFolder
from evalkit.store.state import State
from evalkit.views.golden_sheet import check_suffix
from evalkit.workflows.job import release_assumed
from evalkit.workflows.opening import reopen_experiment
from evalkit.workflows.result import RunResult
from evalkit.workflows.run import refuse_likely_secrets

_RUN_WITH = "run_with.json"  # the overrides that the printed command repeats
_SECTIONS = {"model", "judge_model", "ingest", "run", "generate", "benchmark", "experiment", "hydra"}
_REPEATED = ("model", "ingest", "benchmark.suffixes")


def _compose(documents: Path, out: Path, n: int | None, overrides: Sequence[str]) -> tuple[Experiment, Path]:
    """The experiment, and the folder for its calls."""
    read_env_file()
    check_suffix(out)
    if not documents.exists():
        raise ConfigError(f"{documents} does not exist. Name a folder of documents, or one file.")
    if any(flag in overrides for flag in SWEEP_FLAGS):
        raise ConfigError("generate writes one sheet, so it cannot sweep. Drop -m.")
    chosen = sections_set_by(overrides)
    own = [
        "benchmark=table",
        f"benchmark.path={path_value(out)}",
        f"benchmark.documents={path_value(documents)}",
        f"generate.checker={'judge_model' if 'judge_model' in chosen else 'model'}",
        "hydra.run.dir='outputs/generate/${run_name:${run.label}}'",
    ]
    job = compose_jobs([*own, *overrides, *([] if n is None else [f"generate.n={n}"])]).jobs[0]
    if unused := sorted(chosen - _SECTIONS):
        raise ConfigError(f"generate does not use {unused[0]}. Give it to the command that runs the sheet.")
    refuse_likely_secrets(job.experiment)
    return job.experiment, job.directory


def plan_generation(documents: Path, out: Path, n: int | None, overrides: Sequence[str]) -> tuple[Plan, str]:
    """What the first try at each question would cost, and a sentence on further tries. It spends nothing."""
    from evalkit.workflows.generate.job import plan

    return run_async(plan(_compose(documents, out, n, overrides)[0]))


def generate(documents: Path, out: Path, n: int | None = None, overrides: Sequence[str] = ()) -> RunResult:
    """Write questions about the documents into the sheet at `out`, keeping what the user has done to it."""
    experiment, directory = _compose(documents, out, n, overrides)
    folder, is_new = RunFolder(directory), not directory.exists()
    if folder.state.exists() and not is_generation(directory):
        raise ConfigError(f"{directory} holds a run. Use a new folder.")
    repeated = [
        item for item in overrides if f"{section_of(item)}.".startswith(tuple(f"{key}." for key in _REPEATED))
    ]
    if any(GIVEN in item for item in repeated):  # no command can name a model that was given from Python
        repeated = [item for item in repeated if not section_of(item).startswith("model")]
    try:
        with folder.exclusive():
            folder.write_state(State(project=relative_path(experiment.project, directory.resolve())))
            write_json(directory / _RUN_WITH, repeated)
        return _run(experiment, folder)
    except ConfigError:
        if is_new and not any(path.stat().st_size for path in directory.glob("*.jsonl")):
            shutil.rmtree(directory, ignore_errors=True)
        raise


def is_generation(directory: Path) -> bool:
    return (directory / _RUN_WITH).exists()


def resume_generation(directory: Path, overrides: Sequence[str]) -> RunResult:
    """Go on in the same folder, so that its budget counts what it has spent."""
    folder = RunFolder(directory)
    return _run(reopen_experiment(folder, overrides), folder)


def _run(experiment: Experiment, folder: RunFolder) -> RunResult:
    # It needs heavy packages, which a config error should not wait for.
    from evalkit.workflows.generate.job import run

    if experiment.run.release_assumed:
        release_assumed(folder.path)
    with folder.exclusive(), signal_handler(signal.default_int_handler):
        write_record(folder.experiment, experiment.record())
        try:
            return run_async(run(experiment, folder.path, read_json(folder.path / _RUN_WITH)))
        except (KeyboardInterrupt, Stopped) as stop:
            return RunResult(folder.path, INCOMPLETE, problem=str(stop) or INTERRUPTED)
