"""The Python API: the same workflows as the command line's.

Its imports are inside the functions, so that `import evalkit` stays quick.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.errors import ConfigError, Stopped

if TYPE_CHECKING:
    import polars as pl

    from evalkit.workflows.from_python import Given
    from evalkit.workflows.result import RunResult

Overrides = Sequence[str] | Mapping[str, Any]
Metrics = Callable[..., Any] | Sequence[Callable[..., Any]] | Mapping[str, Callable[..., Any]]
Location = str | PathLike[str]


@dataclass(frozen=True)
class Result:
    """The folder of a run, a sweep or a tuning, with its report and its scores. A notebook shows its summary."""

    directory: Path
    report: dict[str, Any] = field(repr=False)  # report.json
    scores: "pl.DataFrame" = field(repr=False)  # scores.parquet; that of several jobs has a `job` column too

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


def _shown(result: "RunResult", given: "Given", folder_key: str) -> Result:
    """Print how it ended, and open its folder."""
    again = f"To finish it, make the same call with the override {folder_key}={result.directory}"
    result.show(remedy=again if given.objects else None)
    return load(result.directory)


def run(
    overrides: Overrides = (),
    *,
    system: Any = None,
    cases: Any = None,
    metrics: Metrics = (),
    documents: Location | None = None,
    baseline_system: Any = None,
    model: Any = None,
    judge_model: Any = None,
) -> Result:
    """Run what `evalkit OVERRIDES` would, and print its report. Put "-m" among them for a sweep.

    Objects can stand in for the config; docs/python.md has the details:

    - `system`, `baseline_system`: a function or a method that is called with each question.
    - `cases`: a DataFrame, a list of dicts with `question` and `answer`, or the path of a table.
    - `metrics`: functions such as `def short(reply): ...`. The first is the primary metric.
    - `model`, `judge_model`: a function from a prompt to a reply, or the name of an option.

    Bad input raises `ConfigError`. An incomplete run returns, with `report["complete"]` false.

        result = evalkit.run(system=engine.query, cases=[{"question": "Who?", "answer": "Ada"}])
        result.report["arms"]["rag"]["metrics"]["accuracy"]["value"]
    """
    from evalkit.config.arguments import SWEEP_FLAGS
    from evalkit.workflows.from_python import given_with
    from evalkit.workflows.run import run as run_workflow

    given = given_with(overrides, system, cases, metrics, documents, baseline_system, model, judge_model)
    with given.in_use() as arguments:
        result = run_workflow(arguments)
    is_sweep = any(flag in arguments for flag in SWEEP_FLAGS)
    return _shown(result, given, "hydra.sweep.dir" if is_sweep else "hydra.run.dir")


def tune(
    overrides: Overrides = (),
    *,
    space: Mapping[str, Any] | None = None,
    system: Any = None,
    cases: Any = None,
    metrics: Metrics = (),
    documents: Location | None = None,
    baseline_system: Any = None,
    model: Any = None,
    judge_model: Any = None,
) -> Result:
    """Do what `evalkit tune OVERRIDES` would, and print its report. It takes the objects that `run` does.

    `space` has the values to try, by config key or by the name of one of the `system`'s parameters.

        result = evalkit.tune(system=answer, cases=table, space={"k": [1, 3, 5], "size": range(200, 2000, 200)})
        result.report["tune"]["best"]
    """
    from evalkit.workflows.from_python import given_with, swept
    from evalkit.workflows.tune import tune as tune_workflow

    given = given_with(overrides, system, cases, metrics, documents, baseline_system, model, judge_model)
    with given.in_use() as arguments:
        result = tune_workflow([*arguments, *swept(space or {}, system is not None)])
    return _shown(result, given, "hydra.sweep.dir")


def generate(
    documents: Location,
    out: Location,
    n: int | None = None,
    overrides: Overrides = (),
    *,
    model: Any = None,
    judge_model: Any = None,
) -> dict[str, Any]:
    """Do what `evalkit generate` does, print its report, and return it as in `generation.json`.

    `model` writes the questions and `judge_model` checks them; each can be a function from a prompt to a reply.
    Bad input raises `ConfigError`. A sheet that is short of `n` returns, with `missing` above 0.

        evalkit.generate("documents", "golden.xlsx", 20, ["model=extractive"])["questions"]
    """
    from evalkit.store.files import read_json
    from evalkit.workflows.from_python import given_with
    from evalkit.workflows.generate import generate as generate_workflow
    from evalkit.workflows.generate.report import REPORT

    given = given_with(overrides, model=model, judge_model=judge_model)
    with given.in_use() as arguments:
        result = generate_workflow(Path(documents), Path(out), n, arguments)
    result.show(remedy="To finish it, make the same call again." if given.objects else None)
    if not result.report:
        raise Stopped(result.problem)
    return read_json(result.directory / REPORT)


def load(directory: Location) -> Result:
    """Open the folder of a run, a sweep or a tuning."""
    import polars as pl

    from evalkit.store.files import read_json
    from evalkit.store.run_folder import RunFolder
    from evalkit.store.state import check_format
    from evalkit.store.sweep_folder import job_folders

    path = Path(directory)
    if not (path / "report.json").exists():
        remedy = (
            "Write it: evalkit report"
            if RunFolder(path).scores.exists()
            else "If it is an unfinished run: evalkit resume"
        )
        raise ConfigError(f"{path} has no report.json. {remedy} {path}")
    report = read_json(path / "report.json")
    check_format(report["format"], path / "report.json")
    folders = [RunFolder(folder) for folder in (path, *job_folders(path))]
    tables = {f.path: f.read_scores() for f in folders if f.scores.exists()}
    if path in tables:
        return Result(path, report, tables[path])
    jobs = [table.with_columns(job=pl.lit(folder.name)) for folder, table in tables.items()]
    return Result(path, report, pl.concat(jobs, how="diagonal_relaxed") if jobs else pl.DataFrame())
