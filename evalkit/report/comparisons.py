"""Paired comparisons, and the rule for naming a winner."""

from typing import Any

import numpy as np

from evalkit.report.blocks import Comparison
from evalkit.report.samples import Sample
from evalkit.stats.intervals import ALPHA
from evalkit.stats.paired import Difference, cases_needed, detectable_gap, difference, holm

SMALL_GAP = 0.05


def aligned(a: Sample, b: Sample) -> tuple[Sample, Sample]:
    """The cases that both have, in one order."""
    if a.ids == b.ids:
        return a, b
    in_b = {name: position for position, name in enumerate(b.ids)}
    in_a = [position for position, name in enumerate(a.ids) if name in in_b]
    return a.take(in_a), b.take([in_b[a.ids[position]] for position in in_a])


def paired_view(a: Sample, b: Sample, strict: bool) -> tuple[dict[str, Any], Difference | None]:
    (ours, our_weights), (theirs, their_weights) = a.view(strict), b.view(strict)
    kept = (our_weights > 0) & (their_weights > 0)
    if not kept.any():
        return {"n": 0, "delta": None, "low": None, "high": None, "p": None}, None
    ours, theirs = ours[kept], theirs[kept]
    clusters = a.clusters_of(kept) if a.clusters is not None else b.clusters_of(kept)
    found = difference(ours, theirs, a.balanced(our_weights, kept), clusters)
    limit = 1.0 if a.metric.share else np.inf
    return {
        "n": found.spread.n,
        "delta": found.spread.mean,
        "low": max(-limit, found.interval.low),
        "high": min(limit, found.interval.high),
        "p": found.p,
        "se": found.spread.usual_se,
        "clusters": found.spread.clusters,
        "test": found.test,
        "limited_to": a.limited_to(kept, found.spread.clusters),
        "a_only": int((ours > theirs).sum()),
        "b_only": int((theirs > ours).sum()),
    }, found


def compare(pairs: list[tuple[str, Sample, str, Sample]], metric: str) -> list[Comparison]:
    """One family of comparisons: each view's p-values are corrected over all of `pairs`."""
    comparisons = []
    for a_name, a, b_name, b in pairs:
        a, b = aligned(a, b)
        answered, found = paired_view(a, b, strict=False)
        comparison = {"a": a_name, "b": b_name, "metric": metric, **answered}
        comparison["failures_as_wrong"] = paired_view(a, b, strict=True)[0]
        if found:
            comparison["detectable_gap"] = detectable_gap(found.spread, ALPHA / len(pairs), found.step)
            comparison["cases_for_5_points"] = cases_needed(
                found.spread, SMALL_GAP, ALPHA / len(pairs), found.step
            )
        comparisons.append(comparison)
    return decide(comparisons)


def decide(comparisons: list[Comparison]) -> list[Comparison]:
    """A winner must be significant, after Holm, both on answered cases and with failures as wrong."""
    for views in (comparisons, [comparison["failures_as_wrong"] for comparison in comparisons]):
        for view, adjusted in zip(
            views, holm([1.0 if v["p"] is None else v["p"] for v in views]), strict=True
        ):
            view["p_adjusted"] = None if view["p"] is None else adjusted
    for comparison in comparisons:
        views = [comparison, comparison["failures_as_wrong"]]
        signs = {
            int(np.sign(view["delta"])) if view["n"] and view["p_adjusted"] < ALPHA else 0 for view in views
        }
        comparison["verdict"] = "a_better" if signs == {1} else "b_better" if signs == {-1} else "undecided"
        comparison["sign_flips"] = bool(comparison["n"]) and views[0]["delta"] * views[1]["delta"] < -1e-12
    return comparisons
