"""The report that a command prints unless it is given `--full`: a screenful, which ends with what matters most."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalkit.progress import printable
from evalkit.text.figures import counted
from evalkit.views.blocks import Table
from evalkit.views.overview import Overview
from evalkit.views.terminal import aligned, column_widths, cut, cut_middle, line_width, one_line, wrapped

_MOST_LINES = 27  # which leaves three of 30 for the way to finish an incomplete run
_MOST_VERDICT_LINES = 10
_FEWEST_TABLE_LINES = 5
_NARROWEST = 30
_NAME_WIDTH = 22  # a row's name is cut to this before a main column is dropped
_MAIN_COLUMNS, _WHOLE_NAME_WIDTH = 4, 40  # the columns after these give way to a name of up to this length


@dataclass(frozen=True)
class Brief:
    """Its parts, in the order in which they are printed."""

    title: str
    table: Table | None  # its columns are in order of importance
    verdict: list[str]
    caveats: list[str]
    places: list[str]  # lines with a path, which are never cut
    notes: int = 0  # how many the whole report has
    keeps_last_rows: bool = False  # of a table that is too long


def brief_of(title: str, overviews: Sequence[Overview], places: list[str], notes: int = 0) -> Brief:
    """The first overview in full, and the headline of each other."""
    first, table = overviews[0], None
    if first.table:
        named = zip(first.table.table.rows, first.table.subtitles, strict=True)
        table = replace(
            first.table.table, rows=[[f"{row[0]} {subtitle}", *row[1:]] for row, subtitle in named]
        )
    verdict = [" ".join([first.headline, *first.lines])]
    if len(overviews) > 1:
        verdict = [
            " ".join(
                [f"{own.subject}.", own.headline, *(own.lines[:1] if own.headline.endswith(":") else ())]
            )
            for own in overviews
        ]
        title = f"{title} · {first.subject}"
    return Brief(title, table, verdict, [text for own in overviews for text in own.caveats], places, notes)


def brief_text(brief: Brief) -> str:
    """Fit it to the terminal's width, or to 80 columns where there is none. Whatever is left out is counted or named."""
    width = max(_NARROWEST, shutil.get_terminal_size().columns)
    notes = f", with {counted(brief.notes, 'note')}" if brief.notes else ""
    closing = ["", cut(f"Add --full for all of the report{notes}.", width), *map(printable, brief.places)]
    verdict = ["", *_within(brief.verdict, "", "verdict", _MOST_VERDICT_LINES, width)]
    room = _MOST_LINES - 1 - len(verdict) - len(closing)
    for_table = min(_FEWEST_TABLE_LINES, len(brief.table.rows) + 2) if brief.table else 0
    caveats = _within(brief.caveats, "! ", "caveat", room - for_table, width)
    table = _table(brief.table, room - len(caveats), width, brief.keeps_last_rows) if brief.table else []
    return "\n".join([cut(one_line(brief.title), width), *table, *verdict, *caveats, *closing])


def _within(texts: list[str], bullet: str, noun: str, room: int, width: int) -> list[str]:
    """The texts in at most `room` lines. The first is cut short if it must be, and the others are whole or absent."""
    parts = [wrapped(bullet + text, width, " " * len(bullet)) for text in texts]
    if sum(map(len, parts)) <= room:
        return [line for part in parts for line in part]
    room -= len(parts) > 1  # for the line that counts the rest
    lines = parts[0][:room]
    if len(lines) < len(parts[0]):
        lines[-1] = cut(f"{lines[-1]} …", width)
    shown = 1
    while shown < len(parts) and len(lines) + len(parts[shown]) <= room:
        lines += parts[shown]
        shown += 1
    if shown < len(parts):
        lines.append(cut(f"{bullet}… and {counted(len(parts) - shown, f'more {noun}')}.", width))
    return lines


def _table(table: Table, room: int, width: int, keeps_last_rows: bool) -> list[str]:
    header, *body = (list(map(one_line, row)) for row in (table.header, *table.rows))
    names, *others = column_widths([header, *body])
    for kept, name_width in ((_MAIN_COLUMNS, _WHOLE_NAME_WIDTH), (1, _NAME_WIDTH)):
        while len(others) > kept and line_width([min(names, name_width), *others]) > width:
            others.pop()
    columns = header[len(others) + 1 :]
    left_out = [f"the column{'s' if columns[1:] else ''} {', '.join(columns)}"] if columns else []
    note = wrapped(f"({table.note})", width) if table.note else []
    if len(note) > room - 2 - min(len(body), _FEWEST_TABLE_LINES):
        note = []
    if 1 + len(body) + bool(left_out) + len(note) > room:
        kept = room - 2 - len(note)
        left_out.insert(0, counted(len(body) - kept, "earlier row" if keeps_last_rows else "more row"))
        body = body[len(body) - kept :] if keeps_last_rows else body[:kept]
    names = max(4, width - line_width([0, *others]))
    lines = aligned([[cut_middle(row[0], names), *row[1 : len(others) + 1]] for row in (header, *body)])
    rest = [f"No room for {' and '.join(left_out)}."] if left_out else []
    return [cut(line, width) for line in (*lines, *rest, *note)]
