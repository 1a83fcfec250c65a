"""The regression gate: a run against a baseline."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from evalkit.analysis.baseline import Baseline, baseline_of
from evalkit.analysis.comparisons import Comparison, Pair, compare
from evalkit.analysis.limits import Rule, absolute_rules, gated_arms, rules_of_run
from evalkit.analysis.samples import Sample, Samples
from evalkit.analysis.summarise import summarise
from evalkit.analysis.summary import Summary
from evalkit.engine.settings import Gate
from evalkit.errors import ConfigError, some
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.text.figures import p_value, points, score


class Flip(NamedTuple):
    """A case whose score differs from the baseline's. A score of None is a failure."""

    arm: str
    case: str
    question: str
    before: float | None
    now: float | None
    change: float


@dataclass
class GateResult:
    """How a run fared against a baseline. It passes if all of its rules do."""

    rules: list[Rule] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    flips: list[Flip] = field(default_factory=list)  # worst first
    notes: list[str] = field(default_factory=list)
    share: bool = True  # whether the metric is shown as a percentage

    @property
    def passed(self) -> bool:
        return all(rule.passed for rule in self.rules)


def _common_cases(baseline: Baseline, now: Baseline, result: GateResult) -> list[int]:
    """The positions of the run's cases that the baseline has too, with the same question and gold."""
    if baseline.metric != now.metric:
        raise ConfigError(
            f"The baseline measures {baseline.metric}, and the run {now.metric}. Write a new baseline."
        )
    baseline.follow_renamed(now)
    same = [
        n for n, (name, (mark, _)) in enumerate(now.cases.items()) if baseline.cases.get(name, "?")[0] == mark
    ]
    text = f"{len(same):,} of the baseline's {len(baseline.cases):,} cases are in the run with the same question and gold"
    if 2 * len(same) <= len(baseline.cases):
        raise ConfigError(f"Only {text}. Run the same cases, or write a new baseline.")
    if len(same) < max(len(baseline.cases), len(now.cases)):
        result.notes.append(f"{text}. Only those are compared; the run has {len(now.cases):,}.")
    return same


def _check_grading(baseline: Baseline, run: Run, result: GateResult) -> None:
    """Refuse scores from another judge or rubric, which say nothing of the build. Note lesser differences."""
    was, now, metric = baseline.grading, run.state.grading, baseline.metric
    if was is None or now is None:
        if (known := was or now) and known.judge:
            lacking = "run" if was else "baseline"
            result.notes.append(
                f"The {lacking} does not record its judge or rubric. The other's judge is {known.judge}."
            )
        return
    advice = f"Grade them alike (evalkit rescore {run.path} ...), or write a new baseline."
    if was.judge != now.judge:
        raise ConfigError(
            f"The baseline's judge is {was.judge or 'none'}, and the run's is {now.judge or 'none'}. {advice}"
        )
    if was.rules != now.rules and now.judge:
        raise ConfigError(f"The baseline and the run were judged on {metric} by different rubrics. {advice}")
    if was.rules != now.rules:
        result.notes.append(
            f"The checks or scorer settings behind {metric} differ from the baseline's, which alone can change it. {advice}"
        )


def _coverage_rule(arm: str, before: Sample, after: Sample, gate: Gate, metric: str) -> Rule:
    """The rule that the metric still applies to as many cases. Faithfulness, for one, does not apply to a refusal."""
    was, now = before.measured, after.measured
    lost = np.maximum(was - now, 0)
    detail = f"{metric} applies to {now.sum():,g} cases, against {was.sum():,g} in the baseline."
    if names := [name for name, share in zip(after.ids, lost, strict=True) if share]:
        detail += f" It no longer applies, or to fewer repeats, in {len(names):,}: {some(names)}."
        detail += f" gate.coverage_tolerance is {gate.coverage_tolerance:g}."
    # Newly measured cases make up for lost ones, unless most are lost: little is then left to compare.
    fall = lost.mean() if 2 * lost.sum() > was.sum() else was.mean() - now.mean()
    return Rule(f"{arm}: no fall in the cases measured", bool(fall <= gate.coverage_tolerance + 1e-6), detail)


def _unpaired_change(before: Sample, after: Sample) -> float | None:
    """The change over all that each run measured, where they measured different cases."""
    was, now = before.mean(strict=True), after.mean(strict=True)
    if was is None or now is None or np.array_equal(before.strict_weights, after.strict_weights):
        return None
    return now - was


def _drop_rules(
    arm: str, comparison: Comparison, unpaired: float | None, gate: Gate, share: bool
) -> Iterator[Rule]:
    """The rules against a lower score. Unlike a verdict, which needs both gaps, a gate fails on either."""
    gaps = [gap for gap in comparison.gaps if gap.n]
    if not gaps:
        yield Rule(f"{arm}: no significant drop", False, "No case has a score in both runs.")
        return
    worst = min(gaps, key=lambda gap: gap.lead)
    change = f"{comparison.metric} changed by {points(worst.lead, share)}{' points' if share else ''}"
    if unpaired is not None:
        change += f" on the cases measured in both runs, and by {points(unpaired, share)} over all that each measured"
    dropped = any(gap.lead < 0 and gap.is_significant for gap in gaps)
    yield Rule(f"{arm}: no significant drop", not dropped, f"{change} (p {p_value(worst.p_adjusted)}).")
    if gate.tolerance is not None:
        detail = f"{change}; the tolerance is {points(-gate.tolerance, share)}."
        lowest = worst.lead if unpaired is None else min(worst.lead, unpaired)
        yield Rule(f"{arm}: within tolerance", lowest >= -gate.tolerance - 1e-6, detail)


