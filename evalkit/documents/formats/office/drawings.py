"""What all three kinds of Office file draw alike: shapes with text, tables, pictures, charts and diagrams."""

from contextlib import suppress
from dataclasses import dataclass

from evalkit.documents.formats.inline import resolved, styled
from evalkit.documents.formats.office.package import Element, Package, attribute, children, find, name_of
from evalkit.documents.formats.page_builder import PageBuilder, one_line
from evalkit.text.number_formats import format_moment, format_number

_BULLETS = ("buChar", "buAutoNum")


def _run_text(element: Element) -> str:
    if name_of(element) == "br":
        return "\n"
    style = find(element.getparent(), "rPr")
    shift, strike = attribute(style, "baseline") or "0", attribute(style, "strike") or "noStrike"
    is_shifted, is_down = shift.rstrip("%") != "0", shift.startswith("-")
    return styled(
        element.text or "", raised=is_shifted and not is_down, lowered=is_down, struck=strike != "noStrike"
    )


def paragraph_text(paragraph: Element) -> str:
    return resolved("".join(map(_run_text, paragraph.iter("{*}t", "{*}br"))))


def body_text(element: Element) -> str:
    """All the paragraphs under an element, a line each."""
    return "\n".join(map(paragraph_text, element.iter("{*}p")))


def _points(series: Element, *names: str) -> dict[int, str]:
    """The values that a chart keeps for a series' labels or numbers, by position."""
    source = next((found for name in names if (found := find(series, name)) is not None), None)
    if source is None:
        return {}
    number_format = source.findtext(".//{*}formatCode")  # only numbers have one
    points: dict[int, str] = {}
    for point in source.iter("{*}pt"):
        position, text = int(point.get("idx", 0)), point.findtext("{*}v") or ""
        with suppress(ValueError, OverflowError):
            text = _as_shown(float(text), number_format) if number_format else text
        points[position] = f"{points.get(position, '')} {text}".strip()  # a label may have several levels
    return points


def _as_shown(value: float, number_format: str) -> str:
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import from_excel

    if is_date_format(number_format):
        return format_moment(from_excel(value), number_format)
    return format_number(value, number_format)


@dataclass(frozen=True)
class Drawings:
    """Adds to a page what one part of a file draws."""

    package: Package
    part: str
    page: PageBuilder

    def add(self, element: Element) -> None:
        """Add an element, or all that is under it."""
        match name_of(element):
            case "p":
                is_item = any(find(element, f"pPr/{bullet}") is not None for bullet in _BULLETS)
                (self.page.list_item if is_item else self.page.paragraph)(paragraph_text(element))
                for _ in element.iter("{*}oMath"):
                    self.page.leave_out("the layout of an equation")
            case "tbl":
                self._table(element)
            case "oleObj" | "OLEObject" | "altChunk":
                self.page.leave_out("an embedded object")
            case "blip" | "imagedata" | "chart" | "relIds":
                self._linked(element)
            case _:
                for child in children(element):
                    self.add(child)

    def _linked(self, element: Element) -> None:
        name = name_of(element)
        part = self.package.linked(self.part, element, {"blip": "embed", "relIds": "dm"}.get(name, "id"))
        if name in ("blip", "imagedata"):
            if part and self.package.has(part):
                self.page.picture(self.package.read(part))
            else:
                self.page.lose_picture("that is only linked")
        elif not (part and self.package.has(part)):
            self.page.leave_out("a chart or diagram")
        elif name == "chart":
            self._chart(self.package.xml(part))
        else:
            for paragraph in self.package.xml(part).iter("{*}p"):
                self.page.list_item(paragraph_text(paragraph))

    def _table(self, table: Element) -> None:
        rows: list[list[str]] = []
        for row in table.iterchildren("{*}tr"):
            above = dict(enumerate(rows[-1])) if rows else {}
            cells = enumerate(row.iterchildren("{*}tc"))
            rows.append(
                [above.get(n, "") if c.get("vMerge") in ("1", "true") else body_text(c) for n, c in cells]
            )
        self.page.table(rows)

    def _chart(self, chart: Element) -> None:
        """A chart as its titles, and a table of the values that it plots."""
        titles = (body_text(title) or title.findtext(".//{*}v") or "" for title in chart.iter("{*}title"))
        self.page.paragraph(f"Chart: {'; '.join(filter(None, map(one_line, titles)))}".removesuffix(": "))
        tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}  # by their labels
        for series in chart.iter("{*}ser"):
            name = " ".join(_points(series, "tx").values()) or series.findtext("{*}tx/{*}v") or "Value"
            if values := _points(series, "val", "yVal"):
                tables.setdefault(tuple(_points(series, "cat", "xVal").items()), []).append((name, values))
        for labels, columns in tables.items():
            named, positions = (
                dict(labels),
                sorted({n for _, values in columns for n in values} | dict(labels).keys()),
            )
            rows = [
                [named.get(n, str(n + 1)), *(values.get(n, "") for _, values in columns)] for n in positions
            ]
            self.page.table([["Category", *(name for name, _ in columns)], *rows])
        if not tables:
            self.page.leave_out("a chart's values")
