"""A run's summary: `report.json`, from which every other view is drawn."""

from collections import Counter
from typing import Any

import msgspec
import polars as pl

from evalkit.engine.settings import Gate
from evalkit.errors import DONE, GATE_FAILED, INCOMPLETE
from evalkit.records import Entry
from evalkit.report.blocks import Summary
from evalkit.report.causes import cause_figures
from evalkit.report.fairness import compare_fairly, contenders, withhold_unfair
from evalkit.report.judging import judge_figures
from evalkit.report.limits import absolute_rules
from evalkit.report.notes import cautions, warnings
from evalkit.report.retrieval import retrieval_figures
from evalkit.report.samples import Sample, Samples
from evalkit.report.stopping import allow_for_stopping
from evalkit.report.tradeoffs import tradeoffs
from evalkit.report.usage import arm_usage, spent
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import FORMAT, Run

_MOST_SLICE_VALUES = 40


def summarise(run: Run) -> Summary:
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
    missing = state.shards.missing if state.shards and state.shards.merged else []
    summary: Summary = {
        "format": FORMAT,
        "complete": not missing and all(map(_is_finished, arms.values())),
        "stopped": state.stopped,
        "missing_shards": missing,
        "benchmark": state.benchmark,
        "scenario": state.scenario,
        "label": state.label,
        "primary_metric": state.primary,
        "repeats": state.repeats,
        "arms": arms,
        "comparisons": comparisons,
        "not_compared": not_compared,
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
    summary["cautions"] = cautions(run, arms, answers)
    notes = [*summary["cautions"], *state.notes, *not_compared, *warnings(run, arms)]
    summary["warnings"] = list(dict.fromkeys(notes))
    summary["omitted"] = state.omitted
    allow_for_stopping(summary, run)
    withhold_unfair(comparisons)
    for name in (name for name, metric in state.metrics.items() if metric.required):
        failing = run.scores.filter(run.scores[name] < 1)["case"]
        detail = (
            f"It fails on {len(failing)} replies, such as {failing[0]}."
            if len(failing)
            else "It holds for every reply."
        )
        summary["checks"][name] = {"passed": failing.is_empty(), "detail": detail}
    for name, arm in state.arms.items():
        if arm.corpus_changes:
            summary["checks"][f"{name}: corpus unchanged"] = {
                "passed": False,
                "detail": " ".join(arm.corpus_changes),
            }
    for rule in absolute_rules(Gate(**state.gate), run, arms, primary):
        summary["checks"][rule.name] = {"passed": rule.passed, "detail": rule.detail}
    return summary


def _is_finished(arm: dict[str, Any]) -> bool:
    """An arm whose every case failed is not finished; one that had no case to be asked is."""
    return bool(arm["answered"] or not arm["asked"]) and not arm["pending"] and not arm["retryable"]


def exit_status(summary: Summary) -> int:
    if not summary["complete"]:
        return INCOMPLETE
    return DONE if all(check["passed"] for check in summary.get("checks", {}).values()) else GATE_FAILED


def _arm(run: Run, samples: Samples, name: str, answers: list[Entry]) -> dict[str, Any]:
    state, table = run.state, samples.tables[name]
    statuses = Counter(table["status"].to_list())
    own = {metric: samples.of(name, metric) for metric in state.metrics}
    figures, primary = {metric: sample.figure() for metric, sample in own.items()}, own[state.primary]
    entries = [entry for entry in run.entries if entry.arm == name]
    return {
        "description": state.arms[name].description,
        "cases": len(run.cases),
        "asked": table.filter(pl.col("status") != "skipped")["case"].n_unique(),
        "measured": float(primary.measured.sum()),
        "generation": msgspec.to_builtins(state.arms[name].generation),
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
        "limited_to": primary.limited_to(primary.weights > 0, figures[state.primary].get("clusters")),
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
