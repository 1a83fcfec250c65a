"""A report as plain blocks of text, which each format then escapes in its own way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    text: str


@dataclass(frozen=True)
class Lines:
    """Sentences, each on its own line."""

    items: list[str]
    links: Sequence[str | None] = ()  # in the page: where each one leads


@dataclass(frozen=True)
class Table:
    """Rows of text, with a note beneath."""

    header: list[str]
    rows: list[list[str]]
    note: str = ""
    keys: int = 1  # the first columns, which name a row. A table that is too wide repeats them in each part
    links: Sequence[str | None] = ()  # in the page: where each row's name leads


@dataclass(frozen=True)
class Mark:
    """A value and its interval, as places from 0 to 1 along an axis."""

    at: float
    low: float | None = None
    high: float | None = None
    strict: float | None = None  # with failures as wrong, if that differs


Ticks = list[tuple[float, str]]
"""Places along an axis, with their labels."""


@dataclass(frozen=True)
class IntervalTable:
    """A table whose second column is a value with its interval. The page and the charts draw those too."""

    table: Table
    marks: list[Mark | None]
    ticks: Ticks
    subtitles: list[str]  # beneath each row's name
    marks_note: str = ""  # follows the table's note, only where the marks are drawn


@dataclass(frozen=True)
class Point:
    """A numbered point of a plot."""

    number: int
    name: str
    x: float
    y: Mark


@dataclass(frozen=True)
class Plot:
    """Points on two axes. Only the page and the charts draw it."""

    title: str
    points: list[Point]
    line: list[int]  # the numbers of the points that a line joins, at their scores with failures as wrong
    x_title: str
    x_ticks: Ticks
    y_ticks: Ticks
    note: str = ""
    has_legend: bool = False  # otherwise the points' numbers are on the x axis


Block = Heading | Lines | Table | Plot


def hollow_note(marks: Iterable[Mark | None]) -> str:
    """What a chart's hollow points mean, if it has any."""
    has_some = any(mark and mark.strict is not None for mark in marks)
    return "A hollow point is the score with failures as wrong." if has_some else ""


def link_to_cases(**choices: object) -> str:
    """The address of the page's cases, with these choices of `viewer/app/address.js` made."""
    return f"#{urlencode({key: value for key, value in choices.items() if value})}"


def link_to_report(folder: str) -> str:
    """The address of another folder's page."""
    return f"./{quote(folder, errors='surrogateescape')}/report.html"
