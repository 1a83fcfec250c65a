"""Working out a run's `Summary` from its scores and its journal."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import polars as pl
from msgspec import structs

from evalkit.analysis.audit import audit
from evalkit.analysis.causes import diagnosis
from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.fairness import compare_fairly, contenders, withhold_unfair
from evalkit.analysis.judging import judge_check, label_checks
from evalkit.analysis.limits import absolute_rules
from evalkit.analysis.notes import cautions, warnings
from evalkit.analysis.preferences import Preferences, preferences, rivals_of
from evalkit.analysis.retrieval import retrieval_figures
from evalkit.analysis.samples import MOST_SLICE_VALUES, Sample, Samples, slice_members
from evalkit.analysis.stopping import allow_for_stopping
from evalkit.analysis.summary import ArmSummary, Provenance, ReportedMetric, Slices, Summary
from evalkit.analysis.tradeoffs import break_evens, pareto_front
from evalkit.analysis.usage import arm_usage
from evalkit.engine.settings import Gate
from evalkit.records import Entry
from evalkit.scoring.pairwise import PREFERENCE
from evalkit.store.attempts import total
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.state import FORMAT, Check


def summarise(run: Run) -> Summary:
    """Estimate each arm's metrics, compare the arms, and gather the checks and notes. It writes nothing."""
    state, samples = run.state, Samples(run)
    skipped = set(run.scores.filter(status="skipped").select("arm", "case").rows())
    answers = [
        entry for entry in latest_answers(run.entries).values() if (entry.arm, entry.case) not in skipped
    ]
    arms = {
        name: _arm(run, samples, name, [entry for entry in answers if entry.arm == name])
        for name in state.arms
    }
    primary = {name: samples.of(name, state.primary) for name in state.arms}
    rivals = contenders(run, samples) if state.pairs else {}
    comparisons, not_compared = compare_fairly(
        [(rivals[a], rivals[b]) for a, b in state.pairs], state.primary
    )
    candidates = {name: arm.candidate(state.primary) for name, arm in arms.items()}
    missing_shards = state.shards.missing if state.shards and state.shards.merged else []
    faults, spending = cautions(run, arms, answers), total(run.spending)
    summary = Summary(
        format=FORMAT,
        complete=not missing_shards and all(arm.is_finished for arm in arms.values()),
        stopped=state.stopped,
        missing_shards=missing_shards,
        benchmark=state.benchmark,
        scenario=state.scenario,
        label=state.label,
        primary_metric=state.primary,
        repeats=state.repeats,
        arms=arms,
        comparisons=comparisons,
        not_compared=not_compared,
        pareto_front=pareto_front(candidates, state.metrics[state.primary].lowest),
        break_even=break_evens(candidates),
        slices=_slices(run, primary),
        checks=state.checks | dict(_checks(run, arms, primary)),
        spent_usd=spending.spent_usd,
        billed_usd=spending.billed_usd,
        assumed_usd=spending.assumed_usd,
        metrics={name: ReportedMetric(**structs.asdict(metric)) for name, metric in state.metrics.items()},
        provenance=Provenance(
            state.started,
            state.dataset,
            state.fingerprints,
            state.stages,
            state.versions,
            state.commit,
            state.overrides,
        ),
        cautions=faults,
        warnings=list(dict.fromkeys([*faults, *state.notes, *not_compared, *warnings(run, arms)])),
        omitted=state.omitted,
        other_slices={
            name: _slices(run, {arm: samples.of(arm, name) for arm in state.arms})
            for name, metric in state.metrics.items()
            if metric.sliced and name != state.primary
        },
    )
    allow_for_stopping(summary, run)
    withhold_unfair(comparisons)
    summary.pairwise = _pairwise(run, samples, comparisons)
    return summary


