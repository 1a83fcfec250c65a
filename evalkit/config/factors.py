"""The keys that a command sweeps, and their values."""

import math
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep

from evalkit.config.overrides import section_of
from evalkit.errors import ConfigError

_SAMPLED_SHARES = (0.0, 0.5, 1.0)


@dataclass(frozen=True)
class Factor:
    """A key that is swept, and its values as Hydra's grammar writes them."""

    target: str  # the override up to its "="
    sweep: list[str] | RangeSweep | IntervalSweep

    @property
    def key(self) -> str:
        return section_of(self.target)

    @property
    def is_group(self) -> bool:
        return "." not in self.key

    @property
    def size(self) -> int | None:
        """How many values it has. None for an interval of real numbers."""
        sweep: Any = self.sweep
        if isinstance(sweep, RangeSweep):
            assert sweep.start is not None and sweep.stop is not None
            return max(0, math.ceil(round((sweep.stop - sweep.start) / sweep.step, 9))) if sweep.step else 0
        return len(sweep) if isinstance(sweep, list) else None

    def at(self, share: float) -> str:
        """The value that is this far, from 0 to 1, through its values."""
        sweep: Any = self.sweep
        if (size := self.size) is not None:
            return self.value(min(size - 1, int(share * size)))
        start, end = sweep.start, sweep.end
        value = start * (end / start) ** share if "log" in sweep.tags else start + share * (end - start)
        return str(round(value) if isinstance(start, int) else float(f"{value:.4g}"))

    def value(self, position: int) -> str:
        sweep: Any = self.sweep
        return (
            sweep[position]
            if isinstance(sweep, list)
            else str(round(sweep.start + position * sweep.step, 12))
        )


def _factor(override: Override) -> Factor:
    sweep, target = override.value(), override.get_key_element()
    if not isinstance(sweep, RangeSweep | IntervalSweep):
        sweep = list(dict.fromkeys(override.sweep_string_iterator()))
    factor = Factor(target, sweep)
    if factor.size == 0 or (isinstance(sweep, IntervalSweep) and (sweep.start or 0) > (sweep.end or 0)):
        raise ConfigError(f"The sweep of {factor.key} has no values. Check it.")
    if (
        isinstance(sweep, IntervalSweep)
        and "log" in sweep.tags
        and min(sweep.start or 0, sweep.end or 0) <= 0
    ):
        raise ConfigError(f"The interval of {factor.key} is logarithmic, so its ends must be above 0.")
    return factor


def part_overrides(overrides: list[Override]) -> tuple[list[str], list[Factor]]:
    """The overrides that have one value, as text, and the factors of the others. A key's last sweep counts."""
    fixed = [str(override.input_line) for override in overrides if not override.is_sweep_override()]
    factors = (_factor(override) for override in overrides if override.is_sweep_override())
    return fixed, list({factor.key: factor for factor in factors}.values())


def typed_value(text: str) -> Any:
    """The number, flag, text or list that a value in Hydra's grammar stands for."""
    return OverridesParser.create().parse_override(f"key={text}").value()


def sample_settings(factors: list[Factor]) -> list[list[str]]:
    """The overrides of a few settings that between them have each listed value, and the ends of each range."""
    columns = [
        factor.sweep if isinstance(factor.sweep, list) else [factor.at(share) for share in _SAMPLED_SHARES]
        for factor in factors
    ]
    return [
        [
            f"{factor.target}={values[row % len(values)]}"
            for factor, values in zip(factors, columns, strict=True)
        ]
        for row in range(max(map(len, columns), default=1))
    ]
