"""The settings that a sweep's overrides describe. A space can be sampled without being listed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from evalkit.config.command import read_command
from evalkit.config.factors import Factor, part_overrides
from evalkit.config.invocation import Invocation, experiment_of
from evalkit.config.overrides import group_key, key_of
from evalkit.config.records import plain_config
from evalkit.config.sweep_values import settle_sweep
from evalkit.engine.experiment import Experiment
from evalkit.engine.tuning import TuneSettings
from evalkit.errors import ConfigError
from evalkit.settings import validate

_TRIES_PER_SETTING = 50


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
    command = read_command(arguments, record, bases, sweep=True)
    if command.replay.is_sweep:
        raise ConfigError("That is a sweep's record. To tune, name one job's, and the values to try.")
    composer = command.composer
    config = composer.compose(command.overrides, True)
    sweep = settle_sweep(composer, composer.with_declared(config, command.overrides), command.bases)
    with composer.explained():
        fixed, factors = part_overrides(composer.hydra.parse(sweep.for_jobs))
        options = plain_config(config, only="tune").get("tune") or {}
        keys = set(map(key_of, command.overrides))
        names_a_run_folder = "hydra.run.dir" in keys and "hydra.sweep.dir" not in keys
        directory = Path(config.hydra.run.dir if names_a_run_folder else config.hydra.sweep.dir)
    invocation = Invocation([], directory, command.bases, composer, config, fixed, sweep.cautions)
    return Space(invocation, factors, validate(TuneSettings, options, "tune"))
