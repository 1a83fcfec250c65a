"""One arm of one run, as a point in a history: when it ran, and what it scored, cost and took."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct

from evalkit.analysis.baseline import case_marks, same_cases
from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.preferences import opponent_of
from evalkit.analysis.samples import Bounded, Figure, Sample, Samples
from evalkit.analysis.summarise import summarise
from evalkit.records import Reply
from evalkit.stats.distributions import binomial_cdf
from evalkit.stats.intervals import ALPHA, spread, t_interval
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.state import State


class Build(Struct, kw_only=True):
    """A row of a history."""

    run: str  # its folder, from the history's
    started: datetime
    commit: str | None
    label: str
    overrides: list[str]
    changes: list[str] = []  # how its set-up differs from the run before
    complete: bool
    score: Figure
    failed: int
    cost_per_question_usd: Bounded
    latency_p50_s: Bounded
    latency_p95_s: float | None
    against_previous: Comparison | None = None
    against_first: Comparison | None = None
    cautions: list[str]


@dataclass(frozen=True)
class ScoredBuild:
    """A build, with what is needed to pair it with others. It holds no reply, so hundreds fit in memory."""

    build: Build
    arm: str
    state: State
    sample: Sample
    marks: dict[str, str]

    @property
    def coverage(self) -> float:
        """The share of its cases that have a score."""
        return self.build.score.n / len(self.sample.ids)

    def on_cases_of(self, other: "ScoredBuild") -> Sample:
        """Its scores, laid out by the other's cases. One that it lacks, or had with other gold, has no score."""
        own_ids, positions = (
            same_cases(other.marks, self.marks),
            {n: p for p, n in enumerate(self.sample.ids)},
        )
        is_shared = np.array([name in own_ids for name in other.sample.ids])
        own = self.sample.take([positions[own_ids[n]] if n in own_ids else 0 for n in other.sample.ids])
        return replace(
            other.sample,
            values=own.values,
            weights=own.weights * is_shared,
            strict_values=own.strict_values,
            strict_weights=own.strict_weights * is_shared,
        )


def builds_of(name: str, run: Run) -> list[ScoredBuild]:
    """A build for each of a run's arms."""
    state, summary, samples, marks = run.state, summarise(run), Samples(run), case_marks(run)
    skipped = set(run.scores.filter(status="skipped").select("arm", "case").rows())
    answers = [entry for key, entry in latest_answers(run.entries).items() if key[:2] not in skipped]
    cautions = [*summary.problems(), *summary.cautions]
    if state.started:
        started = datetime.fromisoformat(state.started)
    else:
        started = datetime.fromtimestamp(RunFolder(run.path).state.stat().st_mtime, UTC)
        cautions.append("It does not record its time, so that of its files is used.")
    builds = []
    for arm, found in summary.arms.items():
        if arm == opponent_of(state):
            continue
        replies = [entry.reply for entry in answers if entry.arm == arm and entry.reply]
        build = Build(
            run=name,
            started=started,
            commit=state.commit,
            label=state.label,
            overrides=state.overrides,
            complete=summary.complete,
            score=found.metrics[state.primary],
            failed=found.failed,
            cost_per_question_usd=_cost(found.cost_per_question_usd, replies),
            latency_p50_s=_median([reply.latency_s for reply in replies if reply.latency_s is not None]),
            latency_p95_s=found.latency_s.p95 if found.latency_s else None,
            cautions=cautions,
        )
        builds.append(ScoredBuild(build, arm, state, samples.of(arm, state.primary), marks))
    return builds


def _cost(mean: float | None, replies: list[Reply]) -> Bounded:
    """The mean cost, with a t interval from the spread of the replies' own costs."""
    if mean is None or len(replies) < 2:
        return Bounded(value=mean, low=None, high=None)
    costs = np.array([reply.usage.cost_usd for reply in replies], dtype=float)
    low, high = t_interval(spread(costs - costs.mean(), np.ones(len(costs)), None), 0.0)
    return Bounded(value=mean, low=max(0.0, mean + low), high=mean + high)


def _median(values: list[float]) -> Bounded:
    """The median, with the interval that order statistics give. Under six values are too few for one."""
    if not values:
        return Bounded(value=None, low=None, high=None)
    ordered, median = sorted(values), float(np.median(values))
    rank = int((binomial_cdf(np.arange(len(values) // 2), len(values), 0.5) <= ALPHA / 2).sum())
    if not rank:
        return Bounded(value=median, low=None, high=None)
    return Bounded(value=median, low=ordered[rank - 1], high=ordered[-rank])
