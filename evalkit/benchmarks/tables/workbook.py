"""An Excel workbook's cells, as the text that Excel shows."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl

from evalkit.errors import ConfigError
from evalkit.text.cells import header_key
from evalkit.text.number_formats import general
from evalkit.text.workbook_cells import shown

_MOST_CELLS = 5_000_000


def read_workbook(
    path: Path, most_bytes: int, measurements: Collection[str] = ()
) -> dict[str, list[tuple[int, list[str]]]]:
    """The visible sheets' rows, with their numbers. Columns headed by one of `measurements` are not rounded."""
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise ConfigError(
                    f"{path} unpacks to over {most_bytes >> 20} MB. Split it, or save it as CSV."
                )
        with warnings.catch_warnings(action="ignore"):
            values, formulas = (openpyxl.load_workbook(path, data_only=only) for only in (True, False))
    except ConfigError:
        raise
    except Exception as error:  # a broken workbook can make its parser raise anything
        raise ConfigError(
            f"{path} cannot be read as a workbook ({error}). Save it as .xlsx, with no password."
        ) from None
    return {
        s.title: _rows(path, s, formulas[s.title], set(map(header_key, measurements)))
        for s in values.worksheets
        if s.sheet_state == "visible"
    }


def _rows(path: Path, sheet: Any, formulas: Any, measurements: set[str]) -> list[tuple[int, list[str]]]:
    # Only cells that exist: formatting often makes a sheet claim a million rows.
    filled = {place: text for place, cell in sheet._cells.items() if (text := shown(cell))}
    exact = {
        column for (_, column), text in filled.items() if measurements and header_key(text) in measurements
    }
    for place, cell in sheet._cells.items() if exact else ():
        if place[1] in exact and type(cell.value) in (int, float):
            filled[place] = general(cell.value)
    for place, cell in formulas._cells.items():
        if cell.data_type == "f" and place not in filled and sheet.cell(*place).data_type == "n":
            raise ConfigError(
                f"{path}: the formula in {cell.coordinate} has no saved value. Open the file in Excel, and save it."
            )
    numbers, width = sorted({row for row, _ in filled}), max((column for _, column in filled), default=0)
    if len(numbers) * width > _MOST_CELLS:
        raise ConfigError(f"{path}: sheet {sheet.title} has over {_MOST_CELLS:,} cells. Save it as CSV.")
    for merged in sheet.merged_cells.ranges:  # a cell merged down a column stands for each of its rows
        if merged.min_col == merged.max_col and (top := filled.get((merged.min_row, merged.min_col))):
            filled |= {
                (row, merged.min_col): top for row in numbers if merged.min_row < row <= merged.max_row
            }
    return [(row, [filled.get((row, column), "") for column in range(1, width + 1)]) for row in numbers]
