"""A run's summary: `report.json`, from which every other view is drawn."""

from collections import Counter
from typing import Any

import msgspec

from evalkit.engine.settings import Gate
from evalkit.errors import DONE, GATE_FAILED, INCOMPLETE
from evalkit.records import MIN_CLUSTERS, Entry
from evalkit.report.blocks import Summary, score
from evalkit.report.causes import cause_figures
from evalkit.report.comparisons import compare
from evalkit.report.judging import judge_figures
from evalkit.report.limits import absolute_rules
from evalkit.report.retrieval import retrieval_figures
from evalkit.report.samples import Sample, Samples
from evalkit.report.stopping import allow_for_stopping
from evalkit.report.tradeoffs import tradeoffs
from evalkit.report.usage import arm_usage, spent
from evalkit.scoring.exact import CONTAINS_ANSWER
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import FORMAT, Run

_MOST_SLICE_VALUES = 40
_FAR_APART = 0.15


def summarise(run: Run) -> Summary:
    state, samples = run.state, Samples(run)
    skipped = set(run.scores.filter(status="skipped")["case"])
    answers = [entry for entry in latest_answers(run.entries).values() if entry.case not in skipped]
    arms = {
        name: _arm(run, samples, name, [entry for entry in answers if entry.arm == name])
        for name in state.arms
    }
    primary = {name: samples.of(name, state.primary) for name in state.arms}
    missing = state.shards.missing if state.shards and state.shards.merged else []
    summary: Summary = {
        "format": FORMAT,
        "complete": not missing
        and all(arm["answered"] and not arm["pending"] and not arm["retryable"] for arm in arms.values()),
        "stopped": state.stopped,
        "missing_shards": missing,
        "benchmark": state.benchmark,
        "scenario": state.scenario,
        "label": state.label,
        "primary_metric": state.primary,
        "repeats": state.repeats,
        "arms": arms,
        "comparisons": compare([(a, primary[a], b, primary[b]) for a, b in state.pairs], state.primary),
        **tradeoffs({name: arm | arm["metrics"][state.primary] for name, arm in arms.items()}),
        "slices": _slices(run, primary),
        "checks": msgspec.to_builtins(state.checks),
        "spent_usd": spent(run.entries),
        "metrics": {name: msgspec.structs.asdict(metric) for name, metric in state.metrics.items()},
        "provenance": {
            "started": state.started,
            "dataset": state.dataset,
            "fingerprints": state.fingerprints,
            "stages": state.stages,
            "versions": state.versions,
        },
    }
    summary["cautions"] = _cautions(run, arms)
    summary["warnings"] = summary["cautions"] + state.notes + _warnings(run, arms)
    summary["omitted"] = state.omitted
    allow_for_stopping(summary, run)
    for name in (name for name, metric in state.metrics.items() if metric.required):
        failing = run.scores.filter(run.scores[name] < 1)["case"]
        detail = (
            f"It fails on {len(failing)} replies, such as {failing[0]}."
            if len(failing)
            else "It holds for every reply."
        )
        summary["checks"][name] = {"passed": failing.is_empty(), "detail": detail}
        for comparison in summary["comparisons"] if len(failing) else ():
            comparison |= {
                "verdict": "undecided",
                "withheld": f"No verdict is given, since the check {name} failed.",
            }
    for rule in absolute_rules(Gate(**state.gate), run, arms, primary):
        summary["checks"][rule.name] = {"passed": rule.passed, "detail": rule.detail}
    return summary


def exit_status(summary: Summary) -> int:
    if not summary["complete"]:
        return INCOMPLETE
    return DONE if all(check["passed"] for check in summary.get("checks", {}).values()) else GATE_FAILED


