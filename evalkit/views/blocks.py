"""A report as plain blocks of text, which each format then escapes in its own way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a plan is made of blocks too, and should not wait for the statistics to load
    from evalkit.analysis.tradeoffs import Candidate


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    text: str


@dataclass(frozen=True)
class Lines:
    """Sentences, each on its own line."""

    items: list[str]


@dataclass(frozen=True)
class Table:
    """Rows of text, with a note beneath."""

    header: list[str]
    rows: list[list[str]]
    note: str = ""


@dataclass(frozen=True)
class Chart:
    """The arms' intervals and costs. Only the page draws it."""

    metric: str
    candidates: Mapping[str, "Candidate"]
    front: list[str]  # the Pareto front
    share: bool


Block = Heading | Lines | Table | Chart
