"""Writing the reports again, for one run or over several."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.analysis.summarise import summarise
from evalkit.config.compose import folder_name
from evalkit.errors import ConfigError
from evalkit.progress import say
from evalkit.store.gold_pages import merge_gold_pages
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.tune_folder import is_tuning
from evalkit.views.files import write_run_reports, write_sweep_reports
from evalkit.views.printed import printed_run, printed_sweep
from evalkit.workflows.opening import open_run
from evalkit.workflows.result import RunResult
from evalkit.workflows.several_runs import is_own_run, open_runs, runs_under
from evalkit.workflows.tuning_report import report_tuning


def report(directories: Sequence[Path], out: Path | None = None, baseline: str | None = None) -> RunResult:
    """Report on the runs in or under these folders. With a `baseline`, each row is compared only with it."""
    first, *others = directories
    if is_tuning(first) and not (others or out or baseline):
        return report_tuning(first)
    folders = [folder for directory in directories for folder in runs_under(directory)]
    if folders == [first] and not out:
        if baseline:
            raise ConfigError(
                f"{first} is one run, and --baseline needs several. Name more, or a sweep's folder."
            )
        return report_run(open_run(first))
    if is_tuning(first) and not (others or out):
        raise ConfigError(f"{first} is a tuning, whose baseline is its current setting. Drop --baseline.")
    if out and (is_own_run(out) or is_tuning(out)):
        raise ConfigError(f"--out {out} is a run folder, whose own report would be lost. Name another.")
    out = out or (Path("outputs/reports", folder_name("")) if others else first)
    return report_runs(folders, out, {}, baseline)


def report_run(run: Run) -> RunResult:
    """Write one run's reports into its folder."""
    summary = summarise(run)
    write_run_reports(summary, run)
    printed = printed_run(summary, run.path)
    return RunResult(run.path, summary.exit_status, printed.full, brief=printed.brief)


def report_runs(
    folders: list[Path], directory: Path, problems: dict[Path, str], baseline: str | None = None
) -> RunResult:
    """Write one report over several runs into `directory`. If they are the shards of one run, merge them there.

    `problems` says why a folder's job failed or stopped.
    """
    found = open_runs(folders, problems)
    if run := found.as_one_run():
        for name, problem in found.unfinished.items():
            say(f"Job {name}: {problem}")
        merge_gold_pages(folders, directory)
        return report_run(RunFolder(directory).write_copy(run))
    summary = found.summarise(directory, baseline)
    write_sweep_reports(summary, found.runs, directory)
    printed = printed_sweep(summary, directory)
    return RunResult(directory, summary.exit_status, printed.full, brief=printed.brief)
