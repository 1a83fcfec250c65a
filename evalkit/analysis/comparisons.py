"""Paired comparisons, and the rule for naming a winner."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import UNSET, Struct, UnsetType, structs

from evalkit.analysis.samples import Sample
from evalkit.stats.intervals import ALPHA
from evalkit.stats.paired import Difference, cases_needed, detectable_gap, difference, holm

SMALL_GAP = 0.05


class PairedGap(Struct, kw_only=True, omit_defaults=True):
    """The difference a − b over the `n` cases that both have a score on. With no such case, it has no figures."""

    n: int
    delta: float | None
    low: float | None
    high: float | None
    p: float | None
    p_adjusted: float | None  # corrected for the number of comparisons
    se: float | UnsetType | None = UNSET
    clusters: int | UnsetType | None = UNSET
    test: str | None = None
    limited_to: str | UnsetType | None = UNSET  # such as "these 4 documents", if it holds only for them
    a_only: int | None = None  # the cases on which a scores higher
    b_only: int | None = None
    mean_of: str | UnsetType = UNSET  # such as "5 tasks", if those count equally and the cases do not
    totals: tuple[float, float] | None = None  # then also the plain sums of a's and b's scores

    @property
    def lead(self) -> float:
        """The `delta`, or 0 where there is none."""
        return self.delta or 0.0

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted < ALPHA


class Handicap(Struct):
    """What held the trailing arm back, and the gap's p-value had it scored its best on those cases."""

    arm: str
    p: float
    reason: str


class Comparison(PairedGap):
    """Two arms on one metric: the gap on the cases that both answered, the gap with failures as wrong, and a verdict."""

    a: str
    b: str
    metric: str
    verdict: Literal["a_better", "b_better", "undecided"]
    sign_flips: bool  # the two gaps favour different arms
    failures_as_wrong: PairedGap
    detectable_gap: float | None = None
    cases_for_5_points: int | None = None
    disqualified: str | None = None  # why no verdict can be given, whatever the gap
    handicap: Handicap | None = None
    withheld: str | None = None  # why there is no winner, if it is not only for want of evidence
    within_margin: float | None = None
    widest_gap: float = 1.0  # for a share: the most by which two of its scores can differ

    @property
    def gaps(self) -> tuple[PairedGap, PairedGap]:
        return self, self.failures_as_wrong

    @property
    def is_withheld_as_unfair(self) -> bool:
        return bool(self.withheld and (self.handicap or self.disqualified))

    @property
    def depends_on_failures(self) -> bool:
        """Whether its two gaps alone would give different verdicts."""
        return len({np.sign(gap.lead) if gap.is_significant else 0 for gap in self.gaps}) > 1

    @property
    def winner(self) -> str | None:
        return {"a_better": self.a, "b_better": self.b}.get(self.verdict)


class Pair(NamedTuple):
    """Two arms to compare, each with its scores."""

    a_name: str
    a: Sample
    b_name: str
    b: Sample


def aligned(a: Sample, b: Sample) -> tuple[Sample, Sample]:
    """Cut both samples down to the cases that they share, in the same order."""
    if a.ids == b.ids:
        return a, b
    in_b = {name: position for position, name in enumerate(b.ids)}
    in_a = [position for position, name in enumerate(a.ids) if name in in_b]
    return a.take(in_a), b.take([in_b[a.ids[position]] for position in in_a])


def paired_gap(a: Sample, b: Sample, strict: bool) -> tuple[PairedGap, Difference | None]:
    """Test the difference of two aligned samples. If `strict`, failures count as wrong."""
    (ours, our_weights), (theirs, their_weights) = a.view(strict), b.view(strict)
    kept = (our_weights > 0) & (their_weights > 0)
    if not kept.any():
        return PairedGap(n=0, delta=None, low=None, high=None, p=None, p_adjusted=None), None
    ours, theirs = ours[kept], theirs[kept]
    clusters = a.clusters_of(kept) if a.clusters is not None else b.clusters_of(kept)
    found = difference(ours, theirs, a.balanced(our_weights, kept), clusters)
    widest = max(a.widest_gap, b.widest_gap)
    gap = PairedGap(
        n=found.spread.n,
        delta=found.spread.mean,
        low=max(-widest, found.interval.low),
        high=min(widest, found.interval.high),
        p=found.p,
        p_adjusted=None,
        se=found.spread.usual_se,
        clusters=found.spread.clusters,
        test=found.test,
        limited_to=a.limited_to(kept, found.spread.clusters),
        a_only=int((ours > theirs).sum()),
        b_only=int((theirs > ours).sum()),
        mean_of=a.mean_of(kept),
    )
    if gap.mean_of:
        gap.totals = float(ours.sum()), float(theirs.sum())
    return gap, found


def compare(pairs: list[Pair], metric: str) -> list[Comparison]:
    """Compare each pair. They are one family: the p-values are corrected over all of them."""
    comparisons = []
    for pair in pairs:
        a, b = aligned(pair.a, pair.b)
        answered, found = paired_gap(a, b, strict=False)
        strict, _ = paired_gap(a, b, strict=True)
        comparison = Comparison(
            pair.a_name, pair.b_name, metric, "undecided", False, strict, **structs.asdict(answered)
        )
        if a.metric.share:
            comparison.widest_gap = a.widest_gap
        if found:
            alpha = ALPHA / len(pairs)
            comparison.detectable_gap = detectable_gap(found.spread, alpha, found.step)
            comparison.cases_for_5_points = cases_needed(found.spread, SMALL_GAP, alpha, found.step)
        comparisons.append(comparison)
    decide(comparisons)
    return comparisons


def decide(comparisons: list[Comparison]) -> None:
    """Set each verdict. After Holm's correction, a winner must lead significantly in both of its gaps."""
    for family in zip(*(comparison.gaps for comparison in comparisons), strict=True):
        adjusted = holm([1.0 if gap.p is None else gap.p for gap in family])
        for gap, p in zip(family, adjusted, strict=True):
            gap.p_adjusted = None if gap.p is None else p
    for comparison in comparisons:
        if all(gap.is_significant and gap.lead > 0 for gap in comparison.gaps):
            comparison.verdict = "a_better"
        elif all(gap.is_significant and gap.lead < 0 for gap in comparison.gaps):
            comparison.verdict = "b_better"
        else:
            comparison.verdict = "undecided"
        comparison.sign_flips = comparison.lead * comparison.failures_as_wrong.lead < -1e-12
