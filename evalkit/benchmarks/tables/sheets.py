"""A user's table, in any of its formats, as numbered rows. Text stays as it was typed."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from evalkit.benchmarks.files import expecting
from evalkit.benchmarks.tables.json_rows import json_rows, parse
from evalkit.benchmarks.tables.rows import starts_of
from evalkit.errors import ConfigError, suggest
from evalkit.store.files import readable_name
from evalkit.text.cells import MAX_DEPTH, header_key, is_blank, is_too_deep

SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet")
MAX_FILE_BYTES = 256 * 2**20
MAX_BYTES_WITH_IMAGES = 2**30  # of a Parquet file
MAX_CELL_CHARS = 2**20
MAX_ROWS = 2_000_000
HEADER_SEARCH_ROWS = 50
Rows = Iterator[tuple[int, dict[str, Any]]]
Grid = Iterable[tuple[int, list[str]]]
_QUOTED = re.compile(r'"[^"]*"')


class SheetReader:
    """Reads tables that have a leading column: the first of `columns`, or one of `alternatives`.

    The header is the row that has it, and most of the other columns. `section` is the config section whose
    `encoding`, `sheet` and `columns.ROLE` keys a message may name; None if there is no such section.
    The columns named in `images` may hold bytes. `index` names a first column that has no header.
    """

    def __init__(
        self,
        columns: Collection[str],
        section: str | None,
        encoding: str = "utf-8",
        sheet: str | None = None,
        *,
        role: str = "question",
        alternatives: Collection[str] = (),
        measurements: Collection[str] = (),
        images: Collection[str] | None = None,
        index: str = "",
    ) -> None:
        self._leading, self._role = next(iter(columns)), role
        self._section, self._encoding, self._sheet = section, encoding, sheet
        self._measurements, self._index = measurements, index
        self._images = images
        self._image_keys = {key for column in images or () for key in starts_of(column)}
        self._own_keys = set(starts_of(self._leading))
        self._leading_keys = self._own_keys.union(*map(starts_of, alternatives))
        self._keys = self._leading_keys.union(*map(starts_of, columns))
        self.notes: list[str] = []  # what was left out of the files that were read

    def rows(self, path: Path) -> Rows:
        suffix = path.suffix.lower()
        if suffix not in (*SUFFIXES, ".txt"):
            raise ConfigError(f"{path}: save it as one of {', '.join(SUFFIXES)}.")
        limit = MAX_BYTES_WITH_IMAGES if self._image_keys and suffix == ".parquet" else MAX_FILE_BYTES
        if path.stat().st_size > limit:
            raise ConfigError(f"{path} is over {limit >> 20:,} MB. Split it into several files.")
        read = {
            ".xlsx": self._workbook,
            ".parquet": self._parquet,
            ".json": self._json,
            ".jsonl": self._json,
            ".ndjson": self._json,
        }
        for count, (number, row) in enumerate(read.get(suffix, self._delimited)(path), 1):
            if count > MAX_ROWS:
                raise ConfigError(f"{path} has over {MAX_ROWS:,} rows. Split it into several files.")
            if not isinstance(row, dict):
                raise ConfigError(f"{path}, row {number} is not an object of columns and values.")
            for name, value in row.items():
                if len(value) > MAX_CELL_CHARS if isinstance(value, str) else is_too_deep(value):
                    limits = f"{MAX_CELL_CHARS:,} characters and {MAX_DEPTH} levels of nesting"
                    raise ConfigError(f"{path}, row {number}: '{name}' is past a cell's limits of {limits}.")
            if not all(map(is_blank, row.values())):
                yield number, row

    def text(self, path: Path) -> str:
        named = f", or name its encoding: {self._section}.encoding=cp1252 (or utf-16, cp1258, gbk)"
        advice = f"Save it as UTF-8{named if self._section else ''}."
        try:
            text = path.read_bytes().decode(self._encoding).removeprefix("\ufeff")
        except LookupError:
            raise ConfigError(f"{self._section}.encoding: there is no encoding '{self._encoding}'.") from None
        except UnicodeError:
            raise ConfigError(f"{path} is not {self._encoding} text. {advice}") from None
        if "\0" in text:
            raise ConfigError(f"{path} holds NUL characters, so it is not {self._encoding} text. {advice}")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def _has_leading_column(self, row: Any) -> bool:
        return isinstance(row, dict) and not self._leading_keys.isdisjoint(map(header_key, row))

    def _json(self, path: Path) -> Rows:
        return json_rows(path, self.text(path), self._has_leading_column)

    def _fit(self, cells: list[str]) -> tuple[int, int]:
        """How well a row would serve as the header."""
        keys = {header_key(cell) for cell in cells if len(cell) < 200} - {""}
        if keys.isdisjoint(self._leading_keys):
            return 0, 0
        rank = 1 if keys.isdisjoint(self._own_keys) else 1 + len(keys & self._keys)
        return rank, len(keys)

    def _header(self, grid: Grid) -> tuple[tuple[int, int], int]:
        """The best row's fit and number."""
        fits = [(self._fit(cells), number) for number, cells in islice(grid, HEADER_SEARCH_ROWS)]
        return max(fits, key=lambda found: found[0], default=((0, 0), 0))

    def _no_header(self, path: Path, grids: Iterable[Grid]) -> ConfigError:
        rows = (list(filter(None, map(str.strip, cells))) for grid in grids for _, cells in islice(grid, 10))
        headers = [cell[:60] for cell in max(rows, key=len, default=[])]
        advice = f" Name yours with {self._section}.columns.{self._role}=HEADER." if self._section else ""
        return ConfigError(
            f"{path} has no column '{self._leading}'.{advice} {suggest(self._leading, headers)}"
        )

    def _delimited(self, path: Path) -> Rows:
        text = self.text(path)
        csv.field_size_limit(MAX_FILE_BYTES)
        headers = {separator: self._header(_grid(path, text, separator)) for separator in ",;\t|"}
        separator = max(headers, key=lambda candidate: headers[candidate][0])
        fit, start = headers[separator]
        if not fit[0]:
            raise self._no_header(path, (_grid(path, text, candidate) for candidate in headers))
        _refuse_split_cells(path, text, separator, start)
        return self._under_header(path, _grid(path, text, separator), start)

    def _workbook(self, path: Path) -> Rows:
        from evalkit.benchmarks.tables.workbook import read_workbook

        sheets = read_workbook(path, MAX_FILE_BYTES, self._measurements)
        if self._sheet and self._sheet not in sheets:
            raise ConfigError(f"{path} has no sheet '{self._sheet}'. {suggest(self._sheet, sheets)}")
        names = [self._sheet] if self._sheet else list(sheets)
        headers = {name: found for name in names if (found := self._header(sheets[name]))[0][0]}
        own = {name: found for name, found in headers.items() if found[0][0] > 1}
        if not headers:
            raise self._no_header(path, (sheets[name] for name in names))
        if len(headers := own or headers) > 1:
            advice = f"Set {self._section}.sheet." if self._section else "Keep one of them."
            raise ConfigError(f"{path} has such a table on several sheets ({', '.join(headers)}). {advice}")
        ((name, (_, start)),) = headers.items()
        return self._under_header(path, sheets[name], start)

    def _under_header(self, path: Path, grid: Grid, start: int) -> Rows:
        header: list[str] = []
        names: list[str] = []
        unheaded: set[int] = set()
        for number, cells in grid:
            cells = [cell.strip() for cell in cells]
            if number == start:
                header, keys = cells, [header_key(cell) for cell in cells if cell]
                names = [header[0] or self._index, *header[1:]]
                for key in (key for key in keys if keys.count(key) > 1):
                    raise ConfigError(f"{path}, row {number}: two columns are headed '{key}'. Rename one.")
            elif number > start and cells != header:
                named = list(zip(names, chain(cells, repeat("")), strict=False))
                unheaded.update(column for column, (name, cell) in enumerate(named, 1) if cell and not name)
                yield number, {name: cell for name, cell in named if name}
        for column in sorted(unheaded):
            self.notes.append(
                f"{readable_name(path.name)}: column {column} has no header, so it was not read."
            )

    def _parquet(self, path: Path) -> Rows:
        import polars as pl

        with expecting(path, "a Parquet file"), path.open("rb") as file:
            try:
                schema = pl.read_parquet_schema(file)
                kept = [name for name, kind in schema.items() if not _holds_bytes(kind)]
                images = [
                    name for name in schema if name not in kept and header_key(name) in self._image_keys
                ]
                file.seek(0)
                table = pl.read_parquet(file, columns=[*kept, *images], n_rows=MAX_ROWS + 1) if kept else None
                text = "[]" if table is None else table[kept].write_json()
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise ValueError(error) from None
        for column in self._images or ():
            if starts_of(column).keys().isdisjoint(map(header_key, schema)):
                raise ConfigError(
                    f"{path} has no column '{column}', which benchmark.columns.images names. {suggest(column, schema)}"
                )
        for name in (name for name in schema if name not in (*kept, *images)):
            problem = f"{readable_name(path.name)}: column '{name}' holds bytes"
            if header_key(name) in self._keys:
                raise ConfigError(f"{problem}, and text is needed. Save it as a string column.")
            advice = (
                " If they are images, name it in benchmark.columns.images."
                if self._images is not None
                else ""
            )
            self.notes.append(f"{problem}, so it was not read.{advice}")
        rows = parse(text, str(path))
        if images and table is not None:
            for row, cells in zip(rows, table[images].iter_rows(named=True), strict=True):
                row.update(cells)
        return enumerate(rows, 1)


