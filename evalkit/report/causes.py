"""Points lost to each cause."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from evalkit.report.blocks import Block, Heading, Lines, Summary, Table, count, score


def cause_figures(table: pl.DataFrame, metric: str) -> dict[str, Any] | None:
    """`table` is one arm's rows."""
    if "cause" not in table.columns or not table["cause"].count():
        return None
    scored = table.filter(pl.col(metric).is_not_null())
    wrong = (
        scored.filter(pl.col(metric) < 1)
        .group_by("cause")
        .agg(replies=pl.len(), lost=(1 - pl.col(metric)).sum() / len(scored))
    )
    right = scored.filter(pl.col(metric) >= 1)
    return {
        "causes": {
            row.pop("cause"): row
            for row in wrong.sort("lost", "cause", descending=True).iter_rows(named=True)
        },
        "right": len(right),
        "right_without_retrieval": right["cause"].count(),
    }


def cause_blocks(summary: Summary) -> Iterator[Block]:
    for name, found in (
        (name, arm["diagnosis"]) for name, arm in summary["arms"].items() if arm["diagnosis"]
    ):
        yield Heading(f"Why {name} loses points")
        rows = [
            [cause, count(row["replies"]), score(row["lost"]).rstrip("%")]
            for cause, row in found["causes"].items()
        ]
        yield Table(["cause", "wrong answers", "points lost"], rows)
        yield Lines(
            [
                f"{found['right_without_retrieval']} of its {found['right']} right answers did not need retrieval."
            ]
        )
