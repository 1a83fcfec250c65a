"""Values as people type them into a spreadsheet's cells."""

import ast
import re
import warnings
from functools import lru_cache
from typing import Any

import msgspec

from evalkit.text.words import fold

MAX_DEPTH = 64
_YES = frozenset(("true", "yes", "y", "1", "x", "có", "đúng", "是", "oui", "ja", "sí", "si", "wahr", "vrai"))
_NO = frozenset(("false", "no", "n", "0", "không", "sai", "否", "non", "nein", "falsch", "faux"))
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_ITEM = re.compile(rf"{_QUOTED}|-?\d+(?:\.\d*)?")
_NUMPY_LIST = re.compile(rf"\[\s*(?:{_NUMPY_ITEM.pattern})(?:\s+(?:{_NUMPY_ITEM.pattern}))++\s*\]")
# array([...], dtype=...) and np.str_(...), which stand for what they hold.
_NUMPY_VALUE = re.compile(
    rf"\b(?:array|np\.\w+)\((\[(?:{_QUOTED}|[^][\'\"])*+\]|{_NUMPY_ITEM.pattern})(?:,\s*dtype=[^()]*)?\)"
)
_BRACKETS = ("[]", "{}", "()")
YES_OR_NO = "yes or no (true, 1 and x do too)"


@lru_cache(maxsize=1024)  # every row, and every response, has the same few
def header_key(name: str) -> str:
    """A header without its letter case, spacing, underscores and dashes, for comparing."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", fold(name))


def is_blank(value: Any) -> bool:
    """True for None and for white space."""
    return value is None or (isinstance(value, str) and not value.strip())


def as_text(value: Any) -> str:
    """A cell as trimmed text. Lists, objects and booleans are written as JSON."""
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return (
        msgspec.json.encode(value).decode() if isinstance(value, bool | list | tuple | dict) else str(value)
    )


def as_flag(value: Any) -> bool | None:
    """A cell as yes or no, or None if it is neither."""
    word = fold(as_text(value))
    return True if word in _YES else False if word in _NO else None


def structured(value: Any) -> Any:
    """Parse a cell that spells a list or an object, as JSON, Python or NumPy prints it. Others are unchanged."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    text = array[1] if (array := _NUMPY_VALUE.fullmatch(text)) else text
    if text[:1] + text[-1:] not in _BRACKETS:
        return value
    if _NUMPY_LIST.fullmatch(text):  # it has no commas, and Python would join its strings into one
        text = f"[{', '.join(_NUMPY_ITEM.findall(text))}]"
    try:
        return msgspec.json.Decoder(float_hook=str).decode(text)
    except (ValueError, RecursionError):
        return _python_literal(_NUMPY_VALUE.sub(r"\1", text), value)


def _python_literal(text: str, otherwise: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            literal = ast.literal_eval(text)
        msgspec.json.encode(literal)  # what a run folder could not hold stays text
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return otherwise
    if isinstance(literal, tuple | set) and literal and all(isinstance(item, str) for item in literal):
        return list(literal) if isinstance(literal, tuple) else sorted(literal)
    return literal if isinstance(literal, list | dict) else otherwise


def flattened(value: Any) -> list[Any]:
    """The items of a list, and of the lists inside it. Anything else is one item."""
    if isinstance(value, list | tuple):
        return [item for inner in value for item in flattened(inner)]
    return [value]


def as_items(value: Any, separators: str) -> list[str]:
    """A list, or text split at any of `separators`."""
    value = structured(value)
    if isinstance(value, list | tuple):
        return [text for text in map(as_text, flattened(value)) if text]
    text = as_text(value)
    if "," in separators and text[:1] + text[-1:] == "[]":
        text = text[1:-1]
    return _split(text, separators)


def _split(text: str, separators: str) -> list[str]:
    pieces = re.split(f"[{re.escape(separators)}]", text) if separators else [text]
    return [piece.strip() for piece in pieces if piece.strip()]


def as_answers(value: Any, separators: str) -> list[str]:
    """The accepted answers in a cell. Text lists them only if it quotes them: `[0, 1]` is one answer."""
    listed = structured(value)
    if not isinstance(value, str):
        return as_items(value, separators)
    if isinstance(listed, list) and not value.lstrip().startswith(("(", "{")):
        items = as_items(listed, "")
        if not items or re.search("[\"']", value):
            return items
        if len(items) == 1:  # pandas saves a list of one number so
            return [*items, value.strip()]
    return _split(value, separators)


def is_too_deep(value: Any) -> bool:
    """True if lists and objects nest more than `MAX_DEPTH` levels."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        if not (level := [item for items in nested for item in items]):
            return False
    return True
