"""Report files."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from evalkit.report.blocks import Block, Summary
from evalkit.report.combined import combine
from evalkit.report.combined_layout import board_blocks, combined_blocks, combined_cautions, combined_title
from evalkit.report.grid import grid_data
from evalkit.report.html import html
from evalkit.report.layout import cautions, detail_blocks, provenance_blocks, run_blocks, title
from evalkit.report.retrieval import trec_runs
from evalkit.report.sheet import write_back
from evalkit.report.summary import summarise
from evalkit.report.text import markdown
from evalkit.report.verdicts import headline, leader_line
from evalkit.store.files import safe_name, write_file, write_json
from evalkit.store.run_folder import Run


def _write(directory: Path, summary: Summary, blocks: Iterable[Block], page: str) -> None:
    write_json(directory / "report.json", summary)
    write_file(directory / "report.md", markdown(blocks))
    write_file(directory / "report.html", page)
    if copies := os.environ.get("EVAL_REPORTS_DIR"):
        parts = directory.resolve().parts[1:]
        below_outputs = (
            parts[len(parts) - parts[::-1].index("outputs") :] if "outputs" in parts else parts[-2:]
        )
        target = Path(copies).expanduser().joinpath(*below_outputs)
        if target.resolve() != directory.resolve():
            target.mkdir(parents=True, exist_ok=True)
            for report in directory.glob("report.*"):
                shutil.copyfile(report, target / report.name)


def report_run(run: Run) -> Summary:
    summary = summarise(run)
    for arm, text in trec_runs(run).items():
        write_file(run.path / f"{safe_name(arm)}.trec", text)
    write_back(run)
    provenance = list(provenance_blocks(summary))
    arms = {name: arm["description"] for name, arm in summary["arms"].items()}
    body = [*detail_blocks(summary), *provenance]
    page = html(title(summary), headline(summary), cautions(summary), body, arms=arms, grid=grid_data(run))
    _write(run.path, summary, [*run_blocks(summary), *provenance], page)
    return summary


def report_runs(
    runs: dict[str, Run], problems: dict[str, str], directory: Path, baseline: str | None = None
) -> Summary:
    summary = combine(runs, problems, directory, baseline)
    verdict = [leader_line(board) for board in summary["leaderboards"]]
    links = {name: job["folder"] for name, job in summary["jobs"].items() if job["folder"]}
    page = html(
        combined_title(summary), verdict, combined_cautions(summary), board_blocks(summary), links=links
    )
    _write(directory, summary, combined_blocks(summary), page)
    return summary
