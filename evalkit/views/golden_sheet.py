"""A golden set as `.xlsx`, `.csv` or `.jsonl`, which reads back as it was written and holds no formula."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evalkit.errors import ConfigError
from evalkit.secrets import redact
from evalkit.store.files import write_file
from evalkit.text.cells import as_text
from evalkit.views.workbook import write_workbook

SUFFIXES = (".xlsx", ".csv", ".jsonl")
_WIDTHS = {"id": 8, "question": 50, "answer": 26, "evidence": 70, "pages": 8, "kind": 14}
_FORMULA = re.compile(r"[=+@-]")
_ONE_NAME = re.compile(r"\w[^|;,\n]*")  # it cannot be taken for a list


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise ConfigError(f"{path}: name a file that ends in one of {', '.join(SUFFIXES)}.")


def _cell(column: str, value: Any) -> str:
    if not isinstance(value, list):
        return as_text(value)
    if column == "pages":
        return ", ".join(map(str, value))
    if len(value) == 1 and column == "documents" and _ONE_NAME.fullmatch(value[0]):
        return value[0]
    return json.dumps(value, ensure_ascii=False) if value else ""


def write_golden_sheet(path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
    """Write the rows under `columns`, and then any further columns that they have."""
    header = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    if path.suffix.lower() == ".jsonl":
        write_file(path, redact("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)))
        return
    cells = [[redact(_cell(name, row.get(name))) for name in header] for row in rows]
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, {"questions": (header, cells)}, _WIDTHS)
        return
    text = io.StringIO()
    # A space keeps a cell from being run as a formula, and a table's reader drops it.
    guarded = ([f" {cell}" if _FORMULA.match(cell) else cell for cell in row] for row in (header, *cells))
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(guarded)
    write_file(path, text.getvalue().encode("utf-8-sig"))  # without the mark, Excel garbles accents
