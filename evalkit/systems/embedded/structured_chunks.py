"""Cutting text into chunks of whole sentences, and along its headings."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from semantic_text_splitter import TextSplitter

from evalkit.text.matching import FULL_STOPS

_ROW_OR_ITEM = re.compile(r"\s*(?:[-*•#]|\d+[.)])\s|.*\|")
_LONGEST_HEADING = 80


def _unwrapped(text: str) -> str:
    """The text with spaces for the line breaks inside its paragraphs, which a PDF has in mid-sentence."""
    lines = text.split("\n")
    stands_apart = [not line.strip() or bool(_ROW_OR_ITEM.match(line)) for line in lines]
    ends = [
        "\n" if is_next_apart or not line.strip() or "|" in line else " "
        for line, is_next_apart in zip(lines, stands_apart[1:], strict=False)
    ]
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))


def by_sentences(text: str, size: int, overlap: int) -> Iterator[str]:
    """Pieces of at most `size` characters: whole paragraphs where they fit, or else whole sentences."""
    for start, piece in TextSplitter(size, overlap=overlap).chunk_indices(_unwrapped(text)):
        yield text[start : start + len(piece)]


def _markdown_headings(text: str) -> list[tuple[range, int, str]]:
    """The lines, level and words of each heading."""
    tokens = MarkdownIt().disable("inline").parse(text)
    return [
        (range(*token.map), int(token.tag[1:]), tokens[position + 1].content)
        for position, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]


def _plain_headings(lines: list[str]) -> list[tuple[range, int, str]]:
    """In text with no markup, as Word's and HTML's is: each short line that stands alone before prose."""
    padded = ["", *(line.strip() for line in lines), "", ""]
    return [
        (range(number, number + 1), 1, line)
        for number, (before, line, after, following) in enumerate(
            zip(padded, padded[1:], padded[2:], padded[3:], strict=False)
        )
        if not before
        and not after
        and 0 < len(line) <= _LONGEST_HEADING
        and not line.endswith((*FULL_STOPS, "?", ":", ",", ";"))
        and not _ROW_OR_ITEM.match(line.lstrip("0123456789. "))
        and (len(following) > _LONGEST_HEADING or following.endswith(tuple(FULL_STOPS)))
    ]


def _sections(text: str) -> Iterator[tuple[str, str]]:
    """The text under each heading, with that heading and those above it."""
    lines = re.split(r"\r\n?|\n", text)
    path: dict[int, str] = {}
    start = 0
    for place, level, words in _markdown_headings(text) or _plain_headings(lines):
        body = "\n".join(lines[start : place.start])
        if body.strip() or level <= max(path, default=0):  # else the heading goes on with those under it
            yield " > ".join(path.values()), body
        path = {above: heading for above, heading in path.items() if above < level} | {level: words}
        start = place.stop
    yield " > ".join(path.values()), "\n".join(lines[start:])


def by_headings(text: str, size: int, overlap: int) -> Iterator[str]:
    """Like `by_sentences`, but no piece crosses a heading, and each starts with the headings that it is under."""
    for headings, body in _sections(text):
        if headings and (not body.strip() or len(headings) > size // 2):  # too long to repeat
            yield from by_sentences(f"{headings}\n\n{body}", size, overlap)
            continue
        start = f"{headings}\n\n" if headings else ""
        room = size - len(start)
        yield from (start + piece for piece in by_sentences(body, room, overlap * room // size))
