"""The regression gate: saving a baseline, and holding a run against it."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.analysis.baseline import Baseline, baseline_of, read_baseline, write_baseline
from evalkit.analysis.gate import GateResult, evaluate_gate, evaluate_preference
from evalkit.analysis.last_gate import save_gate
from evalkit.analysis.summarise import summarise
from evalkit.config.overrides import gate_with, key_of, path_value
from evalkit.errors import DONE, GATE_FAILED, INCOMPLETE, ConfigError, Stopped, file_problem
from evalkit.progress import say
from evalkit.store.files import write_file
from evalkit.store.run_folder import Run
from evalkit.views.files import write_run_page
from evalkit.views.gate import gate_blocks, junit
from evalkit.views.markdown import markdown
from evalkit.views.preferences import preference_lines
from evalkit.views.printed import printed_gate
from evalkit.workflows.opening import open_run
from evalkit.workflows.result import RunResult
from evalkit.workflows.run import run as run_workflow

_PAIRWISE_LIMITS = ("tolerance", "failure_tolerance")


def save_baseline(directory: Path, file: Path) -> None:
    """Write a finished run's scores to a file that is small enough to commit."""
    if file.exists():
        read_baseline(file)  # only a baseline may be overwritten
    write_baseline(file, _finished_baseline(directory))


def compare(
    baseline: Path,
    directory: Path,
    overrides: Sequence[str] = (),
    markdown_file: Path | None = None,
    junit_file: Path | None = None,
) -> RunResult:
    """Hold a run against a baseline file or another run's folder, and write the result as Markdown, as JUnit and in its page."""
    if directory.is_file():
        raise ConfigError("The baseline comes first, then the run's folder: evalkit compare BASELINE DIR")
    run = open_run(directory)
    if "judge=pairwise" in (override.lstrip("+") for override in overrides):
        return _compare_replies(baseline, run, overrides, markdown_file, junit_file)
    gate = gate_with(run.state.gate, overrides)
    earlier = _finished_baseline(baseline) if baseline.is_dir() else read_baseline(baseline)
    result = evaluate_gate(earlier, run, gate)
    _write_result(result, run, markdown_file, junit_file)
    page: Path | None = run.path
    try:
        save_gate(run, baseline, earlier, gate, result)
        write_run_page(summarise(run), run)
    except OSError as error:  # with --markdown and --junit, the gate needs no access to the folder
        say(f"The run's page does not show this gate. {file_problem(error)}")
        page = None
    printed = printed_gate(result, baseline.resolve().name, page)
    return RunResult(run.path, DONE if result.passed else GATE_FAILED, printed.full, brief=printed.brief)


def _write_result(result: GateResult, run: Run, markdown_file: Path | None, junit_file: Path | None) -> None:
    write_file(markdown_file or run.path / "gate.md", markdown(gate_blocks(result)))
    write_file(junit_file or run.path / "gate.xml", junit(result))


def _compare_replies(
    baseline: Path, run: Run, overrides: Sequence[str], markdown_file: Path | None, junit_file: Path | None
) -> RunResult:
    """Have a pairwise judge hold the run's replies against the baseline's, as a new run of the two recordings."""
    if not baseline.is_dir():
        raise ConfigError(
            f"judge=pairwise reads the baseline's replies, and {baseline} has none. Name its run folder."
        )
    limits = [override for override in overrides if key_of(override).startswith("gate.")]
    kept = {key: value for key, value in run.state.gate.items() if key in _PAIRWISE_LIMITS}
    gate = gate_with(kept, limits)
    for key in gate.model_fields_set.difference(_PAIRWISE_LIMITS):
        raise ConfigError(
            f"gate.{key} does not apply under judge=pairwise. Check it with a compare of its own."
        )
    for folder in (baseline, run.path):
        _finished_baseline(folder)
    arguments = ["scenario=versus", "~gate", "benchmark.metric=preference", "run.baseline=null"]
    for section, folder in (("baseline_system", baseline), ("system", run.path)):
        arguments += [f"{section}=recorded", f"{section}.path={path_value(folder.resolve())}"]
    judged = run_workflow([*arguments, *(item for item in overrides if item not in limits)], run.path)
    if judged.status == INCOMPLETE:  # the same command goes on, since it reuses the verdicts
        raise Stopped(
            f"{judged.problem}\nRun this command again to go on. Verdicts that are paid for are reused."
        )
    pairs = open_run(judged.directory)
    result = evaluate_preference(pairs, gate)
    result.notes[:0] = preference_lines(summarise(pairs))
    _write_result(result, run, markdown_file, junit_file)
    printed = printed_gate(result, baseline.resolve().name, judged.directory)
    return RunResult(
        judged.directory, DONE if result.passed else GATE_FAILED, printed.full, brief=printed.brief
    )


def _finished_baseline(directory: Path) -> Baseline:
    run = open_run(directory)
    if not summarise(run).complete:
        raise ConfigError(
            f"{directory} is incomplete, so it is no baseline. Finish it: evalkit resume {directory}"
        )
    return baseline_of(run)
