"""What a job that has been scored tells its user, and its sweeper."""

from pathlib import Path

from evalkit.analysis.limits import rules_of_run
from evalkit.analysis.summary import Summary
from evalkit.calls.rejections import doubtful_failures
from evalkit.config.overrides import key_of
from evalkit.engine.experiment import Experiment
from evalkit.progress import printable
from evalkit.store.run_folder import Run
from evalkit.views.gate import limits_verdict
from evalkit.views.printed import printed_run
from evalkit.workflows.result import RunResult

_NEED_A_BASELINE = ("gate.tolerance", "gate.failure_tolerance", "gate.coverage_tolerance")


def result_of(experiment: Experiment, directory: Path, run: Run, summary: Summary) -> RunResult:
    """The job's report and exit status, and why it is incomplete if it is."""
    arms, printed = summary.arms.values(), printed_run(summary, directory)
    failures = [] if summary.complete else [reason for arm in arms for reason in arm.failures]
    return RunResult(
        directory,
        summary.exit_status,
        report=printed.full,
        brief=printed.brief,
        problem=run.state.stopped or next(iter(failures), None),
        resumable=any(arm.pending or arm.retryable for arm in arms) or bool(doubtful_failures(run.entries)),
        objective=_objective(experiment, summary),
        closing=_gate_line(experiment, run, summary) if summary.complete else "",
    )


def _objective(experiment: Experiment, summary: Summary) -> float | None:
    """The primary metric of the arm under test, with failures as wrong. None while it has cases to ask."""
    arm = summary.arms.get(experiment.scenario.arm_under_test)
    figure = arm.metrics.get(summary.primary_metric) if arm and not arm.pending else None
    return figure.cautious_value if figure and figure.value is not None else None


def _gate_line(experiment: Experiment, run: Run, summary: Summary) -> str:
    # In a file, such a key is there for a later `compare`. Typed, it was meant for this run.
    typed = [key for key in map(key_of, experiment.overrides) if key in _NEED_A_BASELINE]
    return printable(limits_verdict(rules_of_run(run, summary), typed))
