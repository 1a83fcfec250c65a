"""Blocks as Markdown."""

import re
from collections.abc import Iterable

from evalkit.views.blocks import Block, Heading, Lines, Table
from evalkit.views.terminal import one_line

_MARKUP = re.compile(r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+-](?=[ #])")


def escaped(text: str) -> str:
    """One line of Markdown, in which the text stays text."""
    text = _MARKUP.sub(lambda match: "\\" + match[0], one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown(blocks: Iterable[Block]) -> str:
    """Lay blocks out as Markdown, in which the blocks' own text stays text."""
    parts: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"{'##' if parts else '#'} {escaped(block.text)}")
        elif isinstance(block, Lines):
            parts.append("\n".join(f"- {escaped(item)}" for item in block.items))
        elif isinstance(block, Table):
            rows = [
                map(escaped, block.header),
                ("---" for _ in block.header),
                *(map(escaped, r) for r in block.rows),
            ]
            parts += ["\n".join(f"| {' | '.join(row)} |" for row in rows), escaped(block.note)]
    return "\n\n".join(filter(None, parts)) + "\n"
