"""Running one experiment in one folder, from claiming the folder to writing the reports."""

import shutil
import signal
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from evalkit.config.records import FIRST_SUFFIXES, read_experiment, write_record
from evalkit.config.validation import FINGERPRINTS
from evalkit.engine.conditions import record_fingerprints
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED, signal_handler
from evalkit.engine.stages import execute
from evalkit.engine.sweep import Sweep
from evalkit.errors import INCOMPLETE, ConfigError, DamagedFile, Stopped, file_problem
from evalkit.models.reasoning import USUAL_CAP
from evalkit.settings import Effect, relative_path
from evalkit.store.attempts import AttemptLog, Released
from evalkit.store.files import read_json
from evalkit.store.run_folder import RunFolder
from evalkit.store.state import State
from evalkit.workflows.prepare import require_ready, show_plan
from evalkit.workflows.result import RunResult, command_line

Mode = Literal["run", "resume", "rescore"]


def run_job(
    experiment: Experiment, directory: Path, mode: Mode = "run", sweep: Sweep | None = None
) -> RunResult:
    """Run, resume or rescore the experiment in the folder. Raises `ConfigError` only for bad input."""
    folder = RunFolder(directory)
    is_new = not directory.exists() or not any(directory.iterdir())
    in_tuning = bool(sweep and sweep.is_tuning)
    with folder.exclusive(), signal_handler(signal.default_int_handler):
        try:
            claim_folder(folder, experiment, mode)
            if mode == "run":
                _refuse_stale_replies(folder, experiment)
            if mode != "rescore" and experiment.run.require_ready:
                require_ready(experiment)
            if experiment.run.release_assumed:
                _release(directory)
            run, outlook, is_out_of_money = execute(
                experiment,
                folder,
                (lambda _: None) if in_tuning else show_plan,
                ask=mode != "rescore",
                sweep=sweep,
            )
            # Reports need heavy packages. Loaded now, they reuse the memory that the asking has freed.
            from evalkit.analysis.summarise import summarise
            from evalkit.views.files import write_run_reports
            from evalkit.workflows.job_result import result_of

            fingerprints = {FINGERPRINTS: record_fingerprints(run.state)}
            write_record(folder.experiment, experiment.record() | fingerprints)
            summary = summarise(run)
            if not (in_tuning and run.state.trial == "search"):
                write_run_reports(summary, run)
        except KeyboardInterrupt:
            return RunResult(directory, INCOMPLETE, problem=INTERRUPTED)
        except Stopped as stop:
            return RunResult(directory, INCOMPLETE, problem=str(stop))
        except OSError as error:
            return RunResult(directory, INCOMPLETE, problem=file_problem(error))
        except ConfigError as error:
            if not is_new:
                raise
            if folder.has_replies:
                again = command_line("resume", str(directory))
                raise ConfigError(f"{error}\nTo go on from the saved replies: {again}") from None
            shutil.rmtree(directory, ignore_errors=True)
            raise
    return replace(
        result_of(experiment, directory, run, summary), outlook=outlook, is_out_of_money=is_out_of_money
    )


def release_assumed(directory: Path) -> None:
    """Stop counting against a run's budget what was assumed for attempts whose cost nobody reported."""
    with RunFolder(directory).exclusive():
        _release(directory)


def _release(directory: Path) -> None:
    with closing(AttemptLog(directory)) as attempts:
        if attempts.assumed_usd:
            attempts.append(Released())


def claim_folder(folder: RunFolder, experiment: Experiment, mode: Mode = "run") -> None:
    """Write the experiment's record into a folder that has no replies. Refuse one that has another's.

    Settings that only affect the running may always differ, and in a rescore so may those of the scoring.
    """
    if not folder.has_replies:
        write_record(folder.experiment, experiment.record())
        is_new = mode == "run" or not folder.state.exists()
        overrides = list(experiment.overrides) if is_new else folder.read_state().overrides
        project = relative_path(experiment.project, folder.path.resolve())
        folder.write_state(State(project=project, overrides=overrides))
        return
    saved = read_experiment(folder.experiment, [experiment.project, *folder.projects()])
    effect = Effect.ASKING if mode == "rescore" else Effect.SCORING
    before, now = saved.keys_with_at_least(effect), experiment.keys_with_at_least(effect)
    if changed := [key for key in before | now if not _is_same(key, before.get(key), now.get(key))]:
        differences = "; ".join(f"{key} was {before.get(key)!r}, now {now.get(key)!r}" for key in changed[:3])
        raise ConfigError(
            f"{folder.path} holds a different experiment ({differences}). Use a new folder: "
            "model replies that are already paid for are reused there."
        )


def _is_same(key: str, before: object, now: object) -> bool:
    # An earlier release wrote the default cap into the record, where it is now left unset.
    section, _, name = key.partition(".")
    is_cap = section.endswith("model") and name == "max_tokens"
    # If a further format adds documents, the run is refused for its changed corpus.
    reads_more = key == "benchmark.suffixes" and (before, now) == (FIRST_SUFFIXES, [])
    return before == now or reads_more or (is_cap and (before, now) == (USUAL_CAP, None))


def _refuse_stale_replies(folder: RunFolder, experiment: Experiment) -> None:
    """Running into a finished folder would ask nothing, and a gate would then pass on old answers."""
    if any(arm.system.may_have_changed() for arm in experiment.arms) and _is_finished(folder):
        raise ConfigError(
            f"{folder.path} holds a finished run, and the system may have changed since. Use a new folder."
        )


def _is_finished(folder: RunFolder) -> bool:
    report = folder.path / "report.json"
    try:
        return report.exists() and read_json(report)["complete"]
    except DamagedFile:  # a report that was cut off may have been a finished one's
        return True
