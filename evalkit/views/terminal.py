"""Blocks as plain text, with aligned columns and no control characters."""

import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from evalkit.progress import printable
from evalkit.views.blocks import Block, Heading, Lines, Table

GAP = "  "  # between columns


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def width_of(text: str) -> int:
    """The number of terminal columns that the text takes."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _start_within(text: str, width: int) -> str:
    """The longest start of the text that fits."""
    start = text[:width]
    while width_of(start) > width:
        start = start[:-1]
    return start


def cut(text: str, width: int) -> str:
    """The text or, if it does not fit, its start and an ellipsis."""
    return text if width_of(text) <= width else f"{_start_within(text, width - 1)}…"


def cut_middle(text: str, width: int) -> str:
    """The text or, if it does not fit, its start and its end, which is where similar names mostly differ."""
    if width_of(text) <= width:
        return text
    start = _start_within(text, width // 3)
    return f"{start}…{_start_within(text[::-1], width - 1 - width_of(start))[::-1]}"


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """The text in lines that fit. Unlike `textwrap`, it knows that a Chinese character takes two columns."""
    lines: list[str] = []
    rest = one_line(text)
    while rest:
        margin = indent if lines else ""
        line = _start_within(rest, width - len(margin)) or rest[0]
        if line != rest and rest[len(line)] != " " and " " in line[len(indent) :]:
            line = line.rpartition(" ")[0]
        lines.append(margin + line)
        rest = rest[len(line) :].lstrip()
    return lines


def column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(width_of, column)) for column in zip(*rows, strict=True)]


def line_width(widths: Sequence[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row of cells."""
    widths = column_widths(rows)
    padded = (
        [cell + " " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return [GAP.join(row).rstrip() for row in padded]


def _table_lines(table: Table, width: int) -> Iterator[str]:
    """A table that is too wide comes in parts, each with the columns that name its rows."""
    rows = [list(map(one_line, row)) for row in (table.header, *table.rows)]
    widths, keys = column_widths(rows), list(range(min(table.keys, len(table.header))))
    parts = [list(keys)]
    for column in range(len(keys), len(widths)):
        if parts[-1] != keys and line_width([widths[n] for n in (*parts[-1], column)]) > width:
            parts.append(list(keys))
        parts[-1].append(column)
    for part in parts:
        if part is not parts[0]:
            yield ""
        yield from aligned([[row[n] for n in part] for row in rows])
    if table.note:
        yield f"({one_line(table.note)})"


def terminal(blocks: Iterable[Block]) -> str:
    """Lay blocks out in full. On a screen, tables keep to its width; in a file or a pipe, each row is one line."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            lines += ["", one_line(block.text), "=" * min(width, width_of(one_line(block.text)))]
        elif isinstance(block, Lines):
            lines += map(one_line, block.items)
        elif isinstance(block, Table):
            lines += _table_lines(block, width)
    return "\n".join(lines)
