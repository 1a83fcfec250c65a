"""One round of a tuning: how the settings stand on its cases, which of them go on, and which one wins."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from msgspec import Struct

from evalkit.analysis.samples import Sample, Samples
from evalkit.analysis.usage import arm_usage
from evalkit.engine.tuning import TuneSettings
from evalkit.stats.intervals import ALPHA
from evalkit.stats.paired import difference
from evalkit.stats.pooling import Pool
from evalkit.stats.racing import chances_of_cheapest
from evalkit.store.attempts import Spending
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.tune_folder import Values


class Measures(Struct, frozen=True):
    """What a tuning can limit. None is unknown. `tune.max_NAME` is the limit on each."""

    cost_per_question_usd: float | None = None
    latency_p95_s: float | None = None
    context_chars: int | None = None  # of the question whose passages are longest

    def past_limits(self, options: TuneSettings, slack: float = 0.0) -> list[str]:
        """The names of those that are over their limit, or unknown. `slack` is a share of the limit."""
        return [
            name
            for name in self.__struct_fields__
            if (limit := getattr(options, f"max_{name}")) is not None
            and (
                (value := getattr(self, name)) is None
                # A longest context that is over the limit cannot shrink with more cases.
                or value > limit * (1 if name == "context_chars" else 1 + slack + 1e-9)
            )
        ]


def _arm_and_parents(run: Run, arm: str) -> Iterator[str]:
    yield arm
    if (parent := run.state.arms[arm].settings.get("context")) in run.state.arms and parent != arm:
        yield from _arm_and_parents(run, parent)


def measures_of(run: Run, arm: str, cases: Collection[str]) -> Measures:
    """Measure an arm on some of a run's cases. Its cost includes that of the arms whose passages it is given."""
    entries = [entry for entry in run.entries if entry.case in cases]
    answers = latest_answers(entries).values()
    usages, sizes = [], list[int]()
    for name in _arm_and_parents(run, arm):
        replies = [entry.reply for entry in answers if entry.arm == name and entry.reply]
        usages.append(
            arm_usage([entry for entry in entries if entry.arm == name], replies, Spending(), False)
        )
        sizes = sizes or [
            sum(len(p.text) for p in r.passages or ()) for r in replies if r.shows_passage_texts
        ]
    costs = [usage.cost_per_question_usd for usage in usages]
    latency = usages[0].latency_s
    return Measures(
        None if None in costs else sum(filter(None, costs)),
        latency.p95 if latency else None,
        max(sizes, default=None),
    )


@dataclass(frozen=True)
class Field:
    """The settings of one round, on the same cases. A failure counts as the worst score."""

    names: list[str]
    cases: list[str]
    scores: np.ndarray  # a row for each setting, and a column for each case
    weights: np.ndarray  # of the cases
    measures: list[Measures]
    clusters: np.ndarray | None = None

    @cached_property
    def means(self) -> np.ndarray:
        return np.average(self.scores, axis=1, weights=self.weights).round(9)

    def cost(self, row: int) -> float:
        cost = self.measures[row].cost_per_question_usd
        return math.inf if cost is None else round(cost, 12)

    def clearly_beats(self, row: int, other: int) -> bool:
        """True if one setting's own scores settle it: it is never behind the other, or a paired test says so."""
        ours, theirs = self.scores[row], self.scores[other]
        if self.means[row] <= self.means[other]:
            return False
        return bool((ours >= theirs).all()) or difference(ours, theirs, self.weights, self.clusters).p < ALPHA


class Referee:
    """Ranks each round's field in turn, by estimates that draw on all the rounds so far."""

    def __init__(self, settings: Mapping[str, Values], options: TuneSettings) -> None:
        self._options, self._numbers = options, {name: number for number, name in enumerate(settings)}
        self._pool = Pool([list(values.values()) for values in settings.values()])
        self._seen: set[str] = set()

    def _estimates(self, field: Field) -> np.ndarray:
        numbers = [self._numbers[name] for name in field.names]
        is_new = np.array([case not in self._seen for case in field.cases])
        self._seen.update(field.cases)
        self._pool.add(numbers, field.scores[:, is_new], field.weights[is_new])
        if (pooled := self._pool.estimates()) is None:
            return field.means
        # Settings with the very same scores stay level, so that cost decides between them.
        highest: dict[bytes, float] = {}
        for scores, estimate in zip(field.scores, pooled[numbers], strict=True):
            highest[scores.tobytes()] = max(estimate, highest.get(scores.tobytes(), -math.inf))
        return np.array([highest[scores.tobytes()] for scores in field.scores])

    def _ranked(self, field: Field, slack: float) -> list[int]:
        """The rows within the limits, best first. Of equal ones the cheaper leads, and then the earlier."""
        estimates, options = self._estimates(field), self._options
        rows = [
            row
            for row, measures in enumerate(field.measures)
            if not measures.past_limits(options, slack)
            and (options.aim == "best" or field.cost(row) < math.inf)
        ]
        rows.sort(key=lambda row: (-estimates[row], field.cost(row)))
        if rows and field.clearly_beats(top := max(rows, key=field.means.__getitem__), rows[0]):
            rows.sort(key=lambda row: row != top)
        return rows

    def survivors(self, field: Field, count: int) -> list[str]:
        """Up to `count` settings for the next round. A mean of few cases may be a little over its limit."""
        rows = self._ranked(field, slack=1 / math.sqrt(len(field.cases)))
        if self._options.aim == "cheapest" and rows:
            by_cost = sorted(rows, key=field.cost)
            chances = chances_of_cheapest(field.scores[by_cost], field.weights, self._options.allowed_gap)
            # Some of the highest scores stay too, since the margin is measured from the best.
            leaders = math.ceil(count / 3)
            rows[leaders:] = sorted(rows[leaders:], key=lambda row: -chances[by_cost.index(row)])
        return [field.names[row] for row in sorted(rows[:count])]

    def winner(self, field: Field) -> str | None:
        """The setting that meets the aim, or None if none is within the limits."""
        if not (rows := self._ranked(field, slack=0.0)):
            return None
        if self._options.aim == "cheapest":
            lowest = field.means[rows].max() - self._options.allowed_gap - 1e-9
            return field.names[min((row for row in rows if field.means[row] >= lowest), key=field.cost)]
        return field.names[rows[0]]


def _on(sample: Sample, cases: list[str]) -> Sample:
    positions = {name: position for position, name in enumerate(sample.ids)}
    return sample.take([positions[name] for name in cases])


def field_of(runs: Mapping[str, Run], arm: str, cases: list[str]) -> Field | None:
    """The settings that have a score on some of these cases. None if none has."""
    samples = {name: _on(Samples(run).of(arm, run.state.primary), cases) for name, run in runs.items()}
    samples = {name: sample for name, sample in samples.items() if sample.weights.any()}
    if not samples:
        return None
    values = np.array([sample.values for sample in samples.values()])
    answered = np.array([sample.weights for sample in samples.values()])
    applies = np.array([sample.strict_weights for sample in samples.values()])
    # A case that a setting lacks and another has, as a refusal lacks faithfulness, counts as a failure.
    most = applies.max(axis=0)
    first, ids = next(iter(samples.values())), set(cases)
    kept, worst = most > 0, min(first.metric.lowest, values.min())
    shares = answered[:, kept] / most[kept]
    return Field(
        list(samples),
        list(compress(cases, kept)),
        shares * values[:, kept] + (1 - shares) * worst,
        first.balanced(most, kept),
        [measures_of(runs[name], arm, ids) for name in samples],
        first.clusters_of(kept),
    )
