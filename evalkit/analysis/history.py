"""Runs in time order: each against the one before and the first, the trend, and the cases that keep flipping."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalkit.analysis.baseline import same_cases
from evalkit.analysis.builds import Build, ScoredBuild
from evalkit.analysis.comparisons import Comparison, Pair, compare
from evalkit.analysis.samples import Sample
from evalkit.store.state import FORMAT

_FEWEST_FOR_A_TREND = 4  # over three runs, the trend is only the last against the first


class FlippingCase(Struct):
    """A case whose score went back and forth."""

    case: str  # its id in the latest run
    flips: int
    scores: list[float | None]  # in each run


class Series(Struct):
    """The runs of one arm that were scored alike, on mostly the same cases, oldest first."""

    benchmark: str
    arm: str
    variant: str  # among sweeps, the overrides that tell its jobs from the others
    metric: str
    share: bool
    builds: list[Build]
    trend: Comparison | None  # its gap is the change, from the first run to the last, of a fitted line
    flipping: list[FlippingCase]  # the most flips first

    @property
    def overall(self) -> Comparison | None:
        """The latest run that can be tested, against the first."""
        return next((build.against_first for build in reversed(self.builds) if build.against_first), None)


class History(Struct):
    """All of `history.json`."""

    format: int
    series: list[Series]  # the longest first
    left_out: dict[str, str]  # folders, with the reason


class _Kind(NamedTuple):
    """What the builds of a series have in common."""

    benchmark: str
    arm: str
    variant: str
    metric: str
    rubric: tuple[str, str] | None  # the judge and its rules, if one gave the metric


@dataclass
class _Group:
    kind: _Kind
    members: list[ScoredBuild]

    def takes(self, kind: _Kind, new: ScoredBuild) -> bool:
        latest = self.members[-1].marks
        return kind == self.kind and 2 * len(same_cases(new.marks, latest)) > max(len(latest), len(new.marks))


def history_of(builds: list[ScoredBuild], variants: dict[str, str], left_out: dict[str, str]) -> History:
    """Part the builds into series, and test each. `variants` are those of `Series`, by run."""
    groups: list[_Group] = []
    for new in sorted(builds, key=lambda scored: scored.build.started):
        state, grading = new.state, new.state.grading
        rubric = (grading.judge, grading.rules) if grading and grading.judge else None
        kind = _Kind(state.benchmark, new.arm, variants.get(new.build.run, ""), state.primary, rubric)
        if group := next((group for group in groups if group.takes(kind, new)), None):
            group.members.append(new)
        else:
            groups.append(_Group(kind, [new]))

    def importance(group: _Group) -> tuple[bool, int, bool]:
        latest = group.members[-1]
        has_system = "system._target_" in latest.state.arms[latest.arm].settings
        # By scores and not by runs, or a smoke check of one case at each deploy would come first.
        return len(group.members) > 1, sum(len(member.marks) for member in group.members), has_system

    return History(
        FORMAT, [_series(group) for group in sorted(groups, key=importance, reverse=True)], left_out
    )


def _series(group: _Group) -> Series:
    kind, members = group.kind, group.members
    for before, now in pairwise(members):
        now.build.changes = _changes(before, now)
    tested, best_coverage = [], max(member.coverage for member in members)
    for member in members:
        if reason := _why_untested(member, best_coverage):
            member.build.cautions = [f"It is not tested, since {reason}.", *member.build.cautions]
        else:
            tested.append(member)
    trend = _test(tested, kind.metric)
    share, builds = (
        all(member.sample.metric.share for member in members),
        [member.build for member in members],
    )
    return Series(
        kind.benchmark, kind.arm, kind.variant, kind.metric, share, builds, trend, _flipping(members)
    )


def _why_untested(member: ScoredBuild, best_coverage: float) -> str | None:
    if member.state.early_stop:
        return "it used run.stop_early, so its cases were chosen by its scores"
    # Tests pair cases, so one outage would otherwise leave the trend and the verdict with hardly any.
    if 2 * member.coverage <= best_coverage:
        return f"it has a score on {member.build.score.n:,} of its {len(member.sample.ids):,} cases"
    return None


def _changes(before: ScoredBuild, now: ScoredBuild) -> list[str]:
    """The overrides that were added or dropped, and the parts of the data and the scoring that differ."""
    was, has = before.state, now.state
    keys = {item.partition("=")[0] for item in has.overrides}
    changes = [item for item in has.overrides if item not in was.overrides]
    changes += [f"without {item}" for item in was.overrides if item.partition("=")[0] not in keys]
    if not len(same_cases(now.marks, before.marks)) == len(now.marks) == len(before.marks):
        changes.append("other cases")
    if was.prompt and has.prompt and was.prompt != has.prompt:
        changes.append("another prompt")
    if was.corpus and has.corpus and was.corpus != has.corpus:
        changes.append("other documents")
    if was.grading and has.grading and was.grading != has.grading:
        changes.append("other checks or scorer settings")
    return changes


def _pair(now: ScoredBuild, before: ScoredBuild) -> Pair:
    return Pair(now.build.run, now.sample, before.build.run, before.on_cases_of(now))


def _test(members: list[ScoredBuild], metric: str) -> Comparison | None:
    """Give each build its two comparisons, and return the trend.

    There are three families, each corrected by itself: the steps; the earlier runs against the first; and what
    the verdict rests on, which is the latest run against the first, and the trend.
    """
    if len(members) < 2:
        return None
    first, *middle, latest = members
    steps = compare([_pair(now, before) for before, now in pairwise(members)], metric)
    for member, step in zip(members[1:], steps, strict=True):
        member.build.against_previous = step
    for member, found in zip(middle, compare([_pair(m, first) for m in middle], metric), strict=True):
        member.build.against_first = found
    complete = [member for member in members if member.build.complete]
    if len(complete) < _FEWEST_FOR_A_TREND:
        (latest.build.against_first,) = compare([_pair(latest, first)], metric)
        return None
    halves, scale = _halves([member.on_cases_of(latest) for member in complete])
    latest.build.against_first, trend = compare([_pair(latest, first), halves], metric)
    limit = latest.sample.widest_gap
    for gap in trend.gaps:
        if gap.delta is not None and gap.low is not None and gap.high is not None:
            gap.delta, gap.low, gap.high = np.clip(
                scale * np.array([gap.delta, gap.low, gap.high]), -limit, limit
            ).tolist()
        if isinstance(gap.se, float):
            gap.se *= scale
    trend.detectable_gap = trend.cases_for_5_points = None
    return trend if trend.n else None


def _halves(samples: list[Sample]) -> tuple[Pair, float]:
    """Weighted means of the later runs and of the earlier ones, on the cases that all of them scored.

    A case's least-squares slope over the runs is a multiple of the gap between those two means. The second
    result is the factor that turns the gap into the line's change from the first run to the last.
    """
    offsets = np.arange(len(samples)) - (len(samples) - 1) / 2

    def mean(weights: np.ndarray) -> Sample:
        return replace(
            samples[0],
            values=np.average([sample.values for sample in samples], axis=0, weights=weights),
            weights=np.min([sample.weights for sample in samples], axis=0),
            strict_values=np.average([sample.strict_values for sample in samples], axis=0, weights=weights),
            strict_weights=np.min([sample.strict_weights for sample in samples], axis=0),
        )

    later, earlier = np.maximum(offsets, 0), np.maximum(-offsets, 0)
    scale = later.sum() / (offsets**2).sum() * (len(samples) - 1)
    return Pair("later runs", mean(later), "earlier runs", mean(earlier)), float(scale)


def _flipping(members: list[ScoredBuild]) -> list[FlippingCase]:
    """The cases that flipped twice or more. A flip moves at least half the scale from the case's last score."""
    latest = members[-1]
    samples = [member.on_cases_of(latest) for member in members]
    scores = np.array([np.where(sample.weights > 0, sample.values, np.nan) for sample in samples])
    if np.isnan(scores).all():
        return []
    seen_range = float(np.nanmax(scores) - np.nanmin(scores)) or 1.0
    scale = latest.sample.widest_gap if latest.sample.metric.share else seen_range
    flips, last = np.zeros(scores.shape[1], dtype=int), scores[0]
    for now in scores[1:]:
        flips += np.abs(now - last) >= scale / 2
        last = np.where(np.isnan(now), last, now)
    return [
        FlippingCase(
            latest.sample.ids[n], int(flips[n]), [None if np.isnan(v) else v for v in scores[:, n].tolist()]
        )
        for n in np.argsort(-flips, kind="stable")
        if flips[n] >= 2
    ]
