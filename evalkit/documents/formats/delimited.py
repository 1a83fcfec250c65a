"""CSV and TSV files, in UTF-8."""

import csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path

from evalkit.documents.formats.base import Format, Unreadable, refuse_large_file
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page

MOST_MB = 64
_SAMPLED_ROWS = 200


def _fit(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows a separator gives the same width, and that width."""
    rows = islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), _SAMPLED_ROWS)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


class Delimited(Format):
    """One page, with one table."""

    name = "CSV"
    suffixes = (".csv", ".tsv")
    media_type = "text/csv"

    def read(self, path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
        from evalkit.documents.formats.page_builder import PageBuilder

        refuse_large_file(path, MOST_MB)
        try:
            text = path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise Unreadable("it is not UTF-8 text. Save it as UTF-8")
        csv.field_size_limit(len(text) + 1)
        separator = max("\t;,|", key=lambda candidate: _fit(text, candidate))
        page, lines = PageBuilder(ingest, pictures), io.StringIO(text.removeprefix(f"sep={separator}\n"))
        page.grid(list(csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        return [page.page()]
