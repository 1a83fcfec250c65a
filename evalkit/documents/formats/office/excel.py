"""A workbook's sheets, each as its tables, with cells as Excel shows them."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl

from evalkit.documents.formats.base import Unreadable
from evalkit.documents.formats.office.drawings import Drawings
from evalkit.documents.formats.office.package import Package
from evalkit.documents.formats.page_builder import MOST_CELLS, PageBuilder, refuse_many_cells
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page
from evalkit.text.workbook_cells import shown

Rows = dict[int, dict[int, str]]  # the filled cells, by row and column
_STRICT = "{http://purl.oclc.org/"
_UNSAVED_FORMULA = re.compile(rb'<c r="\w+"(?: s="\d+")?(?: t="n")?><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_YEAR = re.compile(r"(?:19|20)\d\d")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def _filled_rows(sheet: Any) -> Rows:
    rows: Rows = {}
    for (row, column), cell in sheet._cells.items():  # formatting often makes a sheet claim a million rows
        if text := shown(cell).strip():
            rows.setdefault(row, {})[column] = text
    for merged in sheet.merged_cells.ranges:  # a cell merged downwards stands for each of its rows
        if top := rows.get(merged.min_row, {}).get(merged.min_col):
            for row in filter(rows.__contains__, range(merged.min_row + 1, merged.max_row + 1)):
                rows[row][merged.min_col] = top
    return rows


def _tables(rows: Rows) -> Iterator[list[dict[int, str]]]:
    """After an empty row, a new table starts, unless the next row is a record that fits the one before."""
    table: list[dict[int, str]] = []
    used: set[int] = set()
    for number in sorted(rows):
        cells = rows[number]
        follows_a_gap = len(table) > 1 and number - 1 not in rows
        if follows_a_gap and not (len(cells) > 1 and cells.keys() <= used and _are_alike(cells, table[-1])):
            yield table
            table, used = [], set()
        table.append(cells)
        used.update(cells)
    yield table


def _kind(text: str) -> str:
    return "year" if _YEAR.fullmatch(text) else "number" if any(map(str.isdigit, text)) else "text"


def _are_alike(row: dict[int, str], other: dict[int, str]) -> bool:
    """True if two rows have the same kind of value in most of the columns that both fill."""
    same = [_kind(text) == _kind(other[column]) for column, text in row.items() if column in other]
    return 2 * sum(same) > len(same)


def _add_cells(sheet: Any, page: PageBuilder) -> None:
    for table in _tables(_filled_rows(sheet)):
        columns = sorted({column for cells in table for column in cells})
        refuse_many_cells(len(table) * len(columns))
        page.grid([[cells.get(column, "") for column in columns] for cells in table])
    for cell in (cell for cell in sheet._cells.values() if cell.comment):
        page.paragraph(f"Comment on {cell.coordinate}: {cell.comment.text}")


def _count_unsaved_formulas(content: bytes) -> int:
    """Also refuses merged areas that are too large, since openpyxl makes an object for each of their cells."""
    areas = (openpyxl.utils.range_boundaries(area.decode()) for area in _MERGED.findall(content))
    if sum((right - left + 1) * (bottom - top + 1) for left, top, right, bottom in areas) > MOST_CELLS:
        raise Unreadable(f"it has over {MOST_CELLS:,} merged cells. Unmerge whole rows and columns")
    return len(_UNSAVED_FORMULA.findall(content))


def read_sheets(path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
    package, pages = Package(path, "workbook"), []
    if package.root.tag.startswith(_STRICT):
        raise Unreadable("it is a Strict Open XML workbook. Save it as an ordinary Excel workbook")
    listed = [(s, package.linked(package.main, s) or "") for s in package.root.iterfind("{*}sheets/{*}sheet")]
    unsaved = [_count_unsaved_formulas(package.read(part, is_xml=True)) for _, part in listed]
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(package.content), data_only=True, keep_links=False)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for (entry, part), formulas in zip(listed, unsaved, strict=True):
        title, is_hidden = entry.get("name"), entry.get("state", "visible") != "visible"
        page = PageBuilder(ingest, pictures, f" on sheet {title}")
        page.heading(1, f"{title} (hidden)" if is_hidden else title)
        if title in sheets:  # a chart can be a sheet of its own
            _add_cells(sheets[title], page)
        for drawing in filter(package.has, package.related(part, "drawing")):
            Drawings(package, drawing, page).add(package.xml(drawing))
        for _ in range(formulas):
            page.leave_out("a formula with no saved value")
        pages.append(page.page())
    return pages
