"""What `evalkit generate` prints."""

from collections.abc import Iterator

from evalkit.errors import some
from evalkit.generation.outcome import Generated
from evalkit.text.figures import count, money, score
from evalkit.views.blocks import Block, Heading, Lines, Table
from evalkit.views.usage import assumed_sentence

_PEOPLE_COPY = 0.65  # XQuAD's English questions, against the sentences that hold their answers


def generation_blocks(found: Generated) -> Iterator[Block]:
    if found.dropped:
        yield Heading(f"Dropped, of {found.tried:,} tried")
        reasons = sorted(found.dropped.items(), key=lambda item: -item[1])
        yield Table(["reason", "questions"], [[reason, count(times)] for reason, times in reasons])
    if found.notes:
        yield Heading("Notes")
        yield Lines(found.notes)
    yield Heading(f"{found.questions:,} questions in {found.sheet}" if found.questions else "No questions")
    yield Lines(list(_summary_lines(found)))


def _summary_lines(found: Generated) -> Iterator[str]:
    if found.questions:
        kinds = ", ".join(f"{times:,} {kind}" for kind, times in found.kinds.items())
        yield f"{kinds}; from {found.documents_covered:,} of {found.documents:,} documents with text."
    if found.added:
        yield f"New: {found.added:,}, model-written by {found.writer}. Read them, and edit or delete any."
    elif found.questions:
        yield "None is new."
    if found.replaced:
        yield f"Taken out with any edits to them, as their quotes have left the documents: {some(found.replaced, 10)}."
    if found.deleted:
        yield f"Rows that you deleted stay out, and count towards --n: {len(found.deleted):,}. Raise it for more."
    if found.copied_words is not None:
        yield (
            f"The questions copy {score(found.copied_words)} of their words from their quotes; people who wrote XQuAD's "
            f"copy {_PEOPLE_COPY:.0%}. The more they copy, the more they flatter keyword search."
        )
    if found.calls:
        yield f"Calls: {found.calls:,}. Their cost: {money(found.spent_usd)}.{assumed_sentence(found.assumed_usd)}"
