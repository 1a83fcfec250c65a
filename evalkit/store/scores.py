"""`scores.parquet`: a row for every case, arm and repeat, asked or not."""

from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from evalkit.records import Case, Score
from evalkit.store.state import State

if TYPE_CHECKING:
    import polars as pl


class Outcome(Struct, gc=False):
    """How one arm fared on one repeat of one case."""

    status: Literal["ok", "unparsed", "truncated", "failed", "pending", "skipped"]
    scores: dict[str, Score] = {}
    failure: str | None = None
    cause: str | None = None  # why the answer is wrong


# By arm and repeat, then by case: a dict or a tuple for each case would take far more memory.
Outcomes = dict[tuple[str, int], dict[str, Outcome]]
RESERVED_COLUMNS = ("case", "arm", "repeat", "status", "failure", "answer", "cause")
PENDING = Outcome("pending")


def weight_column(metric: str) -> str:
    """The column of a metric's weights: null where it does not apply, and beside a null value for a failure."""
    return f"weight:{metric}"


def reason_column(metric: str) -> str:
    """The column of the reasons for a metric's scores."""
    return f"reason:{metric}"


def check_column(part: str, metric: str) -> str:
    """The column of one part of a check's `CheckResult`, such as `expected`."""
    return f"{part}:{metric}"


def score_table(state: State, cases: list[Case], outcomes: Outcomes) -> "pl.DataFrame":
    """Lay the outcomes out by case, then arm, then repeat. Those that are missing are `pending`."""
    import polars as pl

    turns = [(arm, repeat) for arm in state.arms for repeat in range(state.repeats)]
    by_turn = [outcomes.get(turn, {}) for turn in turns]
    rows = [by_case.get(case.id, PENDING) for case in cases for by_case in by_turn]
    scored = {metric for row in rows for metric in row.scores}
    # Columns with no value share these, and so take no memory.
    no_numbers, no_texts = (pl.Series(dtype=kind).clear(len(rows)) for kind in (pl.Float64, pl.String))
    columns: dict[str, pl.Series] = {}

    def add(name: str, values: list[Any], dtype: Any = pl.String) -> None:
        is_empty = dtype == pl.String and values.count(None) == len(values)
        columns[name] = no_texts if is_empty else pl.Series(name, values, dtype)

    add("case", [case.id for case in cases for _ in turns])
    add("arm", [arm for _ in cases for arm, _ in turns])
    add("repeat", [repeat for _ in cases for _, repeat in turns], pl.Int32)
    add("status", [row.status for row in rows])
    add("failure", [row.failure for row in rows])
    add(
        "answer",
        [next((s.answer for s in row.scores.values() if s.answer is not None), None) for row in rows],
    )
    if any(row.cause for row in rows):
        add("cause", [row.cause for row in rows])
    for metric in state.metrics:
        if metric not in scored:
            columns |= {
                metric: no_numbers,
                weight_column(metric): no_numbers,
                reason_column(metric): no_texts,
            }
            continue
        scores = [row.scores.get(metric) for row in rows]
        add(metric, [score and score.value for score in scores], pl.Float64)
        add(weight_column(metric), [score and score.weight for score in scores], pl.Float64)
        add(reason_column(metric), [(score and score.reason) or None for score in scores])
        if any(score and score.check for score in scores):
            for part, dtype in (("passed", pl.Boolean), ("expected", pl.String), ("actual", pl.String)):
                parts = [getattr(score.check, part) if score and score.check else None for score in scores]
                add(check_column(part, metric), parts, dtype)
    for field in dict.fromkeys(field for case in cases for field in case.slices or ()):
        values: list[Any] = [(case.slices or {}).get(field) for case in cases for _ in turns]
        name = f"slice:{field}" if field in columns else field
        if any(isinstance(value, list) for value in values):
            add(name, [[value] if isinstance(value, str) else value for value in values], pl.List(pl.String))
        else:
            add(name, values)
    return pl.DataFrame(columns)
