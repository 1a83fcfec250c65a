"""The regression gate: saving a baseline, and holding a run against it."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.analysis.baseline import Baseline, baseline_of, read_baseline, write_baseline
from evalkit.analysis.gate import evaluate_gate
from evalkit.analysis.last_gate import save_gate
from evalkit.analysis.summarise import summarise
from evalkit.config.overrides import gate_with
from evalkit.errors import DONE, GATE_FAILED, ConfigError, file_problem
from evalkit.progress import say
from evalkit.store.files import write_file
from evalkit.views.files import write_run_page
from evalkit.views.gate import gate_blocks, junit
from evalkit.views.markdown import markdown
from evalkit.views.printed import printed_gate
from evalkit.workflows.opening import open_run
from evalkit.workflows.result import RunResult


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
    gate = gate_with(run.state.gate, overrides)
    earlier = _finished_baseline(baseline) if baseline.is_dir() else read_baseline(baseline)
    result = evaluate_gate(earlier, run, gate)
    write_file(markdown_file or run.path / "gate.md", markdown(gate_blocks(result)))
    write_file(junit_file or run.path / "gate.xml", junit(result))
    page: Path | None = run.path
    try:
        save_gate(run, baseline, earlier, gate, result)
        write_run_page(summarise(run), run)
    except OSError as error:  # with --markdown and --junit, the gate needs no access to the folder
        say(f"The run's page does not show this gate. {file_problem(error)}")
        page = None
    printed = printed_gate(result, baseline.resolve().name, page)
    return RunResult(run.path, DONE if result.passed else GATE_FAILED, printed.full, brief=printed.brief)


def _finished_baseline(directory: Path) -> Baseline:
    run = open_run(directory)
    if not summarise(run).complete:
        raise ConfigError(
            f"{directory} is incomplete, so it is no baseline. Finish it: evalkit resume {directory}"
        )
    return baseline_of(run)
