"""The commands that work on finished runs."""

from pathlib import Path

import click

from evalkit.cli.program import (
    evalkit,
    full_flag,
    path_argument,
)
from evalkit.errors import DONE
from evalkit.progress import printable, say


@evalkit.command()
@path_argument("directories", "DIR...", nargs=-1, required=True)
@click.option("--out", type=Path, metavar="DIR", help="Where to write a report over several runs.")
@click.option("--baseline", metavar="JOB/ARM", help="Compare each row with this one alone, not in all pairs.")
@full_flag
def report(directories: tuple[Path, ...], out: Path | None, baseline: str | None, full: bool) -> int:
    """Write the report of a run, or one over several.

    Each DIR is a run, a sweep, or a folder with runs under it. The shards of a run are merged.

    \b
      evalkit report outputs/first outputs/second --out outputs/both
    """
    from evalkit.workflows import report as workflow

    result = workflow.report(directories, out, baseline)
    print(result.text(full))
    return result.status


@evalkit.command()
@path_argument("directory", "DIR")
@full_flag
def history(directory: Path, full: bool) -> int:
    """Show the runs under a folder, in time order.

    Each is tested against the one before and against the first. It writes history.html and history.json in DIR.

    \b
      evalkit history outputs
    """
    from evalkit.workflows import history as workflow

    result = workflow.history(directory)
    print(result.text(full))
    return result.status


@evalkit.command()
@path_argument("directory", "DIR")
@path_argument("out", "[OUT]", required=False)
@click.option(
    "--mlflow", is_flag=True, help="Log it to MLflow, at MLFLOW_TRACKING_URI or else in ./mlflow.db."
)
def export(directory: Path, out: Path | None, mlflow: bool) -> int:
    """Write a run or a sweep for another tool, or a paper.

    \b
    OUT's ending says what to write:
      .csv .xlsx .parquet .jsonl  a row for each case and arm
      .tex                        the results, as a booktabs table
      .svg .pdf                   the charts
      .md .txt                    a methods paragraph

    \b
      evalkit export outputs/first cases.xlsx
    """
    from evalkit.workflows import export as workflow

    for line in workflow.export(directory, out, mlflow):
        print(printable(line))
    return DONE


@evalkit.command()
@path_argument("directory", "DIR")
@path_argument("file", "FILE.json")
def baseline(directory: Path, file: Path) -> int:
    """Save a run's scores as a baseline, to commit.

    The file has a score for each case and arm, and no replies.

    \b
      evalkit baseline outputs/first baseline.json
    """
    from evalkit.workflows.gate import save_baseline

    save_baseline(directory, file)
    print(f"Wrote {file}. Commit it, and gate with: evalkit compare {file} DIR")
    return DONE


@evalkit.command()
@path_argument("baseline", "BASELINE")
@path_argument("directory", "DIR")
@click.argument("overrides", nargs=-1, metavar="[gate.KEY=VALUE]...")
@click.option(
    "--markdown", type=Path, metavar="FILE", help="Where to write the result. Default: DIR/gate.md."
)
@click.option("--junit", type=Path, metavar="FILE", help="The same, as JUnit XML. Default: DIR/gate.xml.")
@full_flag
def compare(
    baseline: Path,
    directory: Path,
    overrides: tuple[str, ...],
    markdown: Path | None,
    junit: Path | None,
    full: bool,
) -> int:
    """Gate a run against a baseline.

    BASELINE is a file from `evalkit baseline`, or a run's folder. The exit status is 1 if the gate fails.
    The run's report.html then shows the gate, and each case beside the baseline's.
    With judge=pairwise and two folders, a judge compares their replies instead, and no gold is needed.

    \b
      evalkit compare baseline.json outputs/second gate.tolerance=0.03
      evalkit compare outputs/first outputs/second judge=pairwise judge_model=openai/gpt-6.1-sol
    """
    from evalkit.workflows import gate

    result = gate.compare(baseline, directory, overrides, markdown, junit)
    print(result.text(full))
    return result.status


@evalkit.command()
@path_argument("directory", "DIR")
@path_argument("sheet", "[FILLED_SHEET]", required=False)
@click.option(
    "--n", "per_arm", default=100, metavar="N", show_default=True, help="Replies to export for each arm."
)
@full_flag
def label(directory: Path, sheet: Path | None, per_arm: int, full: bool) -> int:
    """Check a run's judge against your own labels.

    Without a sheet, it writes one with a random sample of replies. With the sheet filled in, it adds the
    labels to the run, and reports how far the judge agrees.

    \b
      evalkit label outputs/first
      evalkit label outputs/first outputs/first/labels.xlsx
    """
    from evalkit.workflows import label as workflow
    from evalkit.workflows.opening import open_run
    from evalkit.workflows.report import report_run

    run = open_run(directory)
    if sheet is None:
        print(workflow.export_sheet(run, max(1, per_arm)))
        return DONE
    say(workflow.import_sheet(run, sheet))
    result = report_run(run)
    print(result.text(full))
    return result.status


@evalkit.command("import")
@path_argument("file", "FILE")
@path_argument("directory", "DIR")
@full_flag
def import_(file: Path, directory: Path, full: bool) -> int:
    """Turn a raw.jsonl of surfsense_evals into a run folder.

    Its arms and grades are kept. The run can be reported and compared, but not resumed or rescored.

    \b
      evalkit import raw.jsonl outputs/imported
    """
    from evalkit.workflows.import_run import import_run
    from evalkit.workflows.report import report_run

    result = report_run(import_run(file, directory))
    print(result.text(full))
    return result.status
