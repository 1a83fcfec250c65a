"""The judge against the rules, and against a person's labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from evalkit.report.blocks import Block, Heading, Lines, Summary, Table, count, score, with_interval
from evalkit.report.samples import cluster_codes
from evalkit.stats.labels import corrected_mean, kappa
from evalkit.store.run_folder import Run, RunFolder, State

_FEWEST_LABELS = 10


def judge_and_rule(state: State) -> tuple[str | None, str | None]:
    """The judge's metric of correctness, and the rule that it can be held against."""
    judge = next((name for name, metric in state.metrics.items() if metric.judges_correctness), None)
    return judge, next(
        (name for name in ("accuracy", state.primary) if name in state.metrics and name != judge), None
    )


def judge_figures(run: Run, arm: str, table: pl.DataFrame) -> dict[str, Any] | None:
    judge, rule = judge_and_rule(run.state)
    if judge is None:
        return None
    figures: dict[str, Any] = {"rule": rule}
    if rule:
        both = table.drop_nulls([judge, rule])
        by_rule, by_judge = pl.col(rule) >= 1, pl.col(judge) >= 1
        figures["compared"] = len(both)
        figures["only_judge_accepts"] = both.filter(by_judge & ~by_rule)["case"].to_list()
        figures["only_rule_accepts"] = both.filter(by_rule & ~by_judge)["case"].to_list()
    labels = RunFolder(run.path).read_labels().get(arm, {})
    first = table.filter(pl.col("repeat") == 0)
    judged = first[judge].to_numpy()
    kept = ~np.isnan(judged)
    names = first["case"].filter(kept).to_list()
    labelled = np.array([position for position, name in enumerate(names) if name in labels], dtype=int)
    if len(labelled) >= _FEWEST_LABELS:
        truth, judged, clusters = (
            np.array([labels[names[n]] for n in labelled], dtype=float),
            judged[kept],
            cluster_codes(run.cases),
        )
        value, (low, high) = corrected_mean(
            judged, labelled, truth, None if clusters is None else clusters[kept]
        )
        figures["labels"] = {
            "n": len(labelled),
            "agreement": float((truth == judged[labelled]).mean()),
            "kappa": kappa(truth, judged[labelled]),
            "corrected": {"value": value, "low": low, "high": high},
        }
    return figures


def judge_blocks(summary: Summary) -> Iterator[Block]:
    judged = {name: arm["judge"] for name, arm in summary["arms"].items() if arm["judge"]}
    if not judged:
        return
    yield Heading("The judge, checked")

    def listed(cases: list[str]) -> str:
        return f"{len(cases)}" + f": {', '.join(cases[:3])}{', …' * (len(cases) > 3)}" * bool(cases)

    rows = [
        [n, count(j["compared"]), listed(j["only_judge_accepts"]), listed(j["only_rule_accepts"])]
        for n, j in judged.items()
        if j["rule"]
    ]
    if rows:
        yield Table(["arm", "replies", "only the judge accepts", "only the rules accept"], rows)
    labelled = {name: found["labels"] for name, found in judged.items() if "labels" in found}
    rows = [
        [n, count(f["n"]), score(f["agreement"]), score(f["kappa"], False), with_interval(f["corrected"])]
        for n, f in labelled.items()
    ]
    if rows:
        yield Table(
            ["arm", "your labels", "judge agrees", "kappa", "score, corrected for the judge's bias"], rows
        )
    if unchecked := [name for name in judged if name not in labelled]:
        yield Lines(
            [
                f"For {', '.join(unchecked)}, there are under {_FEWEST_LABELS} labels to check it by. See `evalkit label DIR`."
            ]
        )
