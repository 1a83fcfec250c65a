"""A page's cases, and the columns beside them: the arms of a run, the rows of a sweep, a baseline, or builds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from evalkit.analysis.baseline import Baseline
from evalkit.records import Case, Entry, Metric, Reply
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.scores import weight_column
from evalkit.store.state import ArmState, State

POSITION = "position:"  # of a row's case among the page's. No metric or slice has such a name
STRICT = "strict:"  # a row's score with failures as wrong


@dataclass(frozen=True)
class Column:
    """One arm's results on the page's cases."""

    name: str
    label: str  # what tells it from the other columns, in a few words
    state: State
    arm: ArmState
    rows: pl.DataFrame  # those of the score table, in order of `POSITION`
    arm_name: str = ""  # in its own run
    answers: Mapping[tuple[str, str | None, int], Entry] = field(default_factory=dict)
    cases: Mapping[str, Case] = field(default_factory=dict)  # by id, if they are not the page's own

    def rows_of_cases(self, start: int, count: int) -> pl.DataFrame:
        """The rows of `count` of the page's cases, from the one at position `start`."""
        first, last = (self.rows[POSITION].search_sorted(at, "left") for at in (start, start + count))
        return self.rows[first:last]

    def reply(self, own_id: str, repeat: int) -> Reply | None:
        entry = self.answers.get((self.arm_name, own_id, repeat))
        return entry.reply if entry else None


@dataclass(frozen=True)
class CaseSet:
    """Cases that some columns share. They are those of `run`, whose folder has their pictures."""

    title: str
    run: Run
    columns: list[Column]
    noun: str = "arm"  # what a column is
    note: str = ""


def _laid_out(rows: pl.DataFrame, own_ids: Mapping[str, str] | None, cases: list[Case]) -> pl.DataFrame:
    ids = pl.Series([case.id if own_ids is None else own_ids.get(case.id) for case in cases], dtype=pl.String)
    if ids.equals(rows["case"]):  # a run's own cases, each asked once
        return rows.with_columns(pl.int_range(len(ids), eager=True).alias(POSITION))
    positions = pl.int_range(len(cases), eager=True).filter(ids.is_not_null())
    placed = pl.col("case").replace_strict(ids.drop_nulls(), positions, default=None)
    rows = rows.with_columns(placed.alias(POSITION)).drop_nulls(POSITION)
    # A run's own rows are in order already, and sorting would copy them all.
    return rows if rows[POSITION].is_sorted() else rows.sort(POSITION, "repeat")


def arm_column(
    run: Run,
    arm: str,
    cases: list[Case],
    name: str = "",
    label: str = "",
    own_ids: Mapping[str, str] | None = None,
) -> Column:
    """An arm, beside these cases. If they are another run's, `own_ids` has this one's id for each that it shares."""
    primary = run.state.primary
    or_wrong = pl.col(primary).fill_null(run.state.metrics[primary].lowest)
    strict = pl.when(pl.col(weight_column(primary)).is_not_null()).then(or_wrong)
    rows = run.scores.filter(arm=arm).with_columns(strict.alias(STRICT))
    return Column(
        name or arm,
        label,
        run.state,
        run.state.arms[arm],
        _laid_out(rows, own_ids, cases),
        arm,
        latest_answers([entry for entry in run.entries if entry.arm == arm]),
        {} if cases is run.cases else {case.id: case for case in run.cases},
    )


def baseline_column(
    baseline: Baseline, arm: str, metric: Metric, cases: list[Case], name: str, own_ids: Mapping[str, str]
) -> Column:
    """An arm of a baseline file, which has scores and no replies."""
    results = [own[baseline.arms.index(arm)] for _, own in baseline.cases.values()]
    applies = [result.score is not None or result.failed > 0 for result in results]
    rows = pl.DataFrame(
        {
            "case": list(baseline.cases),
            "repeat": [0] * len(results),
            "status": ["failed" if r.score is None and r.failed else "ok" for r in results],
            baseline.metric: pl.Series([result.score for result in results], dtype=pl.Float64),
            STRICT: pl.Series(
                [
                    (r.score or 0) * (1 - r.failed) + metric.lowest * r.failed if own else None
                    for r, own in zip(results, applies, strict=True)
                ],
                dtype=pl.Float64,
            ),
        }
    )
    state = State(primary=baseline.metric, metrics={baseline.metric: metric})
    description = (
        "a baseline file holds scores and no replies. To see them, compare with the baseline's folder"
    )
    return Column(name, "", state, ArmState(description), _laid_out(rows, own_ids, cases))
