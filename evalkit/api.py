"""The Python API: the same workflows as the command line's.

Its imports are inside the functions, so that `import evalkit` stays quick.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.errors import ConfigError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Result:
    """The folder of a run or a sweep, with its report and its scores. A notebook shows its summary."""

    directory: Path
    report: dict[str, Any] = field(repr=False)  # report.json
    scores: "pl.DataFrame" = field(repr=False)  # scores.parquet; a sweep's has a `job` column too

    @cached_property
    def cases(self) -> "pl.DataFrame":
        """What `evalkit export` writes: a row for each case and arm, with its question, reply, passages and reasons."""
        from evalkit.workflows.results import open_results

        return open_results(self.directory).cases()

    def _repr_html_(self) -> str:
        from evalkit.views.static import overview_html
        from evalkit.workflows.results import open_results

        results = open_results(self.directory)
        return str(overview_html(results.title(), results.overviews()))


def run(overrides: Sequence[str]) -> Result:
    """Run what `evalkit OVERRIDES` would, and print its report. Put "-m" among them for a sweep.

    Bad input raises `ConfigError`. An incomplete run returns, with `report["complete"]` false.

        result = evalkit.run(["+benchmark=demo", "scenario=single"])
        result.report["arms"]["rag"]["metrics"]["accuracy"]["value"]
    """
    from evalkit.workflows.run import run as run_workflow

    result = run_workflow(list(overrides))
    result.show()
    return load(result.directory)


def generate(
    documents: str | PathLike[str],
    out: str | PathLike[str],
    n: int | None = None,
    overrides: Sequence[str] = (),
) -> dict[str, Any]:
    """Do what `evalkit generate` does, print its report, and return it as in `generation.json`.

    Bad input raises `ConfigError`. A sheet that is short of `n` returns, with `missing` above 0.

        evalkit.generate("documents", "golden.xlsx", 20, ["model=extractive"])["questions"]
    """
    from evalkit.errors import Stopped
    from evalkit.store.files import read_json
    from evalkit.workflows.generate import generate as generate_workflow
    from evalkit.workflows.generate.report import REPORT

    result = generate_workflow(Path(documents), Path(out), n, list(overrides))
    result.show()
    if not result.report:
        raise Stopped(result.problem)
    return read_json(result.directory / REPORT)


def load(directory: str | PathLike[str]) -> Result:
    """Open the folder of a run or a sweep."""
    import polars as pl

    from evalkit.store.files import read_json
    from evalkit.store.run_folder import RunFolder
    from evalkit.store.state import check_format
    from evalkit.store.sweep_folder import job_folders

    path = Path(directory)
    if not (path / "report.json").exists():
        raise ConfigError(f"{path} has no report.json. If it is an unfinished run: evalkit resume {path}")
    report = read_json(path / "report.json")
    check_format(report["format"], path / "report.json")
    folders = [RunFolder(folder) for folder in (path, *job_folders(path))]
    tables = {f.path: f.read_scores() for f in folders if f.scores.exists()}
    if path in tables:
        return Result(path, report, tables[path])
    jobs = [table.with_columns(job=pl.lit(folder.name)) for folder, table in tables.items()]
    return Result(path, report, pl.concat(jobs, how="diagonal_relaxed") if jobs else pl.DataFrame())
