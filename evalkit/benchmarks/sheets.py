"""A user's table, in any of its formats, as numbered rows. Text stays as it was typed."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from evalkit.benchmarks.files import expecting
from evalkit.cells import MAX_DEPTH, header_key, is_blank, is_too_deep
from evalkit.errors import ConfigError, suggest

SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet")
MAX_FILE_BYTES = 256 * 2**20
MAX_CELL_CHARS = 2**20
MAX_ROWS = 2_000_000
HEADER_SEARCH_ROWS = 50
Rows = Iterator[tuple[int, dict[str, Any]]]
Grid = Iterable[tuple[int, list[str]]]
_decode = msgspec.json.Decoder(float_hook=str).decode  # 1.10 stays 1.10


class SheetReader:
    def __init__(
        self, columns: Collection[str], section: str, encoding: str = "utf-8", sheet: str | None = None
    ) -> None:
        """The header is the row that has the first of `columns`, and most of the rest. `section` is for messages."""
        self._columns, self._section, self._encoding, self._sheet = list(columns), section, encoding, sheet

    def rows(self, path: Path) -> Rows:
        suffix = path.suffix.lower()
        if suffix not in (*SUFFIXES, ".txt"):
            raise ConfigError(f"{path}: save it as one of {', '.join(SUFFIXES)}.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Split it into several files.")
        read = {
            ".xlsx": self._workbook,
            ".parquet": _parquet,
            ".json": self._json,
            ".jsonl": self._lines,
            ".ndjson": self._lines,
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
        advice = f"Save it as UTF-8, or name its encoding: {self._section}.encoding=cp1252 (or utf-16, cp1258, gbk)."
        try:
            text = path.read_bytes().decode(self._encoding).removeprefix("\ufeff")
        except LookupError:
            raise ConfigError(f"{self._section}.encoding: there is no encoding '{self._encoding}'.") from None
        except UnicodeError:
            raise ConfigError(f"{path} is not {self._encoding} text. {advice}") from None
        if "\0" in text:
            raise ConfigError(f"{path} holds NUL characters, so it is not {self._encoding} text. {advice}")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def _parsed(self, text: str, place: str) -> Any:
        try:
            return _decode(text)
        except msgspec.DecodeError as error:
            raise ConfigError(f"{place} is not JSON: {error}. A .jsonl file has one object a line.") from None
        except RecursionError:
            raise ConfigError(f"{place} is nested deeper than {MAX_DEPTH} levels.") from None

    def _lines(self, path: Path) -> Rows:
        lines = enumerate(self.text(path).split("\n"), 1)
        return (
            (number, self._parsed(line, f"{path}, row {number}")) for number, line in lines if line.strip()
        )

    def _json(self, path: Path) -> Rows:
        rows = self._parsed(self.text(path), str(path))
        if isinstance(rows, dict):  # as in {"cases": [...]}
            lists = [
                value
                for value in rows.values()
                if isinstance(value, list) and value and isinstance(value[0], dict)
            ]
            rows = lists[0] if len(lists) == 1 else None
        if not isinstance(rows, list):
            raise ConfigError(f"{path} must be a list of rows, or an object that holds one such list.")
        return enumerate(rows, 1)

    def _fit(self, cells: list[str]) -> tuple[int, int]:
        """How well a row would serve as the header."""
        keys = {header_key(cell) for cell in cells if len(cell) < 200} - {""}
        if header_key(self._columns[0]) not in keys:
            return 0, 0
        return len(keys.intersection(map(header_key, self._columns))), len(keys)

    def _header(self, grid: Grid) -> tuple[tuple[int, int], int]:
        """The best row's fit and number."""
        fits = [(self._fit(cells), number) for number, cells in islice(grid, HEADER_SEARCH_ROWS)]
        return max(fits, key=lambda found: found[0], default=((0, 0), 0))

    def _no_header(self, path: Path, grids: Iterable[Grid]) -> ConfigError:
        rows = (list(filter(None, map(str.strip, cells))) for grid in grids for _, cells in islice(grid, 10))
        headers = [cell[:60] for cell in max(rows, key=len, default=[])]
        advice = " Name yours with benchmark.columns.question=HEADER." * (self._section == "benchmark")
        return ConfigError(
            f"{path} has no column '{self._columns[0]}'.{advice} {suggest(self._columns[0], headers)}"
        )

    def _delimited(self, path: Path) -> Rows:
        text = self.text(path)
        csv.field_size_limit(MAX_FILE_BYTES)

        def grid(separator: str, strict: bool = False) -> Grid:
            number = 0
            try:
                for number, cells in enumerate(
                    csv.reader(io.StringIO(text), delimiter=separator, strict=strict, skipinitialspace=True),
                    1,
                ):
                    yield number, cells
            except csv.Error as error:
                raise ConfigError(
                    f'{path}, row {number + 1}: a quotation mark is unbalanced ({error}). Inside quotes, write "".'
                ) from None

        headers = {separator: self._header(grid(separator)) for separator in ",;\t|"}
        separator = max(headers, key=lambda candidate: headers[candidate][0])
        fit, start = headers[separator]
        if not fit[0]:
            raise self._no_header(path, map(grid, headers))
        return _under_header(path, grid(separator, strict=True), start, ragged_is_wrong=True)

    def _workbook(self, path: Path) -> Rows:
        from evalkit.benchmarks.workbook import read_workbook

        sheets = read_workbook(path, MAX_FILE_BYTES)
        if self._sheet and self._sheet not in sheets:
            raise ConfigError(f"{path} has no sheet '{self._sheet}'. {suggest(self._sheet, sheets)}")
        names = [self._sheet] if self._sheet else list(sheets)
        starts = {name: found[1] for name in names if (found := self._header(sheets[name]))[0][0]}
        if not starts:
            raise self._no_header(path, (sheets[name] for name in names))
        if len(starts) > 1:
            raise ConfigError(
                f"{path} has questions on several sheets ({', '.join(starts)}). Set {self._section}.sheet."
            )
        ((name, start),) = starts.items()
        return _under_header(path, sheets[name], start, ragged_is_wrong=False)


def _under_header(path: Path, grid: Grid, start: int, ragged_is_wrong: bool) -> Rows:
    header: list[str] = []
    for number, cells in grid:
        cells = [cell.strip() for cell in cells]
        if number == start:
            header, keys = cells, [header_key(cell) for cell in cells if cell]
            for key in (key for key in keys if keys.count(key) > 1):
                raise ConfigError(f"{path}, row {number}: two columns are headed '{key}'. Rename one.")
        elif number > start and cells != header:
            if ragged_is_wrong and any(cells[len(header) :]):
                raise ConfigError(
                    f"{path}, row {number} has more cells than the header. Quote text that holds the separator."
                )
            yield (
                number,
                {name: cell for name, cell in zip(header, cells + [""] * len(header), strict=False) if name},
            )


def _parquet(path: Path) -> Rows:
    import polars as pl

    with expecting(path, "a Parquet file"):
        try:
            table = pl.read_parquet(path, glob=False, n_rows=MAX_ROWS + 1)
        except pl.exceptions.PolarsError as error:
            raise ValueError(error) from None
        return enumerate(_decode(table.write_json()), 1)
