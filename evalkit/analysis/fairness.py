"""Whether a comparison is one at all, and whether a handicap could explain its gap."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from evalkit.analysis.comparisons import Comparison, Handicap, Pair, aligned, compare, paired_gap
from evalkit.analysis.samples import Sample, Samples
from evalkit.errors import some
from evalkit.records import Reply
from evalkit.stats.intervals import ALPHA
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.state import ArmState


@dataclass(frozen=True)
class Contender:
    """An arm, with all that bears on whether it can be compared fairly."""

    name: str
    run: Run
    state: ArmState
    sample: Sample
    requests: dict[tuple[str | None, int], str | None]  # each reply's request key, by case and repeat
    handicaps: list[str]  # each with its remedy
    disqualification: str | None


def truncation_advice(arm: ArmState, count: int) -> str:
    """Say how many of an arm's replies were cut off, and which key to change."""
    cut = "1 reply was cut off" if count == 1 else f"{count:,} replies were cut off"
    return f"{cut} {truncation_remedy(arm)}"


def truncation_remedy(arm: ArmState) -> str:
    """The words that follow "cut off": where, and which key to change."""
    if arm.generation is None:
        return "before the end. Raise the output limit of the model that answers."
    section = arm.model_section
    return (
        f"at {arm.generation.max_tokens:,} tokens. Raise {section}.max_tokens or, for a model that reasons, "
        f"lower {section}.reasoning_effort."
    )


def failed_requirements(run: Run) -> list[str]:
    """The metrics that must be 1 for every reply, and are not."""
    required = (name for name, metric in run.state.metrics.items() if metric.required)
    return [name for name in required if (run.scores[name] < 1).any()]


def contenders(run: Run, samples: Samples) -> dict[str, Contender]:
    """Each arm of a run, ready to be compared."""
    replies: dict[str, dict[tuple[str | None, int], Reply]] = {arm: {} for arm in run.state.arms}
    for (arm, case, repeat), entry in latest_answers(run.entries).items():
        if entry.reply and arm in replies:
            replies[arm][case, repeat] = entry.reply
    return {arm: _contender(run, samples, arm, own) for arm, own in replies.items()}


def _contender(
    run: Run, samples: Samples, arm: str, replies: dict[tuple[str | None, int], Reply]
) -> Contender:
    state, sample = run.state.arms[arm], samples.of(arm, run.state.primary)
    truncated = set(samples.tables[arm].filter(status="truncated").select("case", "repeat").rows())
    context_cut = {key for key, reply in replies.items() if reply.context_cut}
    handicaps = [truncation_advice(state, len(truncated))] if truncated else []
    if context_cut:
        handicaps.append(f"Its context was cut for {len(context_cut):,} replies. Raise or drop cut_to_chars.")
    answered = Counter(case for case, _ in replies)
    held_back = Counter(case for case, _ in truncated | context_cut)
    shares = np.array([held_back[case] / max(1, answered[case]) for case in sample.ids])
    reasons = [f"the check {name} failed" for name in failed_requirements(run)]
    if state.corpus_changes:
        reasons.append(f"the documents that {arm} searched changed during the run")
    requests = {key: reply.request_key for key, reply in replies.items()}
    return Contender(
        arm, run, state, replace(sample, handicapped=shares), requests, handicaps, next(iter(reasons), None)
    )


def _why_alike(a: Contender, b: Contender) -> str | None:
    """Why the two arms are really the same one, or None if they differ."""
    keys = [(key, b.requests[place]) for place, key in a.requests.items() if place in b.requests]
    if keys and all(ours and ours == theirs for ours, theirs in keys):
        return "they sent identical requests"
    ours, theirs = a.state.settings, b.state.settings
    if "system._target_" not in ours:
        return None
    differing = [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]
    if a.run is b.run and not differing:
        return "they are the same system, sent identical requests"
    # Equal settings in two runs may be two builds of a service, which is a comparison.
    conditions = [(c.run.state.label, c.run.state.fingerprints, c.state.origin) for c in (a, b)]
    if differing and conditions[0] == conditions[1] and set(differing) <= set(a.state.unused_settings):
        return f"they differ only in {', '.join(differing)}, which their system does not use"
    return None


def _with_ingest_handicap(trailing: Contender, leading: Contender) -> Contender:
    """Add the cases whose documents only the trailing arm holds in part. A case that names none may need any."""
    unshared = trailing.state.partial_documents.items() - leading.state.partial_documents.items()
    partial = {document for document, _ in unshared}
    if not partial:
        return trailing
    needed = {case.id: {*case.question.scope, *case.evidence_documents} for case in trailing.run.cases}
    affected = [not needed[case] or bool(needed[case] & partial) for case in trailing.sample.ids]
    assert trailing.sample.handicapped is not None
    sample = replace(trailing.sample, handicapped=np.maximum(trailing.sample.handicapped, affected))
    reasons = [f"Its ingest is incomplete for {some(sorted(partial))}.", *trailing.state.ingest_problems]
    return replace(trailing, sample=sample, handicaps=trailing.handicaps + reasons)


