"""The rows of a JSON file, in whichever shape a tool saved them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from evalkit.errors import ConfigError
from evalkit.store.files import readable_name
from evalkit.text.cells import MAX_DEPTH, header_key
from evalkit.text.json_in_text import without_half_characters

TURNS = "conversationTurns"  # Bedrock keeps a whole conversation in one row
_LEVELS_SEARCHED = 3
_STRING_OR_NOT_A_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*+")|-?Infinity|NaN')
_decode = msgspec.json.Decoder(float_hook=str).decode  # 1.10 stays 1.10

HasColumns = Callable[[Any], bool]  # whether an object has a column that the reader is after


def parse(text: str, place: str) -> Any:
    """Parse JSON. The NaN that Python writes for a missing value becomes null, and its Infinity becomes text."""
    if "NaN" in text or "Infinity" in text:
        text = _STRING_OR_NOT_A_NUMBER.sub(
            lambda match: match[1] or ("null" if match[0] == "NaN" else f'"{match[0]}"'), text
        )
    if "\\ud" in text or "\\uD" in text:
        text = without_half_characters(text)
    try:
        return _decode(text)
    except msgspec.DecodeError as error:
        raise ConfigError(
            f"{place} is not JSON: {error}. Use a list of objects, or one object a line."
        ) from None
    except RecursionError:
        raise ConfigError(f"{place} is nested deeper than {MAX_DEPTH} levels.") from None


def _has_a_row_a_line(text: str) -> bool:
    """True for JSON Lines. The content decides, since tools give `.json` and `.jsonl` to either kind."""
    first, _, rest = text.strip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def json_rows(path: Path, text: str, has_columns: HasColumns) -> Iterator[tuple[int, Any]]:
    """Numbered rows: by line if there is one a line, and else from 1."""
    is_a_document = path.suffix.lower() == ".json" or text.lstrip().startswith(("[", "{\n"))
    if _has_a_row_a_line(text) or not is_a_document:
        lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
        rows: Iterator[tuple[int, Any]] = ((n, parse(line, f"{path}, row {n}")) for n, line in lines)
    else:
        rows = enumerate(_table(path, parse(text, str(path)), has_columns), 1)
    name = readable_name(path.stem)
    return ((number, turn) for number, row in rows for turn in _turns(row, f"{name}/{number}"))


def _turns(row: Any, conversation: str) -> list[Any]:
    turns = row.get(TURNS) if isinstance(row, dict) else None
    if not isinstance(turns, list) or len(turns) < 2:
        return [row]
    return [row | {TURNS: [turn], "conversation": conversation} for turn in turns]


def _table(path: Path, document: Any, has_columns: HasColumns) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must be a list of rows, or an object that holds one such list.")
    # As pandas saves a table with orient="split".
    if isinstance(document.get("columns"), list) and _is_list_of(document.get("data"), list):
        return [dict(zip(map(str, document["columns"]), row, strict=False)) for row in document["data"]]
    lists = dict(_lists_of_objects(document, "", _LEVELS_SEARCHED))
    fitting = {name: rows for name, rows in lists.items() if has_columns(rows[0])}
    if len(fitting) > 1:
        raise ConfigError(
            f"{path} holds several lists of rows ({', '.join(fitting)}). Keep one in each file."
        )
    if fitting:
        return next(iter(fitting.values()))
    if has_columns(document):
        return _by_column(path, document, has_columns)
    if document and all(map(has_columns, document.values())):
        return _with_keys_as_ids(document)
    # As BEIR saves results: each query's ranking under its id.
    are_rankings = not lists and all(isinstance(found, list | dict) for found in document.values())
    if are_rankings and has_columns({"passages": None}):
        return [{"id": query, "passages": found} for query, found in document.items()]
    if lists:  # its reader will say which column is missing
        return max(lists.values(), key=len)
    return [document]


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)


def _lists_of_objects(document: dict[str, Any], prefix: str, levels: int) -> Iterator[tuple[str, list[Any]]]:
    for name, value in document.items():
        if _is_list_of(value, dict):
            yield prefix + name, value
        elif isinstance(value, dict) and levels > 1:
            yield from _lists_of_objects(value, f"{prefix}{name}.", levels - 1)


def _by_column(path: Path, document: dict[str, Any], has_columns: HasColumns) -> list[Any]:
    """An object of columns, each a list or an object by row. With single values, it is one row."""
    leading, cells = next((name, value) for name, value in document.items() if has_columns({name: value}))
    if TURNS in document or not isinstance(cells, list | dict):
        return [document]
    if isinstance(cells, dict):
        keyed = {name: value for name, value in document.items() if isinstance(value, dict)}
        return _with_keys_as_ids({key: {name: keyed[name].get(key) for name in keyed} for key in cells})
    columns = {name: value for name, value in document.items() if isinstance(value, list)}
    for name, column in columns.items():
        if len(column) != len(cells):
            raise ConfigError(
                f"{path}: column '{name}' has {len(column):,} values, and '{leading}' has {len(cells):,}. "
                "Give every column a value for each row."
            )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _with_keys_as_ids(rows: dict[str, dict[str, Any]]) -> list[Any]:
    """Use each row's key as its id, unless the keys count from 0: those are only pandas' row numbers."""
    has_ids = any(header_key(name) == "id" for row in rows.values() for name in row)
    if has_ids or next(iter(rows), None) == "0":
        return list(rows.values())
    return [{"id": key, **row} for key, row in rows.items()]
