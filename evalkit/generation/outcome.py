"""What a command did to a sheet. It serialises to `generation.json`."""

from collections import Counter
from statistics import fmean

from msgspec import Struct

from evalkit.benchmarks.tables.columns import quotes_in
from evalkit.generation.filters import copied_share
from evalkit.generation.sheet import GoldenSheet
from evalkit.text.cells import as_text


class Generated(Struct, kw_only=True):
    """The sheet as it now is, and the work behind it."""

    sheet: str
    writer: str
    wanted: int
    questions: int  # the rows of the sheet
    added: int
    missing: int
    deleted: list[str]  # ids, as are the next
    replaced: list[str]
    kinds: dict[str, int]
    documents: int  # those that have text to ask about
    documents_covered: int
    tried: int  # since the models or the documents last changed, as are the drops
    dropped: dict[str, int]
    copied_words: float | None  # the mean share of a question's search terms that its quotes have
    calls: int  # this folder's, reused ones too
    spent_usd: float | None
    assumed_usd: float
    notes: list[str]
    stopped: str | None
    command: str  # runs the sheet


def kinds_of(sheet: GoldenSheet) -> dict[str, int]:
    return dict(Counter(as_text(row.get("kind")) or "your own" for row in sheet.rows).most_common())


def mean_copied_share(sheet: GoldenSheet, language: str) -> float | None:
    shares = (
        copied_share(as_text(r.get("question")), quotes_in(r.get("evidence")), language) for r in sheet.rows
    )
    known = [share for share in shares if share is not None]
    return fmean(known) if known else None
