"""Is this RAG system better than that alternative, by how much, and at what price?"""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from evalkit.errors import ConfigError

if TYPE_CHECKING:
    from evalkit.cli.results import Result

__all__ = ["ConfigError", "load", "run"]


def run(overrides: Sequence[str]) -> "Result":
    """Run what `evalkit OVERRIDES` would; put "-m" among them for a sweep."""
    from evalkit.cli import launch, results

    return results.load(launch.start(list(overrides)).directory)


def load(directory: str | PathLike[str]) -> "Result":
    """Open the folder of a run or a sweep."""
    from evalkit.cli import results

    return results.load(directory)
