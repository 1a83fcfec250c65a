"""Cutting text into sentences."""

import re

# A line break inside a paragraph ends no sentence, nor does the point after an initial or an abbreviation.
SENTENCE_END = re.compile(
    r"\n\s*\n|\n(?=\s*(?:[|#*•-]|\d+[.)] ))|(?<=\|)\n|(?<=[。！？।])\s*"
    r"|(?<=[.!?])(?<!\b\w\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)(?<!^\d\.)(?<!\n\d\.)\s+(?![a-z])"
    r"|(?<=[\u0e00-\u0e7f]{20}) (?=[\u0e00-\u0e7f]{10})"  # Thai ends a sentence with a space
)
_HEADING = re.compile(r"^(#{1,6} .*)\n", re.MULTILINE)


def sentences(text: str) -> list[str]:
    """A text's sentences, headings, list items and table rows, each on one line."""
    pieces = SENTENCE_END.split(_HEADING.sub(r"\1\n\n", text))
    return [" ".join(piece.split()) for piece in pieces if any(map(str.isalnum, piece))]
