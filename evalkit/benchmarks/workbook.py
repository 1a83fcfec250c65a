"""An Excel workbook's cells, as the text that Excel shows."""

import re
import warnings
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl

from evalkit.errors import ConfigError

_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")
_MOST_CELLS = 5_000_000


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool) or value is None:
        return "" if value is None else str(value).lower()
    if isinstance(value, int | float):
        if not (plain := _PLAIN_FORMAT.fullmatch(cell.number_format)):
            return f"{value:.15g}"
        digits, decimals, percent = len(plain[1]), len(plain[2] or ""), plain[3]
        return f"{value * (100 if percent else 1):0{digits + decimals + bool(decimals)}.{decimals}f}{percent}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value).replace("_x000D_", "").replace("\r\n", "\n")


def read_workbook(path: Path, most_bytes: int) -> dict[str, list[tuple[int, list[str]]]]:
    """The visible sheets' rows, with their numbers."""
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
        s.title: _rows(path, s, formulas[s.title]) for s in values.worksheets if s.sheet_state == "visible"
    }


def _rows(path: Path, sheet: Any, formulas: Any) -> list[tuple[int, list[str]]]:
    # Only cells that exist: formatting often makes a sheet claim a million rows.
    filled = {place: text for place, cell in sheet._cells.items() if (text := _shown(cell))}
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
