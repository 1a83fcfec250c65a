"""The index of a page's cases: all that its filters and orders need, as arrays with an entry for each case."""

from typing import Any

import msgspec
import polars as pl

from evalkit.analysis.judging import judge_and_rule
from evalkit.analysis.samples import slice_members
from evalkit.records import Case, Metric
from evalkit.store.scores import check_column
from evalkit.views.viewer.columns import POSITION, STRICT, CaseSet, Column

FLAGS = ("wrong", "right", "failed", "unparsed", "truncated", "pending", "skipped", "disputed")
"""What can be true of a case in a column. Each has the bit of its position."""

_CASES_AT_ONCE = 5000  # grouping takes several times the memory of its result


def full_marks(metric: Metric) -> float | None:
    """The best value that a metric can have, if it has one."""
    if not metric.higher_is_better:
        return 0.0 if metric.share else None
    return metric.top_grade or (1.0 if metric.share else None)


def passes(column: Column, name: str) -> pl.Expr:
    """For each row: whether a check held, or another metric has full marks. Null where there is no telling."""
    metric = column.state.metrics[name]
    if check_column("passed", name) in column.rows.columns:
        return pl.col(check_column("passed", name))
    if (best := full_marks(metric)) is None or metric.descriptive:
        return pl.lit(None, pl.Boolean)
    if metric.lowest < 0:  # a score of 0 is then neither right nor wrong
        return pl.when(pl.col(name) != 0).then(pl.col(name) >= best)
    return pl.col(name) >= best if metric.higher_is_better else pl.col(name) <= best


def _flags(column: Column) -> pl.Expr:
    status, is_right = pl.col("status"), passes(column, column.state.primary)
    judge, rule = judge_and_rule(column.state)
    is_disputed = (pl.col(judge) >= 1) != (pl.col(rule) >= 1) if judge and rule else pl.lit(False)
    tests = {
        "wrong": (~is_right).any(),
        "right": is_right.fill_null(False).all(),
        "disputed": is_disputed.any(),
    }
    bits = (tests.get(flag, (status == flag).any()).cast(pl.Int32) * 2**bit for bit, flag in enumerate(FLAGS))
    return pl.sum_horizontal(bits)


def _by_case(column: Column, rows: pl.DataFrame, checked: list[str]) -> pl.DataFrame:
    """These rows with each case's repeats taken together, and a mark for each of the `checked` metrics."""
    replies = [column.reply(*key) for key in rows.select("case", "repeat").iter_rows()]
    usage = {
        "latency:": pl.Series([reply.latency_s if reply else None for reply in replies], dtype=pl.Float64),
        "cost:": pl.Series([reply.usage.cost_usd if reply else None for reply in replies], dtype=pl.Float64),
    }
    marks = {
        f"mark:{name}": pl.when((~passes(column, name)).any())
        .then(pl.lit("f"))
        .when(passes(column, name).any())
        .then(pl.lit("p"))
        for name in checked
    }
    return (
        rows.with_columns(**usage)
        .group_by(POSITION, maintain_order=True)
        .agg(
            score=pl.col(column.state.primary).mean().round(6),
            strict=pl.col(STRICT).mean().round(6),
            flags=_flags(column),
            latency=pl.col("latency:").mean().round(4),
            cost=pl.col("cost:").mean().round(8),
            causes=pl.col("cause").drop_nulls().unique(maintain_order=True)
            if "cause" in rows.columns
            else pl.lit(None),
            **marks,
        )
    )


def _as_json(values: pl.Series) -> msgspec.Raw:
    """Encoded at once, so that only one array at a time is held as Python's objects."""
    return msgspec.Raw(msgspec.json.encode(values.to_list()))


def _column_index(column: Column, count: int) -> dict[str, Any]:
    rows, state = column.rows, column.state
    checked = [name for name, metric in state.metrics.items() if name != state.primary and not metric.outcome]
    checked = [name for name in checked if rows.select(passes(column, name).is_not_null().any()).item()]
    slices = (column.rows_of_cases(start, _CASES_AT_ONCE) for start in range(0, count or 1, _CASES_AT_ONCE))
    by_case = pl.concat(_by_case(column, own, checked) for own in slices)
    table = by_case
    if len(by_case) < count:
        table = pl.DataFrame({POSITION: range(count)}).join(
            by_case, POSITION, how="left", maintain_order="left"
        )
    arrays = ("score", "strict", "flags", "latency", "cost", "causes")
    encoded: dict[str, Any] = {name: _as_json(table[name]) for name in arrays if table[name].count()}
    return encoded | {
        "marks": {
            name: "".join(table[f"mark:{name}"].fill_null("-"))
            for name in checked
            if table[f"mark:{name}"].count()
        }
    }


def _previous_turns(cases: list[Case]) -> dict[int, int]:
    latest: dict[str, int] = {}
    previous = {}
    for position, case in enumerate(cases):
        if conversation := case.question.conversation:
            if conversation in latest:
                previous[position] = latest[conversation]
            latest[conversation] = position
    return previous


def case_index(cases: CaseSet) -> dict[str, Any]:
    listed = cases.run.cases
    return {
        "ids": [case.id for case in listed],
        "flags": FLAGS,
        # As pairs, since a user's text must not become the key of a JavaScript object.
        "slices": [(field, sorted(labels.items())) for field, labels in slice_members(listed).items()],
        "previous": _previous_turns(listed),
        "columns": [_column_index(column, len(listed)) for column in cases.columns],
    }
