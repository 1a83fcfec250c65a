"""Cutting text into chunks."""

import re
from collections.abc import Iterator, Sequence

PARAGRAPH_END, SPACE = re.compile(r"\n\s*\n"), re.compile(r"\s")
_BREAKS = (PARAGRAPH_END, re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n"), SPACE)


def split(text: str, size: int, overlap: int, breaks: Sequence[re.Pattern[str]] = _BREAKS) -> Iterator[str]:
    """Pieces of at most `size` characters. Each ends at the first kind of break that its second half has."""
    start = 0
    while len(text) - start > size:
        end = start + size
        earliest = start + (size + overlap) // 2 + 1  # so that the next piece starts further on
        for pattern in breaks:
            if ends := [match.end() for match in pattern.finditer(text, earliest, end)]:
                end = ends[-1]
                break
        if piece := text[start:end].strip():
            yield piece
        space = SPACE.search(text, end - overlap, end)
        start = space.end() if space else end - overlap
    if piece := text[start:].strip():
        yield piece
