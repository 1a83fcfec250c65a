"""A Word document's text, in reading order, followed by its notes, comments, headers and footers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from evalkit.documents.formats.inline import fraction, resolved, styled
from evalkit.documents.formats.office.drawings import Drawings
from evalkit.documents.formats.office.package import (
    Element,
    Package,
    attribute,
    children,
    find,
    name_of,
    value_at,
)
from evalkit.documents.formats.page_builder import PageBuilder
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page

_MARKS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOT_SHOWN = {"del", "moveFrom", "pPr", "rPr", "rt"}  # tracked deletions, settings and pronunciation guides
_SET_APART = {"txbxContent", "blip", "imagedata", "chart", "relIds", "OLEObject", "altChunk"}
_APPENDED = {
    "footnotes": "Footnotes",
    "endnotes": "Endnotes",
    "comments": "Comments",
    "header": "Page header",
    "footer": "Page footer",
}
_HEADING = re.compile(r"heading ?(\d)|title", re.IGNORECASE)
# What a font of symbols shows for each character.
_SYMBOLS = {
    "Symbol": dict(zip("abgdelmpsDSW£³±´¸°¹»®¬¥·-", "αβγδελμπσΔΣΩ≤≥±×÷°≠≈→←∞•−", strict=True)),
    "Wingdings": dict(zip("üûþý¨oàè§", "✓✗☑☒☐☐→→•", strict=True)),
}
_BODY_LEVEL = 9
_MOST_COLUMNS = 64  # Word's own limit


class _Styles:
    """Which paragraph styles are headings or lists. A style's name is in English in every language's Word."""

    def __init__(self, package: Package) -> None:
        parts = filter(package.has, package.related(package.main, "styles"))
        self._by_id = {attribute(style, "styleId"): style for part in parts for style in package.xml(part)}

    def lineage(self, paragraph: Element) -> Iterator[Element]:
        """The paragraph, its style, and those that that is based on."""
        yield paragraph
        name, seen = value_at(paragraph, "pPr/pStyle"), set()
        while name and name in self._by_id and name not in seen:
            seen.add(name)
            yield self._by_id[name]
            name = value_at(self._by_id[name], "basedOn")

    def heading_level(self, paragraph: Element) -> int | None:
        for element in self.lineage(paragraph):
            if (level := value_at(element, "pPr/outlineLvl") or "").isdecimal():
                return int(level) + 1 if int(level) < _BODY_LEVEL else None
            if named := _HEADING.fullmatch(
                value_at(element, "name") or value_at(element, "pPr/pStyle") or ""
            ):
                return int(named[1] or 1)
        return None

    def is_list_item(self, paragraph: Element) -> bool:
        lists = (value_at(element, "pPr/numPr/numId") for element in self.lineage(paragraph))
        return next(filter(None, lists), "0") != "0"


def _inside(element: Element, name: str) -> Iterator[Element]:
    """A table's rows, or a row's cells, which a form's control may wrap."""
    for child in children(element):
        if name_of(child) == name:
            yield child
        elif name_of(child) not in _NOT_SHOWN:
            yield from _inside(child, name)


def _with_style(text: str, element: Element) -> str:
    name, position = name_of(element), value_at(element, "rPr/vertAlign")
    if name == "rad":
        return f"√({text})"
    lines = (find(element, f"rPr/{line}") for line in ("strike", "dstrike"))
    return styled(
        text,
        raised=name == "sup" or position == "superscript",
        lowered=name == "sub" or position == "subscript",
        struck=any(
            line is not None and attribute(line, "val") not in ("0", "false", "off") for line in lines
        ),
    )


def _blanks(count: str | None, less: int = 0) -> list[str]:
    return ["" for _ in range(min(int(count or less), _MOST_COLUMNS) - less)]


@dataclass(frozen=True)
class _Story:
    """Adds one part's paragraphs and tables to the page."""

    drawings: Drawings
    styles: _Styles
    page: PageBuilder

    def add(self, container: Element) -> None:
        for child in children(container):
            name = name_of(child)
            if name == "p":
                self._paragraph(child)
            elif name == "tbl":
                self._table(child)
            elif name in _SET_APART - {"txbxContent"}:
                self.drawings.add(child)
            elif name not in _NOT_SHOWN:
                self.add(child)

    def _text(self, element: Element, apart: list[Element]) -> Iterator[str]:
        """A paragraph's own text. Its text boxes and pictures go to `apart`."""
        for child in children(element):
            name = name_of(child)
            if name == "t":
                yield child.text or ""
            elif name in _MARKS:
                yield _MARKS[name]
            elif name == "sym":
                yield self._symbol(child)
            elif name in ("r", "sup", "sub", "rad"):  # a run, or a part of an equation
                yield _with_style("".join(self._text(child, apart)), child)
            elif name == "f":
                parts = (part for part in children(child) if name_of(part) in ("num", "den"))
                yield fraction(*("".join(self._text(part, apart)) for part in parts))
            elif name in _SET_APART:
                apart.append(child)
            elif name not in _NOT_SHOWN:
                yield from self._text(child, apart)

    def _symbol(self, element: Element) -> str:
        font, code = attribute(element, "font") or "", chr(int(attribute(element, "char") or "0", 16) & 0xFF)
        if (symbol := _SYMBOLS.get(font, {}).get(code)) is None:
            self.page.leave_out(f"a symbol of the font {font}")
        return symbol or " "

    def _paragraph(self, paragraph: Element) -> None:
        apart: list[Element] = []
        text = resolved("".join(self._text(paragraph, apart)))
        if level := self.styles.heading_level(paragraph):
            self.page.heading(level, text)
        elif self.styles.is_list_item(paragraph):
            self.page.list_item(text)
        else:
            self.page.paragraph(text)
        for element in apart:
            (self.add if name_of(element) == "txbxContent" else self.drawings.add)(element)

    def _table(self, table: Element) -> None:
        """A cell that is merged downwards is repeated, so that each row stands alone."""
        rows: list[list[str]] = []
        for row in (row for row in _inside(table, "tr") if find(row, "trPr/del") is None):
            cells, above = (
                _blanks(value_at(row, "trPr/gridBefore")),
                dict(enumerate(rows[-1])) if rows else {},
            )
            for cell in _inside(row, "tc"):
                with self.page.cell() as texts:
                    self.add(cell)
                merge = find(cell, "tcPr/vMerge")
                continues = merge is not None and attribute(merge, "val") != "restart"
                cells.append(" ".join(texts) or (above.get(len(cells), "") if continues else ""))
                cells += _blanks(value_at(cell, "tcPr/gridSpan"), less=1)
            rows.append(cells)
        self.page.table(rows)


def read_document(path: Path, ingest: Ingest, pictures: Path) -> Page:
    package, page = Package(path, "document"), PageBuilder(ingest, pictures)
    story = _Story(Drawings(package, package.main, page), _Styles(package), page)
    story.add(package.root)
    for kind, title in _APPENDED.items():
        roots = {part: package.xml(part) for part in package.related(package.main, kind) if package.has(part)}
        # A document may have the same header for odd and even pages, and in each section.
        by_text = {
            "".join(t.text or "" for t in root.iter("{*}t")).strip(): part for part, root in roots.items()
        }
        if parts := [part for text, part in by_text.items() if text]:
            page.heading(2, title)
        for part in parts:
            replace(story, drawings=Drawings(package, part, page)).add(roots[part])
    return page.page()
