"""An audit's figures: the share of each outcome, the topics of the failures, and the worst rows."""

from collections import Counter

import numpy as np
import polars as pl
from msgspec import Struct

from evalkit.analysis.samples import Bounded, Sample, cluster_codes
from evalkit.analysis.topics import Topic, topics
from evalkit.records import Metric
from evalkit.scoring.audit import BY_RULES, JUDGED
from evalkit.scoring.refusals import REFUSAL_RATE
from evalkit.store.run_folder import Run
from evalkit.store.scores import reason_column
from evalkit.store.state import State

_MOST_WORST_ROWS = 10
# What misleads a user comes before what only fails to help. A row that declines ranks below all that answer.
_WORST_FIRST = (
    JUDGED["unsupported_claims"],
    BY_RULES["unseen_numbers"],
    JUDGED["irrelevant_context"],
    BY_RULES["no_shared_words"],
    JUDGED["no_context"],
    JUDGED["irrelevant_answer"],
)


class Share(Bounded, kw_only=True):
    """How many rows have an outcome, and their share of all rows."""

    rows: int


class FailedRow(Struct):
    case: str
    outcome: str
    question: str
    reason: str


class Audit(Struct):
    """The shares are of all rows, so with any `undecided` they are lower bounds."""

    judged: bool  # otherwise rules alone gave the outcomes
    rows: int
    outcomes: dict[str, Share]
    undecided: dict[str, int]  # the rows with no outcome, by why
    topics: list[Topic]
    worst: list[FailedRow]


def outcome_names(state: State) -> list[str]:
    """The outcomes in the order of their rules, which ends with the good one. Empty unless it is an audit."""
    metrics = sorted(state.metrics.values(), key=lambda metric: metric.higher_is_better)
    return [metric.outcome for metric in metrics if metric.outcome]


def _good_metric(state: State) -> str:
    return next(name for name, metric in state.metrics.items() if metric.outcome and metric.higher_is_better)


def _first_repeat(table: pl.DataFrame) -> pl.DataFrame:
    table = table.filter(pl.col("repeat") == 0)
    return table if "cause" in table.columns else table.with_columns(cause=pl.lit(None, pl.String))


def failed_rows(run: Run, table: pl.DataFrame) -> list[FailedRow]:
    """One arm's rows that have a bad outcome, the worst first."""
    good, questions = _good_metric(run.state), {case.id: case.question.text for case in run.cases}
    failed = _first_repeat(table).filter(pl.col(good) == 0).drop_nulls("cause").to_dicts()
    rank = {outcome: position for position, outcome in enumerate(_WORST_FIRST)}
    failed.sort(
        key=lambda row: (row["cause"] not in rank or row.get(REFUSAL_RATE) == 1, rank.get(row["cause"], -1))
    )
    return [
        FailedRow(
            row["case"],
            row["cause"],
            questions[row["case"]],
            row[reason_column(good)].removeprefix(f"{row['cause'].capitalize()}.").strip(),
        )
        for row in failed
    ]


def _why_undecided(status: str, failure: str | None) -> str:
    if status == "pending":
        return "not audited yet"
    if (failure or "").startswith("No verdict"):
        return (
            "the judge's verdict is unreadable"
            if "not in the form" in str(failure)
            else "the judge gave no verdict"
        )
    return "its contexts have no text" if "without their text" in str(failure) else "no answer is logged"


def audit(run: Run, table: pl.DataFrame) -> Audit | None:
    """Sum up one arm's rows of the score table. None unless the run is an audit."""
    if not (names := outcome_names(run.state)):
        return None
    rows = _first_repeat(table)
    causes, ids, ones = rows["cause"].to_list(), rows["case"].to_list(), np.ones(len(rows))
    clusters, outcomes = cluster_codes(run.cases), {}
    for name in names:
        values = np.array([cause == name for cause in causes], dtype=float)
        figure = Sample(ids, values, ones, values, ones, clusters, None, Metric()).figure()
        outcomes[name] = Share(value=figure.value, low=figure.low, high=figure.high, rows=int(values.sum()))
    undecided = rows.filter(pl.col("cause").is_null()).select("status", "failure").rows()
    decided = [(case.question.text, cause) for case, cause in zip(run.cases, causes, strict=True) if cause]
    return Audit(
        judged=run.state.metrics[_good_metric(run.state)].judged,
        rows=len(rows),
        outcomes=outcomes,
        undecided=dict(Counter(_why_undecided(*row) for row in undecided)),
        topics=topics([question for question, _ in decided], [cause != names[-1] for _, cause in decided]),
        worst=failed_rows(run, table)[:_MOST_WORST_ROWS],
    )
