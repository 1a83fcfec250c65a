"""A web page's headings, paragraphs, lists, tables and pictures."""

import base64
import binascii
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from bs4 import BeautifulSoup, NavigableString, Tag
from bs4.element import PageElement, PreformattedString
from w3lib.encoding import html_to_unicode

from evalkit.documents.formats.html.menus import remove_menus
from evalkit.documents.formats.inline import fraction, resolved, styled
from evalkit.documents.formats.page_builder import PageBuilder, one_line, refuse_many_cells
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page

_BLOCKS = set(
    re.findall(
        r"\w+",
        """address article aside blockquote body button caption center dd details div dl dt fieldset figcaption figure
        footer form h1 h2 h3 h4 h5 h6 header hr legend li main ol p section summary tbody td tfoot th thead tr ul""",
    )
)
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_STYLED = {"sup", "sub", "s", "del", "strike", "math"}
_MOST_SPAN = 1000  # HTML's own limit for columns


def _own(element: Tag, *names: str) -> Iterator[Tag]:
    """A table's rows or a row's cells, whatever wraps them, and not those of a table inside it."""
    for child in element.find_all(True, recursive=False):
        if child.name in names:
            yield child
        elif child.name != "table":
            yield from _own(child, *names)


def _styled_text(node: PageElement) -> str:
    """The text of a power, a deletion or a formula in MathML."""
    if not isinstance(node, Tag):
        return re.sub(r"\s+", " ", node.get_text())
    is_formula = node.name.startswith("m") and node.name != "mark"
    parts = [
        _styled_text(child)
        for child in (node.find_all(True, recursive=False) if is_formula else ()) or node.children
    ]
    match node.name, parts:
        case "annotation", _:  # the formula again, in TeX
            return ""
        case "mfrac", [numerator, denominator]:
            return fraction(numerator, denominator)
        case "msup" | "msub", [base, index]:
            return base + styled(index, raised=node.name == "msup", lowered=True)
        case "msqrt", _:
            return f"√({''.join(parts)})"
    name = node.name
    return styled(
        "".join(parts), raised=name == "sup", lowered=name == "sub", struck=name in ("s", "del", "strike")
    )


def _span(cell: Tag, name: str) -> int:
    given = re.match(r"\s*(\d{1,6})", str(cell.get(name) or ""))
    return max(1, min(int(given[1]), _MOST_SPAN)) if given else 1


class _Walker:
    def __init__(self, page: PageBuilder, folder: Path | None) -> None:
        self._page, self._folder = page, folder
        self._pieces: list[str] = []  # of the block that is being read
        self._add: Callable[[str], None] = page.paragraph

    def end_block(self) -> None:
        text, self._pieces = "".join(self._pieces), []
        self._add(resolved(text))

    def walk(self, element: Tag) -> None:
        for child in element.children:
            if isinstance(child, Tag):
                self._visit(child)
            elif isinstance(child, NavigableString) and not isinstance(child, PreformattedString):
                self._pieces.append(re.sub(r"\s+", " ", child))

    def _visit(self, element: Tag) -> None:
        if element.name == "br":
            self._pieces.append("\n")
        elif element.name == "img":
            self._picture(element)
        elif element.name == "pre":
            self.end_block()
            for line_end in element.find_all(["br", "div"]):
                line_end.insert_after("\n")
            self._page.code(element.get_text())
        elif element.name == "table" and not _is_layout(element):
            self.end_block()
            self._table(element)
        elif element.name in _BLOCKS:
            self._block(element)
        elif element.name == "svg":  # an icon may be a cell's whole value
            self._pieces.append(f" {element.get('aria-label') or element.get_text(' ')} ")
        elif element.name in _STYLED and not element.find(["table", "img", *_BLOCKS]):
            self._pieces.append(_styled_text(element))
        elif element.name != "title":
            self.walk(element)

    def _block(self, element: Tag) -> None:
        self.end_block()
        outer = self._add
        if element.name in _HEADINGS:
            self._add = partial(self._page.heading, _HEADINGS[element.name])
        elif element.name == "li":
            self._add = self._page.list_item
        self.walk(element)
        self.end_block()
        self._add = outer

    def _table(self, table: Tag) -> None:
        """A cell that spans rows is repeated, so that each row stands alone."""
        if isinstance(caption := table.find("caption", recursive=False), Tag):
            self._block(caption.extract())
        rows: list[dict[int, str]] = [{} for _ in _own(table, "tr")]
        count = 0
        for number, row in enumerate(_own(table, "tr")):
            column = 0
            for cell in _own(row, "td", "th"):
                with self._page.cell() as texts:
                    self._block(cell)
                while column in rows[number]:
                    column += 1
                width, spanned = _span(cell, "colspan"), rows[number : number + _span(cell, "rowspan")]
                refuse_many_cells(count := count + width * len(spanned))
                for cells in spanned:
                    cells |= dict.fromkeys(range(column, column + width), "") | {column: " ".join(texts)}
                column += width
                cell.clear()
        self._page.table([cells.get(n, "") for n in range(max(cells, default=-1) + 1)] for cells in rows)
        self._block(table)  # whatever stood outside its cells

    def _picture(self, image: Tag) -> None:
        if described := one_line(str(image.get("alt") or "")):
            self._pieces.append(f" {described} ")
        if (content := self._picture_content(str(image.get("src") or ""))) is None:
            self._page.lose_picture("that is not in or below the page's folder")
        else:
            self._page.picture(content)

    def _picture_content(self, source: str) -> bytes | None:
        """A page could name any file of this machine, which a vision model would then be sent."""
        try:
            if source.startswith("data:"):
                return base64.b64decode(source.partition(",")[2])
            if self._folder is None:
                return None
            path = (self._folder / unquote(re.split("[?#]", source)[0])).resolve()
            return path.read_bytes() if path.is_relative_to(self._folder) and path.is_file() else None
        except (binascii.Error, ValueError, OSError):
            return None


def _is_layout(table: Tag) -> bool:
    """True for a table that only arranges the page, as old sites and emails have."""
    has_article = any(cell.find(["h1", "h2"]) and cell.find("p") for cell in _own(table, "td"))
    return has_article or table.get("role") == "presentation"


def read_page(path: Path, ingest: Ingest, pictures: Path) -> Page:
    encoding, text = html_to_unicode(None, path.read_bytes())
    page = PageBuilder(ingest, pictures)
    if "\ufffd" in text:
        page.leave_out(f"characters that are not {encoding}, so save it as UTF-8")
    return _filled(page, _parsed(text), path.parent.resolve())


def text_of_html(html: str | bytes, without: str = "") -> str:
    """A web page's text and tables as Markdown, without the elements that the CSS selector `without` finds."""
    soup = _parsed(html if isinstance(html, str) else html_to_unicode(None, html)[1])
    for element in soup.select(without) if without else ():
        element.extract()
    return _filled(PageBuilder(Ingest(), Path()), soup, None).text.strip()  # this ingest saves no picture


def _parsed(html: str) -> BeautifulSoup:
    with warnings.catch_warnings(action="ignore"):
        return BeautifulSoup(html, "lxml")


def _filled(page: PageBuilder, soup: BeautifulSoup, folder: Path | None) -> Page:
    """Add the page's content. Its pictures are looked for in `folder`."""
    remove_menus(soup)
    title, first = (
        one_line(found.get_text()) if (found := soup.select_one(name)) else ""
        for name in (":not(svg) > title", "h1")
    )
    if title != first:
        page.heading(1, title)
    walker = _Walker(page, folder)
    walker.walk(soup)
    walker.end_block()
    return page.page()
