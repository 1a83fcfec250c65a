"""The regression gate."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

import numpy as np

from evalkit.engine.settings import Gate
from evalkit.errors import ConfigError, some
from evalkit.progress import printable
from evalkit.report.baseline import Baseline, baseline_of
from evalkit.report.blocks import Block, Comparison, Heading, Lines, Table, p_value, points, score
from evalkit.report.comparisons import compare
from evalkit.report.limits import Rule, absolute_rules, gated_arms
from evalkit.report.samples import Sample, Samples
from evalkit.report.summary import summarise
from evalkit.report.verdicts import comparison_table
from evalkit.stats.intervals import ALPHA
from evalkit.store.run_folder import Run

_MOST_FLIPS_SHOWN = 50


@dataclass
class Ruling:
    rules: list[Rule] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    flips: list[tuple[float, list[str]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    share: bool = True

    @property
    def passed(self) -> bool:
        return all(rule.passed for rule in self.rules)


def _common_cases(baseline: Baseline, now: Baseline, ruling: Ruling) -> list[int]:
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
        ruling.notes.append(f"{text}. Only those are compared; the run has {len(now.cases):,}.")
    return same


def _check_grading(baseline: Baseline, run: Run, ruling: Ruling) -> None:
    """Scores from another judge or rubric say nothing of the build, so they are refused."""
    was, now, metric = baseline.grading, run.state.grading, baseline.metric
    if was is None or now is None:
        if (known := was or now) and known.judge:
            lacking = "run" if was else "baseline"
            ruling.notes.append(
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
        ruling.notes.append(
            f"The checks or scorer settings behind {metric} differ from the baseline's, which alone can change it. {advice}"
        )


def _coverage_rule(arm: str, before: Sample, after: Sample, gate: Gate, metric: str) -> Rule:
    """A metric may not apply to a reply, as faithfulness does not to a refusal. Failures have their own rule."""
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
    """Unlike a verdict, which needs both views, a gate fails on either."""
    views = [view for view in (comparison, comparison["failures_as_wrong"]) if view["n"]]
    if not views:
        yield Rule(f"{arm}: no significant drop", False, "No case has a score in both runs.")
        return
    worst = min(views, key=lambda view: view["delta"])
    change = f"{comparison['metric']} changed by {points(worst['delta'], share)}{' points' * share}"
    if unpaired is not None:
        change += f" on the cases measured in both runs, and by {points(unpaired, share)} over all that each measured"
    dropped = any(view["delta"] < 0 and view["p_adjusted"] < ALPHA for view in views)
    yield Rule(f"{arm}: no significant drop", not dropped, f"{change} (p {p_value(worst['p_adjusted'])}).")
    if gate.tolerance is not None:
        detail = f"{change}; the tolerance is {points(-gate.tolerance, share)}."
        lowest = worst["delta"] if unpaired is None else min(worst["delta"], unpaired)
        yield Rule(f"{arm}: within tolerance", lowest >= -gate.tolerance - 1e-6, detail)


def _flips(
    arm: str, before: Sample, after: Sample, questions: dict[str, str]
) -> Iterator[tuple[float, list[str]]]:
    for n, name in enumerate(after.ids):
        change = after.strict_values[n] - before.strict_values[n]
        if abs(change) > 1e-5 and before.strict_weights[n] and after.strict_weights[n]:
            cells = [f"{s.values[n]:.3g}" if s.weights[n] else "failed" for s in (before, after)]
            yield change, [arm, name, *cells, questions[name][:80]]


def rule_on(baseline: Baseline, run: Run, gate: Gate) -> Ruling:
    state, summary, samples, now = run.state, summarise(run), Samples(run), baseline_of(run)
    gate.check_names(state.metrics, state.arms)
    metric = state.metrics[state.primary]
    ruling = Ruling(notes=list(summary["cautions"]), share=metric.share)
    detail = "Every case was asked." if summary["complete"] else f"Finish it: evalkit resume {run.path}"
    whole = summary["complete"] and not (state.shards and state.shards.missing)
    ruling.rules.append(
        Rule("the run is complete", whole, detail if whole == summary["complete"] else "It is one shard.")
    )
    primary = {arm: samples.of(arm, state.primary) for arm in state.arms}
    limits = {rule.name for rule in absolute_rules(Gate(**state.gate), run, summary["arms"], primary)}
    own = {name: check for name, check in summary["checks"].items() if name not in limits}
    ruling.rules += [Rule(name, **check) for name, check in own.items()]
    same = _common_cases(baseline, now, ruling)
    _check_grading(baseline, run, ruling)
    if baseline.corpus and now.corpus and baseline.corpus != now.corpus:
        ruling.notes.append("The documents differ from the baseline's, which alone can change the scores.")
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
        was, is_ = float(failed_before.mean()), float(failed_now.mean())
        detail = f"{score(is_)} of replies failed, against {score(was)} in the baseline."
        failure_rules.append(
            Rule(f"{arm}: no rise in failures", is_ - was <= gate.failure_tolerance + 1e-9, detail)
        )
        failure_rules.append(_coverage_rule(arm, before, rounded, gate, state.primary))
        unpaired[arm] = _unpaired_change(before, rounded)
        pairs.append((arm, after, "baseline", before))
        ruling.flips += _flips(arm, before, after, questions)
    ruling.comparisons = compare(pairs, state.primary)
    for found in ruling.comparisons:
        ruling.rules += _drop_rules(found["a"], found, unpaired[found["a"]], gate, metric.share)
    ruling.rules += [*failure_rules, *absolute_rules(gate, run, summary["arms"], primary)]
    for found in ruling.comparisons if gate.tolerance is None else ():
        if found["n"] and found["delta"] < 0 and found["verdict"] == "undecided":
            reach = points(-found["detectable_gap"], metric.share)
            ruling.notes.append(
                f"{found['a']} is lower, but these cases can show only about {reach}. gate.tolerance sets a firm limit."
            )
    ruling.flips.sort(key=lambda flip: flip[0])
    return ruling


def gate_blocks(ruling: Ruling) -> Iterator[Block]:
    yield Heading(f"Gate {'passed' if ruling.passed else 'FAILED'}")
    yield Table(
        ["rule", "result", "detail"],
        [[r.name, "pass" if r.passed else "FAIL", r.detail] for r in ruling.rules],
    )
    yield Lines(ruling.notes)
    yield Heading("Against the baseline")
    yield comparison_table(ruling.comparisons, ruling.share)
    if flips := ruling.flips:
        worse = sum(change < 0 for change, _ in flips)
        yield Heading(f"Cases that flipped: {worse} worse, {len(flips) - worse} better")
        note = f"The first {_MOST_FLIPS_SHOWN}, worst first; the JUnit file lists all." * (
            len(flips) > _MOST_FLIPS_SHOWN
        )
        yield Table(
            ["arm", "case", "before", "now", "question"], [row for _, row in flips[:_MOST_FLIPS_SHOWN]], note
        )


def junit(ruling: Ruling) -> bytes:
    def text(value: str) -> str:
        return printable(value).replace("\ufffe", "").replace("\uffff", "")  # XML 1.0 cannot hold these

    failures = sum(not rule.passed for rule in ruling.rules)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="evalkit", tests=str(len(ruling.rules)), failures=str(failures)
    )
    for rule in ruling.rules:
        case = ElementTree.SubElement(suite, "testcase", classname="evalkit.gate", name=text(rule.name))
        if not rule.passed:
            ElementTree.SubElement(case, "failure", message=text(rule.detail))
    flips = (f"{arm} {name}: {before} -> {after}" for _, (arm, name, before, after, _) in ruling.flips)
    ElementTree.SubElement(suite, "system-out").text = text("\n".join(flips))
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
