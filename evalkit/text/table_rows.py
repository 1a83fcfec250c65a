"""The rows of Markdown tables as fill-the-gap questions."""

import re
from collections.abc import Iterator

from evalkit.text.markup import plain
from evalkit.text.sentences import sentences

GAP = "____"
_LONGEST_CELL, _MOST_CELLS_SHOWN = 60, 3
_CELL_EDGE = re.compile(r"(?<!\\)\|")


def _cells(row: str) -> list[str]:
    return [plain(cell).replace("\\|", "|") for cell in _CELL_EDGE.split(row)[1:-1]]


def row_questions(text: str) -> Iterator[tuple[str, str, str]]:
    """A question, its answer and its row. It gives the row's first cells under their headers, and asks for its last."""
    # The line under a header marks where a table starts, since two can follow each other.
    for table in re.split(r"\n(?=\|.*\|\n\|[ :|-]*-[ :|-]*\|)", text):
        header, *rows = [line for line in sentences(table) if line.startswith("|")] or [""]
        for row in rows:
            filled = [(name, cell) for name, cell in zip(_cells(header), _cells(row), strict=False) if cell]
            short = [(name, cell) for name, cell in filled if len(cell) <= _LONGEST_CELL]
            if len(short) > 1 and short[-1][0]:
                *shown, (name, answer) = short
                given = [f"{title}: {cell}" if title else cell for title, cell in shown[:_MOST_CELLS_SHOWN]]
                yield "; ".join([*given, f"{name}: {GAP}"]), answer, row
