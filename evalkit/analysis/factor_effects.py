"""How much each factor of a tuning mattered, from the first round, in which every setting had the same cases."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from evalkit.analysis.race import Field
from evalkit.stats.intervals import ALPHA
from evalkit.stats.paired import difference
from evalkit.stats.pooling import MOST_LEVELS
from evalkit.store.tune_folder import Values

_BANDS = 4  # for a continuous factor


class Level(Struct):
    """The mean score of the settings that have one value of a factor, or one from `value` up to `to`."""

    value: Any
    to: float | None
    settings: int
    score: float


class Effect(Struct):
    """A factor's levels, best first, and the gap between the best and the worst."""

    key: str
    gap: float
    is_clear: bool  # it is more than chance would give, for so many levels and factors
    levels: list[Level]


def _levels(values: list[Any]) -> list[tuple[Any, float | None, list[int]]]:
    """The positions of the values, in groups that are each one level."""
    groups: dict[str, list[int]] = {}
    for position, value in enumerate(values):
        groups.setdefault(repr(value), []).append(position)
    members = list(groups.values())
    if len(members) <= MOST_LEVELS or not all(isinstance(value, int | float) for value in values):
        return [(values[rows[0]], None, rows) for rows in members]
    members.sort(key=lambda rows: values[rows[0]])
    bands = [
        [row for n in band for row in members[n]] for band in np.array_split(range(len(members)), _BANDS)
    ]
    return [
        (values[rows[0]], values[rows[-1]] if values[rows[-1]] != values[rows[0]] else None, rows)
        for rows in bands
    ]


def factor_effects(field: Field, settings: Mapping[str, Values]) -> list[Effect]:
    """The factors that have several values in the field, the one that mattered most first."""
    keys = list(settings[field.names[0]])
    effects = []
    for key in keys:
        by_case, levels = [], []
        for value, to, rows in _levels([settings[name][key] for name in field.names]):
            by_case.append(field.scores[rows].mean(axis=0))
            levels.append(Level(value, to, len(rows), float(np.average(by_case[-1], weights=field.weights))))
        if len(levels) < 2:
            continue
        order = sorted(range(len(levels)), key=lambda n: -levels[n].score)
        found = difference(by_case[order[0]], by_case[order[-1]], field.weights, field.clusters)
        is_clear = found.p * math.comb(len(levels), 2) * len(keys) < ALPHA
        effects.append(Effect(key, found.spread.mean, is_clear, [levels[n] for n in order]))
    return sorted(effects, key=lambda effect: -effect.gap)