def _best_case(trailing: Sample, leading: Sample) -> Sample:
    """The trailing arm's scores, had each of its handicapped replies been as good as a reply can be."""
    assert trailing.handicapped is not None
    seen = np.concatenate([trailing.values, leading.values])
    metric = trailing.metric
    worst, best = (metric.lowest, 1.0) if metric.share else (min(0.0, seen.min()), seen.max())
    gain = trailing.handicapped * (best - worst)
    return replace(
        trailing,
        values=np.minimum(best, trailing.values + gain),
        strict_values=np.minimum(best, trailing.strict_values + gain),
    )


def _with_undecided_as(sample: Sample, value: float) -> Sample:
    """The scores, had each undecided reply, which counts as 0, been given this value."""
    if sample.undecided is None:
        return sample
    answered = np.divide(
        sample.weights, sample.strict_weights, out=np.zeros(len(sample.ids)), where=sample.strict_weights > 0
    )
    change = value * sample.undecided
    return replace(
        sample, values=sample.values + change, strict_values=sample.strict_values + change * answered
    )


def _p_of_lead(ahead: Sample, behind: Sample) -> float:
    """The greater p-value of the two gaps, or 1 if either is no lead."""
    gaps = [paired_gap(ahead, behind, strict)[0] for strict in (False, True)]
    return max(gap.p if gap.p is not None and gap.lead > 0 else 1.0 for gap in gaps)


def _undecided_could_explain(leading: Sample, trailing: Sample, alpha: float) -> bool:
    """True if the lead would not stand were the leader's undecided replies wrong, and the other's right."""
    if not any(side.undecided is not None and side.undecided.any() for side in (leading, trailing)):
        return False
    ahead, behind = aligned(leading, trailing)
    return _p_of_lead(_with_undecided_as(ahead, ahead.metric.lowest), _with_undecided_as(behind, 1)) >= alpha


def _note_obstacles(comparison: Comparison, a: Contender, b: Contender, alpha: float) -> None:
    """Record what `withhold_unfair` needs, once the p-values are corrected."""
    if reason := a.disqualification or b.disqualification:
        comparison.disqualified = reason
    if not comparison.n:
        return
    leading, trailing = (a, b) if comparison.lead > 0 else (b, a)
    if not comparison.disqualified and _undecided_could_explain(leading.sample, trailing.sample, alpha):
        comparison.disqualified = "the replies that no judge has decided could change the gap"
    trailing = _with_ingest_handicap(trailing, leading)
    if trailing.state.unfair_prompt and not leading.state.unfair_prompt:
        comparison.handicap = Handicap(trailing.name, 1.0, trailing.state.unfair_prompt)
    elif trailing.handicaps:
        ahead, behind = aligned(leading.sample, trailing.sample)
        at_best = _best_case(behind, ahead)
        if ahead.metric.rivals and a.run is b.run:  # what one arm gains in preference, the other loses
            ahead = replace(
                ahead,
                values=ahead.values - (at_best.values - behind.values),
                strict_values=np.maximum(
                    0, ahead.strict_values - (at_best.strict_values - behind.strict_values)
                ),
            )
        p = _p_of_lead(ahead, at_best)
        comparison.handicap = Handicap(trailing.name, p, " ".join(trailing.handicaps))


def compare_fairly(
    pairs: list[tuple[Contender, Contender]], metric: str
) -> tuple[list[Comparison], list[str]]:
    """Compare the pairs whose arms really differ. Returns the comparisons, and a note on each other pair."""
    distinct, notes = [], []
    for a, b in pairs:
        if reason := _why_alike(a, b):
            notes.append(f"{a.name} and {b.name} are not compared: {reason}.")
        else:
            distinct.append((a, b))
    comparisons = compare([Pair(a.name, a.sample, b.name, b.sample) for a, b in distinct], metric)
    for comparison, pair in zip(comparisons, distinct, strict=True):
        _note_obstacles(comparison, *pair, ALPHA / len(distinct))
    return comparisons, notes


def withhold_unfair(comparisons: list[Comparison]) -> None:
    """Take back each verdict that is disqualified, or that would not stand without the loser's handicap."""
    for comparison in comparisons:
        handicap = comparison.handicap
        if comparison.disqualified:
            comparison.verdict = "undecided"
            comparison.withheld = f"No verdict is given, since {comparison.disqualified}."
        elif handicap and comparison.winner:
            p, adjusted = comparison.p, comparison.p_adjusted
            correction = adjusted / p if p and adjusted else len(comparisons)
            if handicap.p * correction >= ALPHA:
                comparison.verdict = "undecided"
                comparison.withheld = f"A handicap of {handicap.arm} could explain the gap. {handicap.reason}"