def _holds_bytes(kind: Any) -> bool:
    import polars as pl

    if isinstance(kind, pl.Struct):
        return any(_holds_bytes(field.dtype) for field in kind.fields)
    return _holds_bytes(kind.inner) if isinstance(kind, pl.List | pl.Array) else kind == pl.Binary


def _records(path: Path, text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str], str]]:
    """Each row's number, its cells, and its text as it stands in the file."""
    source, number, start = io.StringIO(text), 0, 0
    try:
        rows = csv.reader(source, delimiter=separator, strict=strict, skipinitialspace=True)
        for number, cells in enumerate(rows, 1):
            yield number, cells, text[start : source.tell()]
            start = source.tell()
    except csv.Error as error:
        raise ConfigError(
            f'{path}, row {number + 1}: a quotation mark is unbalanced ({error}). Inside quotes, write "".'
        ) from None


def _grid(path: Path, text: str, separator: str) -> Grid:
    return ((number, cells) for number, cells, _ in _records(path, text, separator, strict=False))


def _refuse_split_cells(path: Path, text: str, separator: str, start: int) -> None:
    """Refuse a row whose text was split at a separator that it did not quote.

    That pushes a value past the last header. If the value is empty, only the row's length shows it, and then
    the separator must also look like part of a sentence or a number.
    """
    inside_text = re.compile(rf"{re.escape(separator)} \w|\d{re.escape(separator)}\d")
    width = named = 0
    suspect, some_row_fits = None, False
    for number, cells, written in _records(path, text, separator, strict=True):
        if number == start:
            width, named = len(cells), max(column for column, cell in enumerate(cells, 1) if cell.strip())
        elif number > start and any(map(str.strip, cells)):
            if any(map(str.strip, cells[named:])):
                raise _split_cell_error(path, number, named)
            some_row_fits |= len(cells) <= width
            if not suspect and len(cells) > width and inside_text.search(_QUOTED.sub("", written)):
                suspect = number
    if suspect and some_row_fits:
        raise _split_cell_error(path, suspect, named)


def _split_cell_error(path: Path, number: int, named: int) -> ConfigError:
    return ConfigError(
        f"{path}, row {number} has more cells than the header, whose last name is in column {named}. "
        "Quote text that holds the separator, or give the further column a header."
    )
