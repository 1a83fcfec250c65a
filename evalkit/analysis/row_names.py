"""Naming the rows of a leaderboard: by job, by arm, or as JOB/ARM."""

from collections.abc import Iterable, Mapping

from evalkit.errors import ConfigError, suggest


def names_row(name: str, jobs: Iterable[str], arm: str) -> bool:
    """True if `name` refers to the row of this arm and these jobs."""
    return any(name in (job, arm, f"{job}/{arm}") for job in jobs)


def check_baseline(name: str, arms_by_job: Mapping[str, Iterable[str]]) -> None:
    """Refuse a baseline that names no row."""
    rows = [(job, arm) for job, arms in arms_by_job.items() for arm in arms]
    if rows and not any(names_row(name, [job], arm) for job, arm in rows):
        choices = [f"{job}/{arm}" for job, arm in rows]
        raise ConfigError(f"The baseline '{name}' is no job, arm or JOB/ARM here. {suggest(name, choices)}")


def own_overrides(overrides: list[str], of_all: Iterable[list[str]]) -> list[str]:
    """Those of one job's overrides that not every job has."""
    common = set(overrides).intersection(*of_all)
    return [item for item in overrides if item not in common]
