"""Blocks for the terminal and for Markdown."""

import re
import unicodedata
from collections.abc import Iterable

from evalkit.progress import printable
from evalkit.views.blocks import Block, Heading, Lines, Table

_MARKUP = re.compile(r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+-](?=[ #])")


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _width(text: str) -> int:
    """The number of terminal columns that the text takes."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _padded(text: str, width: int) -> str:
    return text.ljust(len(text) + width - _width(text))


def terminal(blocks: Iterable[Block]) -> str:
    """Lay blocks out as plain text, with aligned columns and no control characters."""
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            lines += ["", _one_line(block.text), "=" * _width(_one_line(block.text))]
        elif isinstance(block, Lines):
            lines += map(_one_line, block.items)
        elif isinstance(block, Table):
            rows = [list(map(_one_line, row)) for row in (block.header, *block.rows)]
            widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
            for row in rows:
                lines.append("  ".join(map(_padded, row, widths)).rstrip())
            lines += [f"({_one_line(block.note)})"] if block.note else []
    return "\n".join(lines)


def _escaped(text: str) -> str:
    text = _MARKUP.sub(lambda match: "\\" + match[0], _one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown(blocks: Iterable[Block]) -> str:
    """Lay blocks out as Markdown, in which the blocks' own text stays text."""
    parts: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"{'##' if parts else '#'} {_escaped(block.text)}")
        elif isinstance(block, Lines):
            parts.append("\n".join(f"- {_escaped(item)}" for item in block.items))
        elif isinstance(block, Table):
            rows = [
                map(_escaped, block.header),
                ("---" for _ in block.header),
                *(map(_escaped, r) for r in block.rows),
            ]
            parts += ["\n".join(f"| {' | '.join(row)} |" for row in rows), _escaped(block.note)]
    return "\n\n".join(filter(None, parts)) + "\n"
