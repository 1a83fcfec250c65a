"""The sections of an audit's report."""

from collections.abc import Iterator

from evalkit.analysis.audit import Audit
from evalkit.analysis.summary import Summary
from evalkit.text.figures import count, counted, score
from evalkit.text.strings import shortened
from evalkit.views.axes import linear_axis, score_label
from evalkit.views.blocks import Block, Heading, IntervalTable, Lines, Table, link_to_cases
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


def the_audit(summary: Summary) -> Audit | None:
    """The run's audit, if it is of one arm's logs."""
    return next(iter(_audits(summary).values()), None) if len(summary.arms) == 1 else None


def audit_answer(found: Audit) -> Iterator[str]:
    """How many rows have a fault, and then which fault is the commonest."""
    *faults, _ = found.outcomes.items()
    faulty = sum(share.rows for _, share in faults)
    finder = "The judge" if found.judged else "Rules alone"
    yield f"{finder} found a fault in {faulty:,} of {counted(found.rows, 'logged answer')} ({score(faulty / found.rows)})."
    if faulty:
        name, share = max(faults, key=lambda item: item[1].rows)
        yield f"The commonest is “{name}”, in {share.rows:,}."
    if found.topics:
        yield f"The commonest topics among them: {'; '.join(topic.name for topic in found.topics[:3])}."


def audit_table(found: Audit) -> IntervalTable:
    shares = found.outcomes.values()
    axis = linear_axis([0.0, *(share.high for share in shares)])
    rows = [[name, with_interval(share), count(share.rows)] for name, share in found.outcomes.items()]
    rows += [
        [f"none: {why}", score(number / found.rows), count(number)] for why, number in found.undecided.items()
    ]
    links = [link_to_cases(cause=name) if share.rows else None for name, share in found.outcomes.items()]
    blanks = [None] * len(found.undecided)
    note = "95% intervals. Each row has the first outcome that fits."
    table = Table(["outcome", "share", "rows"], rows, note, links=[*links, *blanks])
    return IntervalTable(
        table, [*map(axis.mark, shares), *blanks], axis.ticks(score_label(True)), [""] * len(rows)
    )


def outcome_blocks(summary: Summary) -> Iterator[Block]:
    for found in _audits(summary).values():
        yield Heading("Outcomes")
        yield audit_table(found).table


def audit_blocks(summary: Summary) -> Iterator[Block]:
    """What follows the outcomes: the topics of the failures, and the worst rows."""
    for found in _audits(summary).values():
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
                    f"{row.case}, {row.outcome}: {shortened(row.question, _LONGEST_QUESTION)}"
                    + (f" → {shortened(row.reason, _LONGEST_REASON)}" if row.reason else "")
                    for row in found.worst
                ],
                links=[link_to_cases(case=row.case) for row in found.worst],
            )
