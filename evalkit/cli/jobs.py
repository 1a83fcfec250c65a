"""One job: an experiment, carried out in its folder."""

import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from omegaconf import OmegaConf

from evalkit.cli.records import plain_config, read_record, write_record
from evalkit.engine.conditions import record_fingerprints
from evalkit.engine.experiment import FINGERPRINTS, Experiment, measured_keys
from evalkit.engine.interrupts import INTERRUPTED, handling
from evalkit.engine.plan import Plan
from evalkit.engine.stages import Sweep, execute
from evalkit.errors import INCOMPLETE, ConfigError, Stopped
from evalkit.models.reasoning import USUAL_CAP
from evalkit.progress import say
from evalkit.report.blocks import Summary
from evalkit.report.plan import plan_blocks
from evalkit.report.text import terminal
from evalkit.settings import relative_path
from evalkit.store.files import read_json
from evalkit.store.run_folder import RunFolder, State


@dataclass(frozen=True)
class Ended:
    directory: Path
    status: int
    problem: str | None = None
    resumable: bool = True

    @property
    def interrupted(self) -> bool:
        return self.problem == INTERRUPTED


def resume_command(directory: Path) -> str:
    words = ["evalkit", "resume", str(directory)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def project_of(folder: RunFolder) -> list[Path]:
    """The project that a run was started in, unless the run folder has been moved away from it."""
    project = (folder.path / folder.read_state().project).resolve()
    return [project] if project.is_dir() else []


def saved_experiment(folder: RunFolder, bases: Sequence[Path]) -> Experiment:
    return Experiment(plain_config(OmegaConf.create(read_record(folder.experiment))), bases)


def _is_same(key: str, before: object, now: object) -> bool:
    # An earlier release wrote the default cap into the record, where it is now left unset.
    return before == now or (key.endswith("model.max_tokens") and (before, now) == (USUAL_CAP, None))


def claim(folder: RunFolder, experiment: Experiment, may_change: tuple[str, ...] = ()) -> None:
    """Refuse a folder that holds another experiment's replies; give an empty one its record."""
    if not folder.has_replies:
        write_record(folder.experiment, experiment.record())
        folder.write_state(State(project=relative_path(experiment.base, folder.path.resolve())))
        return
    saved = saved_experiment(folder, [experiment.base, *project_of(folder)])
    before, now = measured_keys(saved.record()), measured_keys(experiment.record())
    changed = [
        key
        for key in {**before, **now}
        if not _is_same(key, before.get(key), now.get(key)) and not key.startswith(may_change)
    ]
    if changed:
        differences = "; ".join(f"{key} was {before.get(key)!r}, now {now.get(key)!r}" for key in changed[:3])
        raise ConfigError(
            f"{folder.path} holds a different experiment ({differences}). Use a new folder: "
            "model replies that are already paid for are reused there."
        )


def _commonest_failure(summary: Summary) -> str | None:
    failures = (reason for arm in summary["arms"].values() for reason in arm["failures"])
    return None if summary["complete"] else next(failures, None)


def _refuse_stale_replies(folder: RunFolder, experiment: Experiment) -> None:
    """Running into a finished folder would ask nothing, and a gate would then pass on old answers."""
    report = folder.path / "report.json"
    if (
        any(arm.system.may_have_changed() for arm in experiment.arms)
        and report.exists()
        and read_json(report)["complete"]
    ):
        raise ConfigError(
            f"{folder.path} holds a finished run, and the system may have changed since. Use a new folder."
        )


def carry_out(
    experiment: Experiment,
    directory: Path,
    *,
    sweep: Sweep | None = None,
    may_change: tuple[str, ...] = (),
    ask: bool = True,
    resuming: bool = False,
) -> Ended:
    # Reports need heavy packages, which a config error should not wait for.
    from evalkit.report.layout import run_blocks
    from evalkit.report.summary import exit_status
    from evalkit.report.write import report_run

    folder = RunFolder(directory)
    is_new = not directory.exists() or not any(directory.iterdir())

    def show_plan(plan: Plan) -> None:
        say(terminal(plan_blocks(plan, "Plan")) + "\n")

    with folder.exclusive(), handling(signal.default_int_handler):
        try:
            claim(folder, experiment, may_change)
            if not resuming:
                _refuse_stale_replies(folder, experiment)
            run = execute(experiment, folder, show_plan, ask=ask, sweep=sweep)
            write_record(
                folder.experiment, experiment.record() | {FINGERPRINTS: record_fingerprints(run.state)}
            )
            summary = report_run(run)
        except KeyboardInterrupt:
            return Ended(directory, INCOMPLETE, INTERRUPTED)
        except Stopped as stop:
            return Ended(directory, INCOMPLETE, str(stop))
        except OSError as error:
            return Ended(directory, INCOMPLETE, f"{error}. If the disk is full, free some space.")
        except ConfigError:
            if is_new and not folder.has_replies:
                shutil.rmtree(directory, ignore_errors=True)
            raise
    if not (sweep and sweep.reports):
        print(f"{terminal(run_blocks(summary))}\n\nRun folder: {directory}", flush=True)
    left = any(arm["pending"] or arm["retryable"] for arm in summary["arms"].values())
    return Ended(
        directory, exit_status(summary), run.state.stopped or _commonest_failure(summary), resumable=left
    )


def advise(ended: Ended) -> Ended:
    if ended.status == INCOMPLETE and not ended.resumable:
        say(
            f"{ended.problem}\nAn arm answered nothing, and a resume would not help. Fix that, and run it afresh."
        )
    elif ended.status == INCOMPLETE:
        say(
            f"{ended.problem or 'The run is incomplete.'}\nTo finish it with the same config: {resume_command(ended.directory)}"
        )
    return ended
