"""The axes of charts: round ends and ticks, and the place of a value along them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evalkit.analysis.samples import Bounded
from evalkit.views.blocks import Mark, Ticks

_MOST_STEPS = 5


@dataclass(frozen=True)
class Axis:
    """It runs from its first value to its last."""

    values: list[float]
    is_logarithmic: bool = False

    def place(self, value: float) -> float:
        """From 0 to 1."""
        scale = math.log10 if self.is_logarithmic else float
        start, end = scale(self.values[0]), scale(self.values[-1])
        return round((scale(value) - start) / (end - start), 4)

    def mark(self, figure: Bounded, strict: float | None = None) -> Mark | None:
        if figure.value is None:
            return None
        if strict is not None and math.isclose(strict, figure.value):
            strict = None
        others = (None if value is None else self.place(value) for value in (figure.low, figure.high, strict))
        return Mark(self.place(figure.value), *others)

    def ticks(self, label: Callable[[float], str]) -> Ticks:
        return [(self.place(value), label(value)) for value in self.values]


def linear_axis(values: Iterable[float | None]) -> Axis:
    """An axis over the known values, in steps of 1, 2 or 5 times a power of ten."""
    known = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
    low, high = min(known), max(known)
    if math.isclose(low, high):
        low, high = min(low, 0.0), max(high, 0.0) if high else 1.0
    power = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
    step = next(
        power * size for size in (1, 2, 5, 10) if power * size * _MOST_STEPS >= (high - low) * (1 - 1e-9)
    )
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis([number * step for number in range(first, last + 1)])


def cost_axis(costs: list[float]) -> Axis:
    """An axis from 0 or, if nothing is free and the costs differ tenfold, a logarithmic one."""
    if min(costs) > 0 and max(costs) >= 10 * min(costs):
        powers = range(math.floor(math.log10(min(costs))), math.ceil(math.log10(max(costs))) + 1)
        return Axis([10.0**power for power in powers], is_logarithmic=True)
    return linear_axis([0.0, *costs])


def number_label(value: float) -> str:
    """A tick's value, with no exponent and no trailing zero."""
    return f"{value:,.9f}".rstrip("0").rstrip(".")


def score_label(share: bool) -> Callable[[float], str]:
    return (lambda value: f"{number_label(100 * value)}%") if share else number_label


def cost_label(value: float) -> str:
    return f"${number_label(value)}"
