"""Writing an Excel workbook of plain text and numbers. No cell is a formula.

The XML is written directly, since a general library takes longer over a run's rows than scoring them does.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import TextIOWrapper
from itertools import product
from pathlib import Path
from string import ascii_uppercase
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from evalkit.store.files import staged
from evalkit.text.cells import as_text

LONGEST_CELL = 32_767  # Excel's limit
_USUAL_WIDTH = 24
_COMPRESSION = 3
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_PLAIN, _BOLD, _WRAPPED_TEXT = range(3)  # their positions in `cellXfs`
_FONT = '<sz val="11"/><name val="Calibri"/><family val="2"/>'
_STYLES = (
    f'<styleSheet xmlns="{_MAIN}"><fonts count="2"><font>{_FONT}</font><font><b/>{_FONT}</font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>'
    '<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1"/>'
    '<xf numFmtId="49" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyAlignment="1">'
    '<alignment vertical="top" wrapText="1"/></xf></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)
_FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/><selection pane="bottomLeft"/>'
    "</sheetView></sheetViews>"
)
_NOT_IN_XML = r"\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff"
# Excel spells what XML cannot hold as _x001B_, so text that looks like that has its underscore spelled too.
_SPECIAL = re.compile(rf"[&<>{_NOT_IN_XML}]|_(?=x[0-9A-Fa-f]{{4}}[_{_NOT_IN_XML}])")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}

Sheet = tuple[Sequence[str], Iterable[Sequence[Any]]]
"""A header, and rows that are no longer than it."""


def write_workbook(path: Path, sheets: dict[str, Sheet], widths: Mapping[str, int] | None = None) -> None:
    """Write sheets by name. Floats are numbers, and everything else is text.

    A sheet that is to be read through has `widths`, by header, and wraps its text.
    """
    with staged(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=_COMPRESSION) as book:
        for name, content in _parts_besides_sheets(list(sheets)).items():
            book.writestr(name, _XML + content)
        for number, sheet in enumerate(sheets.values(), 1):
            with TextIOWrapper(book.open(f"xl/{_sheet_part(number)}", "w"), "utf-8", newline="") as part:
                part.writelines(_sheet_xml(sheet, widths or {}))


def _sheet_part(number: int) -> str:
    return f"worksheets/sheet{number}.xml"


def _parts_besides_sheets(names: list[str]) -> dict[str, str]:
    kinds = {_sheet_part(number): "worksheet" for number, _ in enumerate(names, 1)} | {"styles.xml": "styles"}
    overrides = "".join(
        f'<Override PartName="/xl/{part}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"/>'
        for part, kind in ({"workbook.xml": "sheet.main"} | kinds).items()
    )
    tabs = "".join(
        f'<sheet name="{_tab_name(name, number)}" sheetId="{number}" r:id="rId{number}"/>'
        for number, name in enumerate(names, 1)
    )
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{overrides}</Types>',
        "_rels/.rels": _relationships({"xl/workbook.xml": "officeDocument"}),
        "xl/workbook.xml": f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}">'
        f"<bookViews><workbookView/></bookViews><sheets>{tabs}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": _relationships(kinds),
        "xl/styles.xml": _STYLES,
    }


def _tab_name(name: str, number: int) -> str:
    is_allowed = re.fullmatch(r"[a-z0-9_ -]{1,31}", name) and name != "history"  # Excel reserves that one
    return name if is_allowed else f"Arm {number}"


def _relationships(kinds: dict[str, str]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONS}/{kind}" Target="{part}"/>'
        for number, (part, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


def _sheet_xml(sheet: Sheet, widths: Mapping[str, int]) -> Iterator[str]:
    header, rows = sheet
    style = _WRAPPED_TEXT if widths else _PLAIN
    letters = [name for name, _ in zip(_column_letters(), header, strict=False)]
    columns = "".join(
        f'<col min="{number}" max="{number}" width="{widths.get(title, _USUAL_WIDTH)}" style="{style}" customWidth="1"/>'
        for number, title in enumerate(header, 1)
    )
    yield f'{_XML}<worksheet xmlns="{_MAIN}">{_FROZEN_HEADER}'
    yield f"<cols>{columns}</cols><sheetData>" if columns else "<sheetData>"
    yield _row_xml(1, letters, header, _BOLD)
    for number, cells in enumerate(rows, 2):
        yield _row_xml(number, letters, cells, style)
    yield "</sheetData></worksheet>"


def _column_letters() -> Iterator[str]:
    return ("".join(name) for length in (1, 2, 3) for name in product(ascii_uppercase, repeat=length))


def _row_xml(number: int, letters: list[str], values: Sequence[Any], style: int) -> str:
    cells, after_letter = [], f'{number}" s="{style}"'
    for letter, value in zip(letters, values, strict=False):
        if isinstance(value, float) and math.isfinite(value):
            cells.append(f'<c r="{letter}{after_letter}><v>{value:.16G}</v></c>')
        elif text := as_text(value):
            text = _SPECIAL.sub(_spelled, text[:LONGEST_CELL])
            cells.append(f'<c r="{letter}{after_letter} t="inlineStr"><is><t>{text}</t></is></c>')
    return f'<row r="{number}">{"".join(cells)}</row>'


def _spelled(special: re.Match[str]) -> str:
    return _ENTITIES.get(special[0]) or f"_x{ord(special[0]):04X}_"
