"""Writing the report files. A view that every run should write is called from here."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from evalkit.analysis.summary import Summary
from evalkit.analysis.sweep_summary import SweepSummary
from evalkit.analysis.tune_summary import TuneSummary
from evalkit.store.files import write_file, write_json
from evalkit.store.run_folder import Run
from evalkit.views.markdown import markdown
from evalkit.views.run_report import provenance_blocks, run_blocks
from evalkit.views.sheets import write_results_sheet
from evalkit.views.sweep_report import sweep_blocks
from evalkit.views.trec import write_trec_runs
from evalkit.views.tuning import tune_blocks
from evalkit.views.viewer.document import write_page
from evalkit.views.viewer.packing import folder_beside
from evalkit.views.viewer.pages import run_page, sweep_page, tune_page


def write_run_reports(summary: Summary, run: Run) -> None:
    """Write every view of a run into its folder."""
    write_trec_runs(run)
    write_results_sheet(run)
    write_json(run.path / "report.json", summary)
    write_file(run.path / "report.md", markdown([*run_blocks(summary), *provenance_blocks(summary)]))
    write_run_page(summary, run)


def write_run_page(summary: Summary, run: Run) -> None:
    write_page(run.path / "report.html", run_page(summary, run))
    _copy_reports(run.path)


def write_sweep_reports(summary: SweepSummary, runs: Mapping[str, Run], directory: Path) -> None:
    """Write every view of several runs into a folder."""
    write_json(directory / "report.json", summary)
    write_file(directory / "report.md", markdown(sweep_blocks(summary)))
    write_page(directory / "report.html", sweep_page(summary, runs))
    _copy_reports(directory)


def write_tune_reports(summary: TuneSummary, held_out: Mapping[str, Run], arm: str, directory: Path) -> None:
    """Write every view of a tuning into its folder."""
    write_json(directory / "report.json", summary)
    write_file(directory / "report.md", markdown(tune_blocks(summary)))
    write_page(directory / "report.html", tune_page(summary, held_out, arm))
    _copy_reports(directory)


def _copy_reports(directory: Path) -> None:
    """If `EVAL_REPORTS_DIR` is set, copy `report.*` there, under the folder's path below `outputs/`."""
    copies = os.environ.get("EVAL_REPORTS_DIR")
    if not copies:
        return
    parts = directory.resolve().parts[1:]
    after_outputs = [position + 1 for position, part in enumerate(parts) if part == "outputs"]
    target = (
        Path(copies).expanduser().joinpath(*(parts[after_outputs[-1] :] if after_outputs else parts[-2:]))
    )
    if target.resolve() != directory.resolve():
        target.mkdir(parents=True, exist_ok=True)
        for report in directory.glob("report.*"):
            shutil.copyfile(report, target / report.name)
        cases = folder_beside(directory / "report.html")
        if cases.is_dir():
            shutil.copytree(cases, target / cases.name, dirs_exist_ok=True)
