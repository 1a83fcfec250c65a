"""One job of a sweep, as a launcher runs it."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalkit.config.invocation import read_env_file
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED
from evalkit.engine.sweep import Sweep
from evalkit.errors import BAD_INPUT, INCOMPLETE, EvalkitError
from evalkit.progress import say
from evalkit.secrets import redact
from evalkit.workflows.job import Mode, run_job
from evalkit.workflows.result import RunResult


@dataclass
class SweepTask:
    """Runs one job of a sweep. It returns the job's error instead of raising it, so that the sweep goes on."""

    sweep: Sweep
    mode: Mode = "run"
    ended: dict[Path, RunResult] = field(default_factory=dict)  # the jobs that an earlier round saw out
    interrupted: bool = False  # after Ctrl-C, the remaining jobs are not started

    def __call__(self, experiment: Experiment, directory: Path) -> RunResult:
        if directory in self.ended:
            return self.ended[directory]
        if self.interrupted:
            return RunResult(directory, INCOMPLETE, problem=INTERRUPTED)
        self._exit_if_orphaned()
        if self.sweep.is_first_round and not self.sweep.is_tuning:
            say(f"\nJob {directory.name}")
        elif not self.sweep.is_first_round:
            say(f"\nJob {directory.name}, up to {self.sweep.share:.0%} of its cases")
            experiment = experiment.going_on()
        try:
            read_env_file(experiment.project)  # a worker's process has yet to learn its secrets
            result = run_job(experiment, directory, self.mode, self.sweep)
        except EvalkitError as error:
            result = RunResult(directory, error.status, problem=redact(str(error)))
        except Exception as error:  # a fault in a user's own class
            result = RunResult(directory, BAD_INPUT, problem=redact(f"{type(error).__name__}: {error}"))
        finally:
            self._exit_if_orphaned()
        self.interrupted = result.problem == INTERRUPTED
        return replace(result, report="", brief="")

    def _exit_if_orphaned(self) -> None:
        """End a worker whose command has died. It would otherwise take the next job from its queue."""
        if self.sweep.is_orphaned:
            os._exit(INCOMPLETE)