def _pairwise(run: Run, samples: Samples, comparisons: list[Comparison]) -> Preferences | None:
    """A pairwise judge's counts. Its verdict is among the run's comparisons if it gives the primary metric."""
    if (pair := rivals_of(run.state)) is None:
        return None
    if run.state.primary != PREFERENCE or not comparisons:
        arms = contenders(run, samples)
        a, b = (
            replace(
                arms[name],
                sample=replace(samples.of(name, PREFERENCE), handicapped=arms[name].sample.handicapped),
            )
            for name in pair
        )
        comparisons, _ = compare_fairly([(a, b)], PREFERENCE)
        withhold_unfair(comparisons)
    return preferences(run, *pair, next(iter(comparisons), None))


def _arm(run: Run, samples: Samples, name: str, answers: list[Entry]) -> ArmSummary:
    state, arm, table = run.state, run.state.arms[name], samples.tables[name]
    statuses = Counter(table["status"].to_list())
    reported = [m for m in state.metrics if table[m].count() or m in (state.primary, *arm.withheld)]
    figures = {metric: samples.of(name, metric).figure() for metric in reported}
    primary = samples.of(name, state.primary)
    replies = [entry.reply for entry in answers if entry.reply]
    spending = total(row for row in run.spending if row.arm == name)
    usage = arm_usage(
        [entry for entry in run.entries if entry.arm == name], replies, spending, arm.ingest_metered
    )
    audited, labels = audit(run, table), label_checks(run, name, table)
    return ArmSummary(
        description=arm.description,
        cases=len(run.cases),
        asked=table.filter(pl.col("status") != "skipped")["case"].n_unique(),
        measured=float(primary.measured.sum()),
        generation=arm.generation,
        answered=statuses["ok"] + statuses["unparsed"] + statuses["truncated"],
        failed=statuses["failed"],
        truncated=statuses["truncated"],
        unparsed=statuses["unparsed"],
        pending=statuses["pending"],
        skipped=statuses["skipped"],
        retryable=sum(not entry.failure.permanent for entry in answers if entry.failure) + arm.unjudged,
        unjudged=arm.unjudged,
        context_cut=sum(reply.context_cut for reply in replies),
        diagnosis=None if audited else diagnosis(table, state.primary),
        audit=audited,
        judge=judge_check(run, table, labels),
        labels=labels,
        failures=dict(Counter(table["failure"].drop_nulls().to_list()).most_common(5)),
        metrics={
            metric: figure
            for metric, figure in figures.items()
            if figure.n or metric in (state.primary, *arm.withheld)
        },
        limited_to=primary.limited_to(primary.weights > 0, figures[state.primary].clusters or None),
        retrieval=retrieval_figures(answers, state.repeats),
        facts=arm.facts,
        **structs.asdict(usage),
    )


def _checks(run: Run, arms: dict[str, ArmSummary], primary: dict[str, Sample]) -> Iterator[tuple[str, Check]]:
    """The checks on required metrics, on each arm's corpus, and on the gate's limits."""
    for name, metric in run.state.metrics.items():
        if not metric.required:
            continue
        failing = run.scores.filter(run.scores[name] < 1)["case"]
        if failing.is_empty():
            yield name, Check(True, "It holds for every reply.")
        else:
            yield name, Check(False, f"It fails on {len(failing)} replies, such as {failing[0]}.")
    for name, arm in run.state.arms.items():
        if arm.corpus_changes:
            yield f"{name}: corpus unchanged", Check(False, " ".join(arm.corpus_changes))
    for rule in absolute_rules(Gate(**run.state.gate), run, arms, primary):
        yield rule.name, Check(rule.passed, rule.detail)


def _slices(run: Run, by_arm: dict[str, Sample]) -> Slices:
    return {
        field: {
            label: {arm: sample.take(labels[label]).figure() for arm, sample in by_arm.items()}
            for label in sorted(labels)
        }
        for field, labels in slice_members(run.cases).items()
        if 1 < len(labels) <= MOST_SLICE_VALUES
    }
