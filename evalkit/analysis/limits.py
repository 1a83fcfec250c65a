"""The gate's rules that need no baseline. A figure that is unknown fails its limit."""

from collections.abc import Iterator
from typing import NamedTuple

from evalkit.analysis.samples import Figure, Sample, Samples
from evalkit.analysis.summary import ArmSummary, Summary
from evalkit.engine.settings import Gate
from evalkit.records import Metric
from evalkit.store.run_folder import Run
from evalkit.text.figures import UNKNOWN, money

CANNOT_BE_OVER = "It cannot be over 1"


class Rule(NamedTuple):
    """One of the gate's rules, and how the run fared on it."""

    name: str
    passed: bool
    detail: str


def gated_arms(gate: Gate, run: Run) -> list[str]:
    """The arms that `gate.arms` names; by default those that have a system, or else all.

    Under a pairwise judge it is the arm under test, since the other's score falls as that one's rises.
    """
    if rivals := run.state.metrics[run.state.primary].rivals:
        return gate.arms or [rivals[0]]
    with_systems = [name for name, arm in run.state.arms.items() if "system._target_" in arm.settings]
    return gate.arms or with_systems or list(run.state.arms)


def absolute_rules(
    gate: Gate, run: Run, arms: dict[str, ArmSummary], primary: dict[str, Sample]
) -> Iterator[Rule]:
    """Hold each gated arm to the floors, ceilings, must-pass cases, and limits on cost and latency."""
    for name in gated_arms(gate, run):
        for rule in _arm_rules(gate, arms[name], primary[name], run.state.metrics):
            yield rule._replace(name=f"{name}: {rule.name}")


def rules_of_run(run: Run, summary: Summary) -> list[Rule]:
    """How a run fared on its own `gate` section."""
    gate = Gate(**run.state.gate)
    if gate == Gate():
        return []
    samples = Samples(run)
    return list(
        absolute_rules(
            gate, run, summary.arms, {arm: samples.of(arm, run.state.primary) for arm in summary.arms}
        )
    )


def _arm_rules(gate: Gate, arm: ArmSummary, primary: Sample, metrics: dict[str, Metric]) -> Iterator[Rule]:
    for metric, floor in gate.floors.items():
        figure = arm.metrics.get(metric, Figure.empty())
        value = figure.cautious_value
        over = f"over {figure.n_with_failures:,} of {arm.cases:,} cases"
        detail = f"{metric} is {_number(value)} with failures as wrong, {over}; the floor is {floor:g}."
        detail += _not_a_percentage(floor, metrics.get(metric))
        yield Rule(f"floor on {metric}", value is not None and value >= floor - 1e-9, detail)
    for metric, ceiling in gate.ceilings.items():
        value = arm.metrics.get(metric, Figure.empty()).value
        detail = f"{metric} is {_number(value)}; the ceiling is {ceiling:g}."
        detail += _not_a_percentage(ceiling, metrics.get(metric))
        yield Rule(f"ceiling on {metric}", value is not None and value <= ceiling + 1e-9, detail)
    if gate.must_pass:
        scores = dict(zip(primary.ids, primary.strict_values, strict=True))
        failing = [
            case if case in scores else f"{case} (not in the run)"
            for case in gate.must_pass
            if scores.get(case, 0) < 1
        ]
        detail = f"Failing: {', '.join(failing)}." if failing else f"All {len(gate.must_pass)} pass."
        yield Rule("must-pass cases", not failing, detail)
    if (limit := gate.max_cost_per_question_usd) is not None:
        cost = arm.cost_per_question_usd
        detail = f"A question costs {money(cost)}; the limit is {money(limit)}."
        yield Rule("cost", cost is not None and cost <= limit, detail)
    if (limit := gate.max_latency_p95_s) is not None:
        latency = arm.latency_s.p95 if arm.latency_s else None
        detail = f"The 95th percentile is {_number(latency)} s; the limit is {limit:g} s."
        yield Rule("latency", latency is not None and latency <= limit, detail)


def _not_a_percentage(limit: float, metric: Metric | None) -> str:
    if metric and metric.share and limit > 1:
        return f" {CANNOT_BE_OVER}: for {limit:g}%, write {limit / 100:g}."
    return ""


def _number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.4g}"
