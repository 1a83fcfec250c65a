"""What `evalkit.run` and `evalkit.load` return."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from evalkit.cli.sweeps import job_folders
from evalkit.errors import ConfigError
from evalkit.store.files import read_json
from evalkit.store.run_folder import RunFolder, check_format


@dataclass(frozen=True)
class Result:
    directory: Path
    report: dict[str, Any]  # report.json
    scores: pl.DataFrame  # scores.parquet; a sweep's has a `job` column too


def load(directory: str | PathLike[str]) -> Result:
    path = Path(directory)
    if not (path / "report.json").exists():
        raise ConfigError(f"{path} has no report.json. If it is an unfinished run: evalkit resume {path}")
    report = read_json(path / "report.json")
    check_format(report["format"], path / "report.json")
    folders = [RunFolder(folder) for folder in (path, *job_folders(path))]
    tables = {f.path: pl.read_parquet(f.scores.read_bytes()) for f in folders if f.scores.exists()}
    if path in tables:
        return Result(path, report, tables[path])
    jobs = [table.with_columns(job=pl.lit(folder.name)) for folder, table in tables.items()]
    return Result(path, report, pl.concat(jobs, how="diagonal_relaxed") if jobs else pl.DataFrame())
