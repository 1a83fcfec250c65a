"""The settings that a sweep's overrides describe. A space can be sampled without being listed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep

from evalkit.config.compose import GROUPS, Composer
from evalkit.config.invocation import SWEEP_FLAGS, Invocation, experiment_of
from evalkit.config.overrides import group_key, key_of, normalise, section_of
from evalkit.config.records import plain_config
from evalkit.engine.experiment import Experiment
from evalkit.engine.tuning import TuneSettings
from evalkit.errors import ConfigError
from evalkit.settings import validate

_TRIES_PER_SETTING = 50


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
    if factor.size == 0:
        raise ConfigError(f"The sweep of {factor.key} has no values. Check it.")
    if (
        isinstance(sweep, IntervalSweep)
        and "log" in sweep.tags
        and min(sweep.start or 0, sweep.end or 0) <= 0
    ):
        raise ConfigError(f"The interval of {factor.key} is logarithmic, so its ends must be above 0.")
    return factor


def typed_value(text: str) -> Any:
    """The number, flag, text or list that a value in Hydra's grammar stands for."""
    return OverridesParser.create().parse_override(f"key={text}").value()


Choice = dict[str, str]
"""Values for some of the factors, by their keys, in Hydra's grammar."""


@dataclass(frozen=True)
class Space:
    """A command's factors, and what all of its settings share."""

    invocation: Invocation  # of the overrides that are not swept; it has no jobs
    factors: list[Factor]
    options: TuneSettings

    @property
    def size(self) -> int | None:
        sizes = [factor.size for factor in self.factors]
        return None if None in sizes else math.prod(filter(None, sizes))

    @property
    def is_sampled(self) -> bool:
        return self.size is None or self.size > self.options.max_settings

    def choices(self) -> list[Choice]:
        """Every setting in a sweep's order or, if there are too many, a sample that spreads over each factor."""
        keys = [factor.key for factor in self.factors]
        rows = (
            self._sample()
            if self.is_sampled
            else product(*(map(f.value, range(f.size or 0)) for f in self.factors))
        )
        return [dict(zip(keys, row, strict=True)) for row in rows]

    def _sample(self) -> Iterator[tuple[str, ...]]:
        from evalkit.stats.racing import spread_out

        count = self.options.max_settings
        points = islice(spread_out(len(self.factors), count, self.options.seed), count * _TRIES_PER_SETTING)
        rows = (tuple(f.at(share) for f, share in zip(self.factors, point, strict=True)) for point in points)
        return islice(dict.fromkeys(rows), count)

    def overrides(self, choice: Choice) -> list[str]:
        own = [f"{factor.target}={choice[factor.key]}" for factor in self.factors if factor.key in choice]
        chosen = set(map(key_of, own))
        return [*(item for item in self.invocation.overrides if key_of(item) not in chosen), *own]

    def compose(self, choice: Choice) -> tuple[Experiment, dict[str, str | None]]:
        """One setting's experiment, and the option that it has of each config group."""
        invocation, overrides = self.invocation, self.overrides(choice)
        with invocation.composer.explained():
            config = invocation.composer.hydra.compose_job(invocation.config, overrides)
            plain, options = plain_config(config), config.hydra.runtime.choices
        keys = ["experiment", *(factor.key for factor in self.factors if factor.is_group)]
        return experiment_of(plain, invocation.bases, overrides), {k: options.get(group_key(k)) for k in keys}


def compose_space(arguments: Sequence[str], record: Path | None, bases: Sequence[Path]) -> Space:
    """Part a command's overrides, and those under `hydra.sweeper.params`, into the swept and the fixed."""
    composer = Composer(bases[0])
    typed = composer.overrides([item for item in arguments if item not in SWEEP_FLAGS], True, record)

    def parted(overrides: list[str]) -> tuple[list[str], list[Factor]]:
        with composer.explained():
            parsed = list(zip(overrides, composer.hydra.parse(overrides), strict=True))
            fixed = [text for text, override in parsed if not override.is_sweep_override()]
            return fixed, [_factor(override) for _, override in parsed if override.is_sweep_override()]

    fixed, factors = parted(typed)
    config = composer.compose(fixed, True)
    params = config.hydra.sweeper.get("params") or {}
    # As in a sweep, the command line replaces what an experiment declares for a key.
    declared = [normalise(f"{key}={values}", GROUPS, True) for key, values in params.items()]
    more_fixed, more_factors = parted([item for item in declared if key_of(item) not in map(key_of, typed)])
    with composer.explained():
        options = plain_config(config, only="tune").get("tune") or {}
        keys = set(map(key_of, fixed))
        names_a_run_folder = "hydra.run.dir" in keys and "hydra.sweep.dir" not in keys
        directory = Path(config.hydra.run.dir if names_a_run_folder else config.hydra.sweep.dir)
    invocation = Invocation([], directory, list(bases), composer, config, fixed)
    return Space(
        replace(invocation, overrides=[*more_fixed, *fixed]),
        list({factor.key: factor for factor in (*more_factors, *factors)}.values()),
        validate(TuneSettings, options, "tune"),
    )
