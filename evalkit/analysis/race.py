"""One round of a tuning: how the settings stand on its cases, which of them go on, and which one wins."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from evalkit.analysis.samples import Sample, Samples
from evalkit.analysis.usage import arm_usage
from evalkit.engine.tuning import TuneSettings
from evalkit.stats.racing import chances_of_cheapest
from evalkit.store.attempts import Spending
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run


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
    scores: np.ndarray  # a row for each setting, and a column for each case
    weights: np.ndarray  # of the cases
    measures: list[Measures]
    clusters: np.ndarray | None = None

    def _rank(self, row: int) -> tuple[float, float]:
        cost = self.measures[row].cost_per_question_usd
        return -round(
            float(np.average(self.scores[row], weights=self.weights)), 9
        ), math.inf if cost is None else cost

    def _fitting(self, options: TuneSettings, slack: float) -> list[int]:
        """The rows within the limits, best first. Of equal ones the cheaper leads, and then the earlier."""
        rows = [
            row
            for row, measures in enumerate(self.measures)
            if not measures.past_limits(options, slack)
            and (options.aim == "best" or measures.cost_per_question_usd is not None)
        ]
        return sorted(rows, key=self._rank)

    def survivors(self, count: int, options: TuneSettings) -> list[str]:
        """Up to `count` settings for the next round. A mean of few cases may be a little over its limit."""
        rows = self._fitting(options, slack=1 / math.sqrt(len(self.weights)))
        if options.aim == "cheapest" and rows:
            by_cost = sorted(rows, key=lambda row: self._rank(row)[::-1])
            chances = chances_of_cheapest(self.scores[by_cost], self.weights, options.allowed_gap)
            # Some of the highest scores stay too, since the margin is measured from the best.
            leaders = math.ceil(count / 3)
            rows[leaders:] = sorted(rows[leaders:], key=lambda row: -chances[by_cost.index(row)])
        return [self.names[row] for row in sorted(rows[:count])]

    def winner(self, options: TuneSettings) -> str | None:
        """The setting that meets the aim, or None if none is within the limits."""
        if not (rows := self._fitting(options, slack=0.0)):
            return None
        if options.aim == "cheapest":
            close = [
                row
                for row in rows
                if self._rank(row)[0] - self._rank(rows[0])[0] <= options.allowed_gap + 1e-9
            ]
            rows = sorted(close, key=lambda row: self._rank(row)[::-1])
        return self.names[rows[0]]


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
    kept, worst = most > 0, min(0.0, values.min())
    shares = answered[:, kept] / most[kept]
    first, ids = next(iter(samples.values())), set(cases)
    return Field(
        list(samples),
        shares * values[:, kept] + (1 - shares) * worst,
        first.balanced(most, kept),
        [measures_of(runs[name], arm, ids) for name in samples],
        first.clusters_of(kept),
    )
