"""The sections of an audit's report."""

from collections.abc import Iterator

from evalkit.analysis.audit import Audit
from evalkit.analysis.summary import Summary
from evalkit.text.figures import count, score
from evalkit.views.blocks import Block, Heading, Lines, Table
from evalkit.views.verdicts import with_interval

_LONGEST_QUESTION, _LONGEST_REASON = 160, 400
_BEYOND_RULES = (
    "No judge model was given, so no answer is called fine. Rules cannot tell whether a context answers the question, "
    "whether a refusal was right, whether a claim is supported, or whether an answer is to the point. "
    "For those, add judge_model=... to `evalkit audit`."
)


def _audits(summary: Summary) -> dict[str, Audit]:
    return {name: arm.audit for name, arm in summary.arms.items() if arm.audit}


def audit_cautions(summary: Summary) -> Iterator[str]:
    for found in _audits(summary).values():
        if not found.judged:
            yield _BEYOND_RULES
        if found.undecided:
            why = "; ".join(f"{reason} ({rows:,})" for reason, rows in found.undecided.items())
            yield (
                f"{sum(found.undecided.values()):,} of {found.rows:,} rows have no outcome: {why}. "
                f"The table of outcomes counts them, so its shares may be too low; {summary.primary_metric} leaves them out."
            )


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def audit_blocks(summary: Summary) -> Iterator[Block]:
    for found in _audits(summary).values():
        yield Heading("Outcomes")
        rows = [[name, count(share.rows), with_interval(share)] for name, share in found.outcomes.items()]
        rows += [
            [f"none: {why}", count(number), score(number / found.rows)]
            for why, number in found.undecided.items()
        ]
        yield Table(
            ["outcome", "rows", "share"], rows, "95% intervals. Each row has the first outcome that fits."
        )
        if found.topics:
            yield Heading("Commonest topics among the failures")
            yield Table(
                ["words of the question", "failures", "of rows"],
                [[topic.name, count(topic.failures), count(topic.rows)] for topic in found.topics],
            )
        if found.worst:
            yield Heading("Worst rows")
            yield Lines(
                [
                    f"{row.case}, {row.outcome}: {_shortened(row.question, _LONGEST_QUESTION)}"
                    + (f" → {_shortened(row.reason, _LONGEST_REASON)}" if row.reason else "")
                    for row in found.worst
                ]
            )
