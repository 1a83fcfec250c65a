"""CSV and TSV files, in UTF-8."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from evalkit.documents.formats.base import Format, Unreadable, refuse_large_file
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page

MOST_MB = 64
_SAMPLED_ROWS = 200


def _fit(text: str, separator: str) -> tuple[float, int]:
    """The share of the first rows that a separator gives the same width, and that width."""
    rows = islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), _SAMPLED_ROWS)
    widths = Counter(len(row) for row in rows if any(row))
    return max(
        ((count / widths.total(), width) for width, count in widths.items() if width > 1), default=(0, 0)
    )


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
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        page, text = PageBuilder(ingest, pictures), re.sub(r"\Asep=.\n", "", text)
        separator = max("\t;,|", key=lambda candidate: _fit(text, candidate))
        if _fit(text, separator)[0] < 0.5:  # one column, or rows of any length
            page.code(text)
            return [page.page()]
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            page.grid(list(rows))
        except csv.Error:
            raise Unreadable(
                f'a quotation mark is unbalanced by line {rows.line_num}. Inside quotes, write ""'
            ) from None
        return [page.page()]
