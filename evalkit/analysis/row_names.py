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
