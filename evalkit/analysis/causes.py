"""The points that an arm loses to each cause, in a run that diagnoses its wrong answers."""

import polars as pl
from msgspec import Struct


class Loss(Struct):
    """The wrong replies that have one cause, and what they take off the arm's mean."""

    replies: int
    lost: float


class Diagnosis(Struct):
    """Why an arm's answers are wrong, and how many of its right ones it could have given with no documents."""

    causes: dict[str, Loss]  # the costliest first
    right: int
    right_without_retrieval: int


def diagnosis(table: pl.DataFrame, metric: str) -> Diagnosis | None:
    """Add up one arm's rows of the score table by cause. None if it was not diagnosed."""
    if "cause" not in table.columns or not table["cause"].count():
        return None
    scored = table.filter(pl.col(metric).is_not_null())
    wrong = (
        scored.filter(pl.col(metric) < 1)
        .group_by("cause")
        .agg(replies=pl.len(), lost=(1 - pl.col(metric)).sum() / len(scored))
        .sort("lost", "cause", descending=True)
    )
    right = scored.filter(pl.col(metric) >= 1)
    causes = {cause: Loss(replies, lost) for cause, replies, lost in wrong.iter_rows()}
    return Diagnosis(causes, len(right), right["cause"].count())
