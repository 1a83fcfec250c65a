"""A pairwise judge's verdicts, in words and as a table."""

from collections.abc import Iterator

from evalkit.analysis.preferences import Preferences
from evalkit.analysis.summary import Summary
from evalkit.scoring.pairwise import PREFERENCE
from evalkit.text.figures import count, counted, score
from evalkit.views.blocks import Block, Heading, Table
from evalkit.views.verdicts import verdict_parts


def _of(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({score(part / whole)})" if whole else "–"


def preference_lines(summary: Summary) -> list[str]:
    """The counts and the signs of bias, after the verdict if the run's own verdict is on another metric."""
    found = summary.pairwise
    if not found:
        return []
    lines = []
    if found.comparison and summary.primary_metric != PREFERENCE:
        lines.append(" ".join(verdict_parts(found.comparison, True)))
    lacking = (
        f"; there is no verdict on {counted(found.without_verdict, 'pair')}" if found.without_verdict else ""
    )
    lines.append(
        f"Against {found.b}, {found.a} wins {found.wins:,}, ties {found.ties:,} and loses {found.losses:,}{lacking}."
    )
    if found.judged:
        lengths = found.longer_won, found.unequal_in_length
        longer = f", and the longer reply won {_of(*lengths)}" if found.unequal_in_length else ""
        lines.append(
            f"The order decided {_of(found.order_decided, found.judged)}, which count as ties{longer}."
        )
    return lines


def _table(found: Preferences) -> Table:
    rows = [
        [f"{found.a} wins", count(found.wins)],
        ["ties", count(found.ties)],
        [f"{found.b} wins", count(found.losses)],
        ["no verdict", count(found.without_verdict)],
        ["the verdict changed with the order", _of(found.order_decided, found.judged)],
        ["the judge picked what it saw first", _of(found.first_shown_picked, 2 * found.judged)],
        ["the longer reply won", _of(found.longer_won, found.unequal_in_length)],
    ]
    note = "A win needs both orders. A longer reply may really be better: `evalkit label` checks the judge against you."
    return Table(["pairs", "count"], rows, note)


def preference_blocks(summary: Summary) -> Iterator[Block]:
    if summary.pairwise:
        yield Heading("The pairwise judge")
        yield _table(summary.pairwise)
