"""The gate's rules that need no baseline. A figure that is unknown fails its limit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evalkit.engine.settings import Gate
from evalkit.report.blocks import money
from evalkit.report.samples import Sample
from evalkit.store.run_folder import Run


class Rule(NamedTuple):
    name: str
    passed: bool
    detail: str


def gated_arms(gate: Gate, run: Run) -> list[str]:
    arms = run.state.arms
    return (
        gate.arms or [name for name, arm in arms.items() if "system._target_" in arm.settings] or list(arms)
    )


def _number(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.4g}"


def _over(figure: dict[str, Any], arm: dict[str, Any]) -> str:
    return f"over {figure.get('n_with_failures', 0):,} of {arm['cases']:,} cases"


def absolute_rules(gate: Gate, run: Run, arms: dict[str, Any], primary: dict[str, Sample]) -> Iterator[Rule]:
    for name in gated_arms(gate, run):
        arm = arms[name]
        for metric, floor in gate.floors.items():
            figure = arm["metrics"].get(metric, {})
            value = (
                figure.get("value")
                if figure.get("failures_as_wrong") is None
                else figure["failures_as_wrong"]
            )
            detail = f"{metric} is {_number(value)} with failures as wrong, {_over(figure, arm)}; the floor is {floor:g}."
            yield Rule(f"{name}: floor on {metric}", value is not None and value >= floor - 1e-9, detail)
        for metric, ceiling in gate.ceilings.items():
            value = arm["metrics"].get(metric, {}).get("value")
            detail = f"{metric} is {_number(value)}; the ceiling is {ceiling:g}."
            yield Rule(f"{name}: ceiling on {metric}", value is not None and value <= ceiling + 1e-9, detail)
        if gate.must_pass:
            scores = dict(zip(primary[name].ids, primary[name].strict_values, strict=True))
            failing = [
                c + " (not in the run)" * (c not in scores) for c in gate.must_pass if scores.get(c, 0) < 1
            ]
            detail = f"Failing: {', '.join(failing)}." if failing else f"All {len(gate.must_pass)} pass."
            yield Rule(f"{name}: must-pass cases", not failing, detail)
        if (limit := gate.max_cost_per_question_usd) is not None:
            cost = arm["cost_per_question_usd"]
            detail = f"A question costs {money(cost)}; the limit is {money(limit)}."
            yield Rule(f"{name}: cost", cost is not None and cost <= limit, detail)
        if (limit := gate.max_latency_p95_s) is not None:
            latency = (arm["latency_s"] or {}).get("p95")
            detail = f"The 95th percentile is {_number(latency)} s; the limit is {limit:g} s."
            yield Rule(f"{name}: latency", latency is not None and latency <= limit, detail)
