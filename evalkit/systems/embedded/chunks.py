"""Cutting text into chunks."""

import re
from collections.abc import Iterator

_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"(?<=[.!?])\s|(?<=[。！？])|\n", r"\s")]


def split(text: str, size: int, overlap: int) -> Iterator[str]:
    """Pieces of at most `size` characters that end at a paragraph, sentence or word where they can."""
    start = 0
    while len(text) - start > size:
        end = start + size
        earliest = start + (size + overlap) // 2 + 1  # so that the next piece starts further on
        for pattern in _BREAKS:
            if ends := [match.end() for match in pattern.finditer(text, earliest, end)]:
                end = ends[-1]
                break
        if piece := text[start:end].strip():
            yield piece
        space = _BREAKS[-1].search(text, end - overlap, end)
        start = space.end() if space else end - overlap
    if piece := text[start:].strip():
        yield piece
