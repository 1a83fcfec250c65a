"""The page's charts as a figure, in SVG or PDF: the intervals, and score against cost."""

from collections.abc import Sequence

from evalkit.views.overview import Overview
from evalkit.views.static import template
from evalkit.views.terminal import cut, width_of, wrapped

# In points. The figure is as wide as the text of a paper with one column.
_WIDTH, _ROW, _PLOT_HEIGHT, _LINE = 470, 16, 190, 11
_CHARACTER = 5.2
_LONGEST_NAME, _LONGEST_NOTE = 38, 108
_INDENT = "   "  # the room that the template leaves before a name's further lines


def chart_svg(title: str, overviews: Sequence[Overview]) -> str:
    """The figures of all the overviews, one above another."""
    figures, top = [], 0
    for overview in overviews:
        if not (intervals := overview.table):
            continue
        rows = zip(intervals.table.rows, intervals.subtitles, strict=True)
        names = [
            wrapped(f"{number}. {row[0]} {subtitle}", _LONGEST_NAME, _INDENT)
            for number, (row, subtitle) in enumerate(rows, 1)
        ]
        row_height = _ROW + _LINE * (max(map(len, names)) - 1)
        notes = wrapped(f"{intervals.table.note} {intervals.marks_note}", _LONGEST_NOTE)
        figures.append(
            {
                "top": top,
                "title": cut(overview.subject or f"{title}: {intervals.table.header[1]}", 90),
                "intervals": intervals,
                "names": [[line.strip() for line in lines] for lines in names],
                "row": row_height,
                "left": 14 + _CHARACTER * max(width_of(line) for lines in names for line in lines),
                "notes": notes,
            }
        )
        top += 52 + row_height * len(names) + _LINE * len(notes)
        for plot in overview.plots:
            notes = wrapped(plot.note, _LONGEST_NOTE)
            figures.append({"top": top, "title": plot.title, "plot": plot, "notes": notes})
            top += 72 + _PLOT_HEIGHT + _LINE * len(notes)
    sizes = {"width": _WIDTH, "height": top, "plot_height": _PLOT_HEIGHT, "line": _LINE}
    svg = template("chart.svg").render(title=title, figures=figures, **sizes)
    return svg.replace("\ufffe", "").replace("\uffff", "")  # XML 1.0 cannot hold these


def chart_pdf(svg: str) -> bytes:
    """The same figure, still as lines and text."""
    import pymupdf

    with (
        pymupdf.open(stream=svg.encode(), filetype="svg") as drawing,
        pymupdf.open(stream=drawing.convert_to_pdf(), filetype="pdf") as document,
    ):
        document.subset_fonts()
        return document.tobytes(garbage=3, deflate=True)
