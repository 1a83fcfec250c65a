"""Readings of a table's cells that are likely, and not certain, to be what was meant."""

import re
from collections import Counter
from typing import Any

from evalkit.benchmarks.tables.columns import Columns
from evalkit.benchmarks.tables.layouts import reference_column
from evalkit.benchmarks.tables.rows import Sheet
from evalkit.records import Case
from evalkit.text.cells import as_text
from evalkit.text.values import POINT_OR_THOUSANDS, dates_of

_LONGEST_VALUE = 20  # characters


def _is_number(item: Any) -> bool:
    return type(item) is int or bool(re.fullmatch(r"-?\d+\.\d+", as_text(item)))


def _doubt(cell: Any) -> str | None:
    if isinstance(cell, list) and len(cell) > 1 and all(map(_is_number, cell)):
        return "is a list, so each number is an accepted answer. If the list is the answer, put it in quotes"
    if isinstance(cell, dict) and "text" not in cell:
        return "is an object, and is compared whole. If one field is the answer, name it: COLUMN.FIELD"
    if not isinstance(cell, str) or len(cell) > _LONGEST_VALUE:
        return None
    if cell in ("nan", "NaN", "<NA>", "NaT", "NULL") or re.fullmatch(r'=".*"', cell):
        return "was read as the answer itself. If a program wrote it for an empty cell or a formula, mend it"
    if len(dates_of(cell)) > 1:
        return "may have its day or month first, so both dates are accepted. To settle it, write it as 2024-03-15"
    if POINT_OR_THOUSANDS.fullmatch(cell.removeprefix("-")):
        return "was read with a decimal point. If the point parts thousands, leave it out"
    if re.fullmatch(r"\d[.,]\d{4,5}E\+\d\d", cell):
        return "may have lost digits when a spreadsheet saved it. Format the column as text"
    return None


def ambiguous_answers(sheet: Sheet, columns: Columns) -> list[str]:
    """Notes for the report. Each kind of doubt is named once, at its first cell."""
    notes: dict[str, str] = {}
    for column in columns.answer:
        for number, cell in sheet.values(column):
            if (doubt := _doubt(cell)) and doubt not in notes:
                place = f"{sheet.name}, row {number}, column '{column}'"
                notes[doubt] = f"{place}: {as_text(cell)[:60]}, like any such cell below it, {doubt}."
    reference = reference_column(sheet)
    if reference and columns.answer == ["answer"] and sheet.has("answer"):
        notes["column"] = (
            f"{sheet.name}: 'answer' was read as the gold, though there is also '{reference}'. If 'answer' holds "
            f"a system's replies, as in Ragas, set benchmark.columns.answer={reference}."
        )
    return list(notes.values())


def unsplit_slices(cases: list[Case]) -> list[str]:
    """A note for each slice whose values seem to be several labels: a part of one is also in another."""
    values: dict[str, set[str]] = {}
    for case in cases:
        for name, value in (case.slices or {}).items():
            if isinstance(value, str):
                values.setdefault(name, set()).add(value)
    notes: dict[str, str] = {}
    for name, mark in ((name, mark) for name in values for mark in "|;,"):
        parts = {value: set(map(str.strip, value.split(mark))) for value in sorted(values[name])}
        uses = Counter(part for own in parts.values() for part in own)
        shared = (
            value for value, own in parts.items() if len(own) > 1 and any(uses[part] > 1 for part in own)
        )
        if example := next(shared, None):
            notes.setdefault(
                name,
                f"In the slice {name}, '{example[:60]}' was read as one label. If it is several, set "
                f"benchmark.slice_separator to '{mark}'.",
            )
    return list(notes.values())
