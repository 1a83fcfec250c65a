"""One arm's scores on one metric, as arrays with an entry for each case, and the `Figure` that they give."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from msgspec import UNSET, Struct, UnsetType

from evalkit.records import Case, Metric
from evalkit.stats.intervals import (
    bounded_interval,
    is_binary,
    share_interval,
    spread,
    t_interval,
    usual_step,
)
from evalkit.store.run_folder import Run
from evalkit.store.scores import weight_column
from evalkit.text.figures import counted

MOST_SLICE_VALUES = 40  # a field with more is not broken down in reports


class Bounded(Struct, kw_only=True):
    """A value with its 95% interval. All three are None where nothing was measured."""

    value: float | None
    low: float | None
    high: float | None


class Figure(Bounded, kw_only=True):
    """A metric's mean over the `n` cases that have a score, with the mean that counts failures as wrong."""

    n: int
    failures_as_wrong: float | None  # None for a metric that has no worst score
    n_with_failures: int
    se: float | UnsetType | None = UNSET
    clusters: int | UnsetType | None = UNSET  # None if the cases were treated as independent
    mean_of: str | UnsetType = UNSET  # such as "5 tasks", if those count equally and the cases do not

    @classmethod
    def empty(cls) -> "Figure":
        return cls(value=None, low=None, high=None, n=0, failures_as_wrong=None, n_with_failures=0)

    @property
    def cautious_value(self) -> float | None:
        """The mean with failures as wrong or, for a metric that has none, the plain mean."""
        return self.value if self.failures_as_wrong is None else self.failures_as_wrong


def codes(labels: list[Hashable]) -> np.ndarray:
    """Number the distinct labels from 0, in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)


def cluster_codes(cases: list[Case]) -> np.ndarray | None:
    """A number for each case's cluster, or None if no case has one. A case with no cluster is alone in its own."""
    if not any(case.cluster for case in cases):
        return None
    return codes([case.cluster or (case.id,) for case in cases])


def slice_members(cases: list[Case]) -> dict[str, dict[str, list[int]]]:
    """The positions of the cases, by field and value."""
    members: dict[str, dict[str, list[int]]] = {}
    for position, case in enumerate(cases):
        for field, value in (case.slices or {}).items():
            for label in [value] if isinstance(value, str) else dict.fromkeys(value):
                members.setdefault(field, {}).setdefault(label, []).append(position)
    return members


def _origins(cases: list[Case]) -> tuple[np.ndarray | None, str]:
    """For each case, the documents, conversation or cluster that it came from; and which of those they are."""
    if any(case.cluster and case.cluster != "|".join(case.question.scope) for case in cases):
        are_conversations = all(case.cluster == case.question.conversation for case in cases)
        clusters = ((case.cluster or (case.id,),) for case in cases)
        return np.fromiter(clusters, object), "conversation" if are_conversations else "cluster"
    is_scoped = any(case.question.scope for case in cases)
    if not (is_scoped or any(case.gold.documents for case in cases)):
        return None, ""
    found = np.fromiter((tuple(case.question.scope or case.evidence_documents) for case in cases), object)
    # In a large collection a few queries share a relevant document by chance.
    return found if is_scoped or 2 * _distinct(found) <= len(cases) else None, "document"


def _distinct(origins: np.ndarray) -> int:
    """The number of different origins, in which each case that has none counts as its own."""
    return len({origin or position for position, origin in enumerate(origins)})


