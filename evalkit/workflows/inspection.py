"""Looking at what a command would compose, without running it."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.config import inspection
from evalkit.config.command import read_command
from evalkit.config.invocation import compose_jobs
from evalkit.workflows.run import record_and_bases


def config_text(
    arguments: Sequence[str], record: Path | None, part: str, package: str | None, resolve: bool
) -> str:
    """One `part` of the config as Hydra composes it or, for `record`, each job's validated experiment."""
    if part == "record":
        return inspection.records_text(compose_jobs(arguments, *record_and_bases(record)), package)
    return inspection.config_text(read_command(arguments, *record_and_bases(record)), part, package, resolve)


def info_text(arguments: Sequence[str], record: Path | None, topic: str) -> str:
    """What Hydra says of its plugins, its search path, or the defaults list."""
    return inspection.info_text(read_command(arguments, *record_and_bases(record)), topic)


def hydra_help_text(arguments: Sequence[str]) -> str:
    """Hydra's help on its own flags and config groups."""
    return inspection.hydra_help_text(read_command(arguments))
