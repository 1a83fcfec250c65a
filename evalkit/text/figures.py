"""Numbers as reports and messages show them."""

import re

UNKNOWN = "unknown"


def score(value: float | None, share: bool = True) -> str:
    """A metric's value: a percentage if the metric is a `share`."""
    if value is None:
        return "–"
    # The scorer of an earlier release's run may have called any number a share.
    return f"{value:.1%}" if share and abs(value) <= 1.000001 else f"{value:,.2f}"


def points(value: float | None, share: bool = True) -> str:
    """A signed difference of two scores: in percentage points if the metric is a `share`."""
    if value is None:
        return "–"
    return f"{100 * value:+z.1f}" if share else f"{value:+z.2f}"


def money(value: float | None) -> str:
    """Dollars, with more decimals for smaller sums."""
    if value is None:
        return UNKNOWN
    if value == 0 or value >= 1:
        return f"${value:,.2f}"
    return f"${value:.4f}" if value >= 0.001 else f"${value:.6f}"


def count(value: float | None) -> str:
    """A whole number with thousands separators."""
    return UNKNOWN if value is None else f"{value:,.0f}"


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as `1 case` or `1,200 replies`."""
    if number == 1 or noun.endswith("s"):
        return f"{number:,} {noun}"
    return f"{number:,} {re.sub('(?<![aeiou])y$', 'ie', noun)}s"


def setting(value: float | str | None) -> str:
    """A model's setting as it was sent."""
    if value is None:
        return "default"
    return value if isinstance(value, str) else f"{value:,g}"


def duration(seconds: float) -> str:
    """Seconds or, under one, milliseconds."""
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{1000 * seconds:.0f} ms" if seconds >= 0.01 else f"{1000 * seconds:.1f} ms"


def p_value(value: float | None) -> str:
    """Three decimals, or `<0.001`."""
    if value is None:
        return "–"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def minutes_and_seconds(seconds: float) -> str:
    """A wait, such as `48 s` or `9 min 45 s`."""
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{rest} s"
    return f"{minutes:,} min {rest} s" if rest else f"{minutes:,} min"