def _arm(run: Run, samples: Samples, name: str, answers: list[Entry]) -> dict[str, Any]:
    state, table = run.state, samples.tables[name]
    statuses = Counter(table["status"].to_list())
    figures = {metric: samples.of(name, metric).figure() for metric in state.metrics}
    entries = [entry for entry in run.entries if entry.arm == name]
    return {
        "description": state.arms[name].description,
        "cases": len(run.cases),
        "answered": statuses["ok"] + statuses["unparsed"] + statuses["truncated"],
        **{status: statuses[status] for status in ("failed", "truncated", "unparsed", "pending", "skipped")},
        "retryable": sum(not entry.failure.permanent for entry in answers if entry.failure)
        + state.arms[name].unjudged,
        "unjudged": state.arms[name].unjudged,
        "context_cut": sum(entry.reply.context_cut for entry in answers if entry.reply),
        "diagnosis": cause_figures(table, state.primary),
        "judge": judge_figures(run, name, table),
        "failures": dict(Counter(table["failure"].drop_nulls().to_list()).most_common(5)),
        **arm_usage(
            entries, [entry.reply for entry in answers if entry.reply], state.arms[name].ingest_metered
        ),
        "metrics": {
            metric: figure
            for metric, figure in figures.items()
            if figure["n"] or metric in (state.primary, *state.arms[name].withheld)
        },
        "retrieval": retrieval_figures(answers, state.repeats),
        "facts": state.arms[name].facts,
    }


def _slices(run: Run, primary: dict[str, Sample]) -> dict[str, Any]:
    members: dict[str, dict[str, list[int]]] = {}
    for position, case in enumerate(run.cases):
        for field, value in (case.slices or {}).items():
            for label in [value] if isinstance(value, str) else dict.fromkeys(value):
                members.setdefault(field, {}).setdefault(label, []).append(position)
    return {
        field: {
            label: {arm: sample.take(labels[label]).figure() for arm, sample in primary.items()}
            for label in sorted(labels)
        }
        for field, labels in members.items()
        if 1 < len(labels) <= _MOST_SLICE_VALUES
    }


def _cautions(run: Run, arms: dict[str, Any]) -> list[str]:
    """Faults in the set-up that change what a figure means. They stand beside the verdict."""
    cautions = [caution for arm in run.state.arms.values() for caution in arm.cautions]
    is_ours = CONTAINS_ANSWER in run.state.metrics and run.state.metrics[CONTAINS_ANSWER].descriptive
    for name in arms if is_ours and run.state.primary == "accuracy" else ():
        both = run.scores.filter(arm=name).drop_nulls(["accuracy", CONTAINS_ANSWER])
        if both.is_empty():
            continue
        exact, held = both.select("accuracy", CONTAINS_ANSWER).mean().row(0)
        if held - exact >= _FAR_APART:
            cautions.append(
                f"{name}: {score(held)} of its replies contain an accepted answer, but only {score(exact)} are one, "
                "as accuracy requires. If it answers in sentences, set benchmark.metric=contains_answer, which a "
                "reply that also says something wrong still passes, or add judge=correctness."
            )
    return cautions


def _warnings(run: Run, arms: dict[str, Any]) -> list[str]:
    warnings = []
    if (shards := run.state.shards) and not shards.merged:
        warnings.append(
            f"This is only shard {shards.present[0]} of {shards.count}. `evalkit report` merges them."
        )
    clusters = {case.cluster for case in run.cases if case.cluster}
    documents = {case.question.scope for case in run.cases if case.question.scope}
    if 0 < len(clusters) < min(MIN_CLUSTERS, len(run.cases)) or (
        not clusters and 0 < len(documents) < len(run.cases)
    ):
        cause = f"There are only {len(clusters)} clusters, so cases" if clusters else "Cases"
        warnings.append(f"{cause} are treated as independent: the result holds for these documents only.")
    for name, arm in arms.items():
        if arm["unjudged"]:
            warnings.append(f"{name}: the judge has yet to give a verdict on {arm['unjudged']} replies.")
        if arm["context_cut"]:
            warnings.append(f"{name}: the context of {arm['context_cut']} replies was cut, as asked.")
        if (permanent := arm["failed"] - arm["retryable"]) > 0:
            warnings.append(f"{name}: a resume does not retry its permanent failures ({permanent}).")
        if arm["retrieval"] and arm["retrieval"]["same_for_nearly_all"]:
            warnings.append(
                f"{name} returns the same documents for nearly every query. Does its search get the query?"
            )
        for kind in ("providers", "models"):
            if len(arm[kind]) > 1:
                warnings.append(
                    f"{name} was served by several {kind}: {', '.join(arm[kind])}. Pin one with model.provider."
                )
        is_explained = run.state.primary in run.state.arms[name].withheld
        if not arm["metrics"][run.state.primary]["n_with_failures"] and arm["answered"] and not is_explained:
            warnings.append(f"{name}: {run.state.primary} applies to none of its replies.")
    return warnings
