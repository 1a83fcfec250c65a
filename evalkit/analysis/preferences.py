"""What a pairwise judge preferred, and how far the order and the length of the replies swayed it."""

import polars as pl
from msgspec import Struct

from evalkit.analysis.comparisons import Comparison
from evalkit.scoring.pairwise import FIRST_PICKED, LONGER_WON, ORDER_DECIDED, PREFERENCE
from evalkit.store.run_folder import Run
from evalkit.store.state import State


class Preferences(Struct):
    """Counts of pairs of replies. Wins and losses are those of `a`, the arm under test."""

    a: str
    b: str
    wins: int
    ties: int
    losses: int
    without_verdict: int  # an arm or the judge failed, or the pair has yet to be asked
    judged: int  # in both orders; equal or empty replies need no judge
    order_decided: int  # ties, since the verdict changed with the order
    first_shown_picked: int  # of twice `judged` verdicts
    longer_won: int
    unequal_in_length: int  # of the judge's wins and losses
    comparison: Comparison | None


def rivals_of(state: State) -> tuple[str, str] | None:
    """The two arms that a pairwise judge compared, if the run has one."""
    return state.metrics[PREFERENCE].rivals if PREFERENCE in state.metrics else None


def opponent_of(state: State) -> str | None:
    """In a run whose primary metric is a preference: the arm whose score only mirrors that of the one under test."""
    rivals = state.metrics[state.primary].rivals
    return rivals[1] if rivals else None


def preferences(run: Run, a: str, b: str, comparison: Comparison | None) -> Preferences:
    """Count the verdicts on `a` against `b`."""
    ours, theirs = (run.scores.filter(arm=arm) for arm in (a, b))
    asked = ours.filter(pl.col("status") != "skipped")
    values = ours[PREFERENCE].filter(theirs[PREFERENCE].is_not_null()).drop_nulls()
    return Preferences(
        a,
        b,
        wins=int((values == 1).sum()),
        ties=int((values == 0.5).sum()),
        losses=int((values == 0).sum()),
        without_verdict=len(asked) - len(values),
        judged=ours[ORDER_DECIDED].count(),
        order_decided=int(ours[ORDER_DECIDED].sum()),
        first_shown_picked=int(2 * ours[FIRST_PICKED].sum()),
        longer_won=int(ours[LONGER_WON].sum()),
        unequal_in_length=ours[LONGER_WON].count(),
        comparison=comparison,
    )
