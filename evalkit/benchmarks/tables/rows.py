"""A row of a user's table, whose cells are found by header or by a path into nested values."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from evalkit.errors import ConfigError
from evalkit.store.files import readable_name
from evalkit.text.cells import as_text, flattened, header_key, is_blank, structured

# As Excel, Sheets and LibreOffice show them, in English, German, French, Spanish and a few more.
_SPREADSHEET_ERROR = re.compile(
    r"#(?:N/[ADB]|NV|Н/Д|GETTING_DATA|[¡¿]?(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN"
    r"|ERROR|NAME|BEZUG|WERT|ZAHL|VALEUR|NOMBRE|NOME?|NUL|VALORE?|RIF|WAARDE|VERW|ССЫЛКА|ЗНАЧ|ИМЯ|ДЕЛ/0)[!?]|#{4,})|Err:5\d\d"
)
_PLAIN_PATH = re.compile(r"(?:\.[^.\[\]|{}()]+|\[(?:-?\d+|\*)?\])+")
_STEP = re.compile(r"\.([^.\[]+)")


class CellError(ValueError):
    """A cell that cannot be read. The message names its column."""


class reading:  # a class, since it is entered for every cell and `contextmanager` is slow
    """Name the column in any ValueError that reading its cell raises."""

    def __init__(self, column: str | None) -> None:
        self._column = column

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, problem: BaseException | None, trace: object) -> None:
        if isinstance(problem, ValueError) and not isinstance(problem, CellError):
            raise CellError(f"in column '{self._column}', {problem}") from None


@lru_cache(maxsize=256)
def starts_of(column: str) -> dict[str, str]:
    """Each header key that a column's name may start with, longest first, and the path that would follow it."""
    cuts = [len(column), *(match.start() for match in reversed(list(re.finditer(r"[.\[]", column))))]
    return {header_key(column[:cut]): column[cut:] for cut in cuts if cut}


@lru_cache(maxsize=256)
def _compiled(path: str) -> Any:
    """JMESPath, in which `.0` is an index too, and a key needs no quotes."""
    if _PLAIN_PATH.fullmatch(path):
        path = _STEP.sub(
            lambda step: f"[{step[1]}]" if step[1].isdecimal() else '."' + step[1].strip('"') + '"', path
        )
    return jmespath.compile(f"cell{path}")


class Row:
    """One row's cells. A header matches whatever its letter case and spacing."""

    def __init__(self, cells: dict[str, Any]) -> None:
        self.cells = cells
        self._by_key = {header_key(name): value for name, value in cells.items()}

    def raw(self, column: str | None) -> Any:
        """The cell's value, even if it is a spreadsheet's error."""
        for key, path in starts_of(column).items() if column else ():
            if key in self._by_key:
                return self._follow(str(column), self._by_key[key], path) if path else self._by_key[key]
        return None

    def _follow(self, column: str, cell: Any, path: str) -> Any:
        try:
            return _compiled(path).search({"cell": structured(cell)})
        except JMESPathError as error:
            raise CellError(
                f"'{column}' is no header, and no JMESPath ({str(error).splitlines()[0]})"
            ) from None

    def __getitem__(self, column: str | None) -> Any:
        value = self.raw(column)
        if isinstance(value, str) and _SPREADSHEET_ERROR.fullmatch(value.strip()):
            raise CellError(
                f"column '{column}' holds {value.strip()}, a spreadsheet's error. Mend its formula or, if that "
                f'text is meant, write it as ["{value.strip()}"]'
            )
        return value

    def text(self, column: str | None) -> str:
        return as_text(self[column])

    def one(self, column: str | None) -> str:
        """The text of a cell that must hold one value. A path's list of one is that value."""
        value = self[column]
        items = flattened(value)
        return as_text(items[0] if len(items) == 1 else value or None)


def _paths(prefix: str, value: Any, levels: int) -> Iterator[str]:
    if levels and isinstance(value, dict) and value:
        for name in list(value)[:20]:
            yield from _paths(f"{prefix}.{name}", value[name], levels - 1)
    elif levels and isinstance(value, list) and value and isinstance(value[0], dict):
        yield from _paths(f"{prefix}[]", value[0], levels - 1)
    else:
        yield prefix


class Sheet:
    """All the rows of one file, with their numbers."""

    def __init__(self, path: Path, rows: list[tuple[int, dict[str, Any]]]) -> None:
        self.path, self.name, self.rows = path, readable_name(path.name), rows
        self.headers = {name for _, cells in rows for name in cells}
        self._keys = set(map(header_key, self.headers))

    def values(self, column: str) -> Iterator[tuple[int, Any]]:
        """A column's cells, each with the number of its row."""
        for number, cells in self.rows if not self._keys.isdisjoint(starts_of(column)) else ():
            try:
                yield number, Row(cells).raw(column)
            except CellError as problem:
                raise ConfigError(f"{self.path}: {problem}.") from None

    def has(self, column: str) -> bool:
        """Whether it is a header, or a path that finds something in any row."""
        return header_key(column) in self._keys or self.fills(column)

    def fills(self, column: str | None) -> bool:
        """Whether any row has a value in the column."""
        return any(
            not is_blank(value) and value != [] for _, value in (self.values(column) if column else ())
        )

    def paths(self) -> set[str]:
        """Its headers, and paths to the values nested under them: what a message can suggest."""
        cells = (cell for _, row in self.rows[:20] for cell in row.items())
        return {path for name, value in cells for path in _paths(name, structured(value), 6)}
