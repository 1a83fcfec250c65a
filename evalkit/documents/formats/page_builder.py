"""Putting a page together as Markdown, from its headings, paragraphs, tables and pictures."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps

from evalkit.documents.formats.base import Unreadable
from evalkit.documents.formats.picture_files import save_picture
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page, Picture

MOST_CELLS = 5_000_000
_HEADER_SEARCH_ROWS = 20
_PICTURE_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")


def one_line(text: str) -> str:
    return " ".join(text.split())


def refuse_many_cells(count: int) -> None:
    if count > MOST_CELLS:
        raise Unreadable(f"it has a table of over {MOST_CELLS:,} cells. Split it")


class PageBuilder:
    """Collects one page's blocks, in reading order. `place` ends a picture's name, as in " on slide 2"."""

    def __init__(self, ingest: Ingest, folder: Path, place: str = "") -> None:
        self._ingest, self._folder, self._place = ingest, folder, place
        self._blocks: list[str] = []
        self._pictures: list[tuple[str, int]] = []  # each file, and how many blocks come before it
        self._left_out: list[str] = []
        self._is_illustrated = False
        self._cell: list[str] | None = None

    def _add(self, mark: str, text: str) -> None:
        if text and self._cell is not None:
            self._cell.append(text)
        elif text:
            self._blocks.append(mark + text)

    def heading(self, level: int, text: str) -> None:
        self._add(f"{'######'[: max(level, 1)]} ", one_line(text))

    def paragraph(self, text: str) -> None:
        self._add("", "\n".join(filter(None, map(one_line, text.splitlines()))))

    def code(self, text: str) -> None:
        """Text whose spacing counts."""
        self._add("", text.strip("\n").rstrip())

    def list_item(self, text: str) -> None:
        self._add("- ", one_line(text))

    @contextmanager
    def cell(self) -> Iterator[list[str]]:
        """Gather the text that is added inside, for a table's cell. Its pictures stand before the table."""
        outer, self._cell = self._cell, []
        try:
            yield self._cell
        finally:
            self._cell = outer

    def table(self, rows: Iterable[Sequence[str]]) -> None:
        """A row on each line, the first as the header. Empty rows and columns are dropped."""
        filled = list(filter(any, ([one_line(cell) for cell in row] for row in rows)))
        used = sorted({column for row in filled for column, cell in enumerate(row) if cell})
        refuse_many_cells(len(filled) * len(used))
        if self._cell is not None:  # a table inside a cell
            self._add("", "; ".join(", ".join(filter(None, row)) for row in filled))
        elif len(used) == 1:  # a box around some text
            for row in filled:
                self.paragraph(row[used[0]])
        elif filled:
            cells = ([row[n].replace("|", "\\|") if n < len(row) else "" for n in used] for row in filled)
            header, *lines = (f"| {' | '.join(row)} |" for row in cells)
            self._add("", "\n".join([header, f"|{'|'.join('---' for _ in used)}|", *lines]))

    def grid(self, rows: Sequence[Sequence[str]]) -> None:
        """A spreadsheet's table, with the titles that stand above its header as paragraphs."""
        counts = [sum(bool(cell.strip()) for cell in row) for row in rows[:_HEADER_SEARCH_ROWS]]
        fewest = max(1, max(counts, default=0) // 2)
        start = next((number for number, count in enumerate(counts) if count > fewest), 0)
        for row in rows[:start]:
            self.paragraph(" ".join(row))
        self.table(rows[start:])

    def leave_out(self, part: str) -> None:
        self._left_out.append(part)

    def lose_picture(self, why: str) -> None:
        """Note a picture that cannot be read. That is worth saying only if pictures are read."""
        if self._ingest.reads_pictures:
            self.leave_out(f"a picture {why}")

    def picture(self, content: bytes) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(io.BytesIO(content), formats=_PICTURE_FORMATS)
                if min(image.size) < self._ingest.min_picture_px:
                    return
                self._is_illustrated = True
                if not self._ingest.reads_pictures:
                    return
                upright = ImageOps.exif_transpose(image).convert("RGBA")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            self.lose_picture(f"that is damaged, huge, or none of {', '.join(_PICTURE_FORMATS)}")
            return
        on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
        self._pictures.append((save_picture(on_white, self._ingest, self._folder), len(self._blocks)))

    def page(self) -> Page:
        text, offsets = io.StringIO(), []
        for block, following in zip(self._blocks, [*self._blocks[1:], ""], strict=False):
            offsets.append(text.tell())
            text.write(block + ("\n" if block.startswith("- ") and following.startswith("- ") else "\n\n"))
        offsets.append(text.tell())
        pictures = [
            Picture(file, f"Picture {number}{self._place}", offsets[position])
            for number, (file, position) in enumerate(self._pictures, 1)
        ]
        whole = text.getvalue().encode(errors="replace").decode()
        return Page(whole, pictures, self._is_illustrated, tuple(self._left_out))
