"""Report files."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from evalkit.report.blocks import Block, Summary
from evalkit.report.layout import run_blocks
from evalkit.report.summary import summarise
from evalkit.report.text import markdown
from evalkit.store.files import write_file, write_json
from evalkit.store.run_folder import Run


def write_report(directory: Path, summary: Summary, blocks: Iterable[Block]) -> None:
    write_json(directory / "report.json", summary)
    write_file(directory / "report.md", markdown(blocks))
    if copies := os.environ.get("EVAL_REPORTS_DIR"):
        target = Path(copies).expanduser().joinpath(*directory.resolve().parts[1:][-2:])
        if target.resolve() != directory.resolve():
            target.mkdir(parents=True, exist_ok=True)
            for report in directory.glob("report.*"):
                shutil.copyfile(report, target / report.name)


def report_run(run: Run) -> Summary:
    summary = summarise(run)
    write_report(run.path, summary, run_blocks(summary))
    return summary