@dataclass(frozen=True)
class Sample:
    """One arm's scores on one metric, with repeats averaged.

    It has two views: the answered replies, and the strict one, in which failures are wrong. A weight of 0 means
    that the case has no score in that view.
    """

    ids: list[str]
    values: np.ndarray  # over the repeats that were answered
    weights: np.ndarray
    strict_values: np.ndarray  # with failures as wrong
    strict_weights: np.ndarray
    clusters: np.ndarray | None
    groups: np.ndarray | None  # for a metric that is a mean of groups
    metric: Metric
    origins: np.ndarray | None = None  # see `_origins`
    origin_name: str = ""
    coverage: np.ndarray | None = None  # the share of a case's repeats that the metric applies to
    handicapped: np.ndarray | None = None  # the share of a case's replies that a cap or a cut held back
    undecided: np.ndarray | None = None  # the share of a case's replies that may be right or wrong

    @property
    def measured(self) -> np.ndarray:
        """The `coverage`; where that is not known, 1 for each case that the metric applies to."""
        return (self.strict_weights > 0).astype(float) if self.coverage is None else self.coverage

    @property
    def widest_gap(self) -> float:
        """The most by which two scores on its metric can differ."""
        return 1.0 - self.metric.lowest if self.metric.share else np.inf

    def view(self, strict: bool) -> tuple[np.ndarray, np.ndarray]:
        """The values and weights of one view."""
        return (self.strict_values, self.strict_weights) if strict else (self.values, self.weights)

    def balanced(self, weights: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The weights of the kept cases. In a mean of groups, they are scaled so that the groups count equally."""
        weights = weights[kept] if self.metric.ratio else np.ones(int(kept.sum()))
        if self.groups is None:
            return weights
        return weights / np.bincount(self.groups[kept], weights)[self.groups[kept]]

    def clusters_of(self, kept: np.ndarray) -> np.ndarray | None:
        return None if self.clusters is None else self.clusters[kept]

    def limited_to(self, kept: np.ndarray, clusters: int | None) -> str | None:
        """What a result is limited to, such as "these 4 documents", if its cases share them and are not clustered."""
        if clusters is not None or self.origins is None:
            return None
        if _distinct(self.origins[kept]) == kept.sum():
            return None
        count = len({name for origin in self.origins[kept] for name in origin})
        return f"this {self.origin_name}" if count == 1 else f"these {count:,} {self.origin_name}s"

    def mean_of(self, kept: np.ndarray) -> str | UnsetType:
        """The groups that count equally in the mean of the kept cases, such as "5 tasks", if there are several."""
        count = 0 if self.groups is None else len(np.unique(self.groups[kept]))
        return counted(count, str(self.metric.groups)) if count > 1 else UNSET

    def take(self, positions: np.ndarray | list[int]) -> "Sample":
        """The sample of the cases at these positions."""
        arrays: dict[str, Any] = {
            name: array[positions] for name, array in vars(self).items() if isinstance(array, np.ndarray)
        }
        return replace(self, ids=[self.ids[position] for position in positions], **arrays)

    def mean(self, strict: bool) -> float | None:
        values, weights = self.view(strict)
        kept = weights > 0
        return float(np.average(values[kept], weights=self.balanced(weights, kept))) if kept.any() else None

    def figure(self) -> Figure:
        """Estimate the mean, with an interval that allows for the clusters."""
        kept = self.weights > 0
        counts_failures = self.metric.share and self.metric.higher_is_better
        figure = Figure(
            value=self.mean(strict=False),
            low=None,
            high=None,
            n=int(kept.sum()),
            failures_as_wrong=self.mean(strict=True) if counts_failures else None,
            n_with_failures=int((self.strict_weights > 0).sum()),
        )
        if not figure.n:
            return figure
        values, weights = self.values[kept], self.balanced(self.weights, kept)
        found = spread(values, weights, self.clusters_of(kept))
        if self.metric.share and self.metric.lowest:
            figure.low, figure.high = bounded_interval(found, self.metric.lowest)
        elif self.metric.share:
            figure.low, figure.high = share_interval(found, is_binary(values) and np.ptp(weights) == 0)
        else:
            figure.low, figure.high = t_interval(found, usual_step(values - np.median(values)))
        figure.se, figure.clusters = found.usual_se, found.clusters
        figure.mean_of = self.mean_of(kept)
        return figure


class Samples:
    """Makes the `Sample` of any arm and metric of a run. An arm's rows must be in order of case, then repeat."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._ids = [case.id for case in run.cases]
        self._clusters = cluster_codes(run.cases)
        self._origins = _origins(run.cases)
        self.tables = {arm: run.scores.filter(pl.col("arm") == arm) for arm in run.state.arms}

    def of(self, arm: str, name: str) -> Sample:
        run, table = self._run, self.tables[arm]
        metric, shape = run.state.metrics[name], (len(run.cases), run.state.repeats)
        values = table[name].to_numpy().reshape(shape)
        applies = np.nan_to_num(table[weight_column(name)].to_numpy().reshape(shape))
        answered = np.where(np.isnan(values), 0, applies)
        failures_as_wrong = np.nan_to_num(values, nan=metric.lowest)
        # A win over a failure counts only where failures are wrong.
        if metric.rivals and arm in metric.rivals:
            (rival,) = set(metric.rivals) - {arm}
            answered[np.isnan(self.tables[rival][name].to_numpy().reshape(shape))] = 0

        def averaged(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            totals, summed = (failures_as_wrong * weights).sum(axis=1), weights.sum(axis=1)
            return totals / np.where(summed > 0, summed, 1), summed / run.state.repeats

        groups = None
        if metric.groups:
            groups = codes([str((case.slices or {}).get(metric.groups)) for case in run.cases])
        undecided = None
        if metric.undecided_in:
            undecided = self.of(arm, metric.undecided_in).values
        return Sample(
            self._ids,
            *averaged(answered),
            *averaged(applies),
            self._clusters,
            groups,
            metric,
            *self._origins,
            coverage=(applies > 0).mean(axis=1),
            undecided=undecided,
        )