def _flips(arm: str, before: Sample, after: Sample, questions: dict[str, str]) -> Iterator[Flip]:
    for n, name in enumerate(after.ids):
        change = float(after.strict_values[n] - before.strict_values[n])
        if abs(change) > 1e-5 and before.strict_weights[n] and after.strict_weights[n]:
            was, now = (float(side.values[n]) if side.weights[n] else None for side in (before, after))
            yield Flip(arm, name, questions[name], was, now, change)


def _completeness_rule(run: Run, summary: Summary) -> Rule:
    name = "the run is complete"
    if not summary.complete:
        return Rule(name, False, f"Finish it: evalkit resume {run.path}")
    if run.state.shards and run.state.shards.missing:
        return Rule(name, False, "It is one shard.")
    return Rule(name, True, "Every case was asked.")


def _failure_rule(arm: str, before: np.ndarray, after: np.ndarray, gate: Gate) -> Rule:
    was, now = float(before.mean()), float(after.mean())
    detail = f"{score(now)} of replies failed, against {score(was)} in the baseline."
    return Rule(f"{arm}: no rise in failures", now - was <= gate.failure_tolerance + 1e-9, detail)


def _undetectable_drops(comparisons: list[Comparison], share: bool) -> Iterator[str]:
    for found in comparisons:
        if found.lead < 0 and found.verdict == "undecided" and found.detectable_gap is not None:
            reach = points(-found.detectable_gap, share)
            yield f"{found.a} is lower, but these cases can show only about {reach}. gate.tolerance sets a firm limit."


def evaluate_gate(baseline: Baseline, run: Run, gate: Gate) -> GateResult:
    """Hold a run to the gate's limits, and to the baseline on the cases that they share.

    Raises `ConfigError` if the two cannot be compared.
    """
    baseline = copy(baseline)  # its cases are given the run's ids
    state, summary, samples, now = run.state, summarise(run), Samples(run), baseline_of(run)
    gate.check_names(state.metrics, state.arms)
    metric = state.metrics[state.primary]
    earlier_scores = (found.score or 0 for _, results in baseline.cases.values() for found in results)
    if any(not metric.lowest <= value <= 1 for value in earlier_scores):
        metric = structs.replace(metric, share=False)
    result = GateResult([_completeness_rule(run, summary)], notes=list(summary.cautions), share=metric.share)
    primary = {arm: samples.of(arm, state.primary) for arm in state.arms}
    # The run's checks include the limits that it was made with. Those of `gate` take their place.
    limits = {rule.name for rule in rules_of_run(run, summary)}
    result.rules += [
        Rule(name, c.passed, c.detail) for name, c in summary.checks.items() if name not in limits
    ]
    same = _common_cases(baseline, now, result)
    _check_grading(baseline, run, result)
    if baseline.corpus and now.corpus and baseline.corpus != now.corpus:
        result.notes.append("The documents differ from the baseline's, which alone can change the scores.")
    if metric.rivals:
        result.notes.append(
            f"Each {state.primary} is against {metric.rivals[1]}, which must be the same in both runs."
        )
    questions = {case.id: case.question.text for case in run.cases}
    pairs, failure_rules, unpaired = [], [], {}
    for arm in gated_arms(gate, run):
        if arm not in baseline.arms:
            raise ConfigError(
                f"The baseline has no arm '{arm}', only {', '.join(baseline.arms)}. Set gate.arms."
            )
        after = primary[arm].take(same)
        before, failed_before = baseline.sample(arm, after.ids, metric)
        # A baseline's scores are rounded, and so must the run's be, or the rounding would be a difference.
        rounded, failed_now = now.sample(arm, after.ids, metric)
        if baseline.grading is None:  # an earlier release's baseline, which counts cases and not repeats
            before, rounded = replace(before, coverage=None), replace(rounded, coverage=None)
        after = replace(after, values=rounded.values, strict_values=rounded.strict_values)
        failure_rules.append(_failure_rule(arm, failed_before, failed_now, gate))
        failure_rules.append(_coverage_rule(arm, before, rounded, gate, state.primary))
        unpaired[arm] = _unpaired_change(before, rounded)
        pairs.append(Pair(arm, after, "baseline", before))
        result.flips += _flips(arm, before, after, questions)
    result.comparisons = compare(pairs, state.primary)
    for found in result.comparisons:
        result.rules += _drop_rules(found.a, found, unpaired[found.a], gate, metric.share)
    result.rules += [*failure_rules, *absolute_rules(gate, run, summary.arms, primary)]
    if gate.tolerance is None:
        result.notes += _undetectable_drops(result.comparisons, metric.share)
    result.flips.sort(key=lambda flip: flip.change)
    return result


def evaluate_preference(run: Run, gate: Gate) -> GateResult:
    """Hold a pairwise run's arm under test against its other arm, which has the baseline's replies."""
    summary, samples = summarise(run), Samples(run)
    assert summary.pairwise
    arm, baseline, metric = summary.pairwise.a, summary.pairwise.b, run.state.primary
    after, before = (samples.of(name, metric) for name in (arm, baseline))
    result = GateResult([_completeness_rule(run, summary)], notes=list(summary.cautions))
    result.comparisons = compare([Pair(arm, after, baseline, before)], metric)
    result.rules += _drop_rules(arm, result.comparisons[0], None, gate, True)
    # Not the rows' status, which a failure of the judge's sets for both arms.
    answers = latest_answers(run.entries).values()
    failed = {name: np.array([bool(e.failure) for e in answers if e.arm == name]) for name in (arm, baseline)}
    result.rules.append(_failure_rule(arm, failed[baseline], failed[arm], gate))
    result.flips = sorted(
        _flips(arm, before, after, {case.id: case.question.text for case in run.cases}),
        key=lambda flip: flip.change,
    )
    if gate.tolerance is None:
        result.notes += _undetectable_drops(result.comparisons, True)
    return result
