"""`evalkit export`: a run or a sweep as a table of cases, LaTeX, a chart or a methods paragraph, or into MLflow."""

import os
from collections.abc import Iterator
from pathlib import Path

from evalkit.analysis.summarise import summarise
from evalkit.config.sweep_records import read_replay
from evalkit.errors import ConfigError
from evalkit.settings import as_list, flatten
from evalkit.store.files import write_file
from evalkit.store.run_folder import RunFolder
from evalkit.text.figures import counted
from evalkit.views.export import cases
from evalkit.views.export.charts import chart_pdf, chart_svg
from evalkit.views.export.mlflow import log_run
from evalkit.views.markdown import escaped
from evalkit.views.overview import run_overview
from evalkit.views.terminal import one_line
from evalkit.workflows.results import RunResults, SweepResults, open_results

_KINDS = f"{', '.join(cases.SUFFIXES)} for the cases; .tex for a table; .svg or .pdf for charts; .md or .txt for the methods"
_SUFFIXES = (*cases.SUFFIXES, ".tex", ".svg", ".pdf", ".md", ".txt")
_OWN_FILES = ("cases.jsonl", "replies.jsonl", "attempts.jsonl", "scores.parquet", "labels.xlsx", "report.md")
_LAST_LATIN = "\u017f"  # pdfLaTeX knows the letters up to here


def export(directory: Path, out: Path | None, to_mlflow: bool) -> Iterator[str]:
    """Do the export, and yield what to tell the user: where it went, and the caveats that the figures carry."""
    if out is None and not to_mlflow:
        raise ConfigError(f"Name a file to write ({_KINDS}), or add --mlflow.")
    if out:
        _check_target(out)
    results = open_results(directory)
    if not results.runs():
        raise ConfigError(f"No run in {directory} has scores yet. Finish it with: evalkit resume {directory}")
    if out and out.exists():
        for run in results.runs().values():
            _refuse_an_input(out, RunFolder(run.path))
    caveats = [text for overview in results.overviews() for text in overview.caveats]
    yield from (f"Caveat: {text}" for text in caveats)
    if out:
        yield from _write(results, out, caveats)
    for name, run in results.runs().items() if to_mlflow else ():
        summary = summarise(run)
        overview = run_overview(summary)
        description = " ".join([overview.headline, *overview.lines, *overview.caveats])
        yield log_run(summary, run, name, escaped(description))


def _check_target(out: Path) -> None:
    if out.suffix.lower() not in _SUFFIXES or out.is_dir():
        raise ConfigError(f"{out}: the file's ending says what to write: {_KINDS}.")
    if out.name.lower() in _OWN_FILES and RunFolder(out.parent).state.exists():
        raise ConfigError(f"{out} is one of the run's own files, and would be lost. Choose another name.")


def _refuse_an_input(out: Path, folder: RunFolder) -> None:
    """Keep the files that a run's record names, and those in its folder of documents."""
    if not folder.experiment.exists():
        return
    bases = [*folder.projects(), Path.cwd()]
    records = read_replay(folder.experiment).records
    folders = {*out.absolute().parents, *out.resolve().parents}
    for key, value in (pair for record in records for pair in flatten(record)):
        named = [os.path.normpath(base / str(item)) for base in bases for item in as_list(value)]
        protected = [out, *folders] if key == "benchmark.documents" else [out]
        if any(_is_same_file(path, name) for path in protected for name in named):
            raise ConfigError(
                f"{out} is an input of the run ({key}), and would be lost. Choose another name."
            )


def _is_same_file(path: Path, name: str) -> bool:
    try:
        return path.samefile(name)
    except (OSError, ValueError):  # most of a record's values are no path at all
        return False


def _write(results: RunResults | SweepResults, out: Path, caveats: list[str]) -> Iterator[str]:
    suffix = out.suffix.lower()
    if suffix in cases.SUFFIXES:
        frame = results.cases()
        yield from cases.write_cases(frame, out)
        yield f"Wrote {counted(len(frame), 'row')} to {out}."
    elif suffix == ".tex":
        tables = "\n".join(results.latex_tables(caveats))
        write_file(out, tables)
        printed = "".join(line for line in tables.splitlines() if not line.startswith("%"))
        engine = (
            " Some of its text is not Latin, which needs XeLaTeX or LuaLaTeX."
            if max(printed) > _LAST_LATIN
            else ""
        )
        yield f"Wrote {out}. It needs \\usepackage{{booktabs}}.{engine}"
    elif suffix in (".svg", ".pdf"):
        svg = chart_svg(results.title(), results.overviews())
        write_file(out, svg if suffix == ".svg" else chart_pdf(svg))
        yield f"Wrote {out}."
    else:
        paragraphs = [*results.methods(), *([f"Caveats: {' '.join(caveats)}"] if caveats else [])]
        write_file(out, "\n\n".join(map(escaped if suffix == ".md" else one_line, paragraphs)) + "\n")
        yield f"Wrote {out}."
