"""A report as plain blocks of text, which each format then escapes in its own way."""

from dataclasses import dataclass
from typing import Any

Summary = dict[str, Any]  # report.json
Comparison = dict[str, Any]
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Lines:
    items: list[str]


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    note: str = ""


@dataclass(frozen=True)
class Chart:
    """Intervals and costs, for formats that can draw."""

    metric: str
    options: dict[str, dict[str, Any]]
    front: list[str]
    share: bool


Block = Heading | Lines | Table | Chart


def score(value: float | None, share: bool = True) -> str:
    return "–" if value is None else f"{value:.1%}" if share else f"{value:,.2f}"


def with_interval(figure: dict[str, Any], share: bool = True) -> str:
    if figure["value"] is None:
        return "–"
    return f"{score(figure['value'], share)} [{score(figure['low'], share)}, {score(figure['high'], share)}]"


def points(value: float | None, share: bool = True) -> str:
    return "–" if value is None else f"{100 * value:+.1f}" if share else f"{value:+.2f}"


def money(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return (
        f"${value:,.2f}"
        if value == 0 or value >= 1
        else f"${value:.4f}"
        if value >= 0.001
        else f"${value:.6f}"
    )


def count(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def setting(value: float | str | None) -> str:
    """A model's setting as it was sent."""
    return "default" if value is None else value if isinstance(value, str) else f"{value:,g}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.{0 if seconds >= 0.01 else 1}f} ms"


def p_value(value: float | None) -> str:
    return "–" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
