"""Readings of a table's answers that are likely, and not certain, to be what was meant."""

import re
from typing import Any

from evalkit.benchmarks.tables.columns import Columns
from evalkit.benchmarks.tables.layouts import reference_column
from evalkit.benchmarks.tables.rows import Sheet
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
