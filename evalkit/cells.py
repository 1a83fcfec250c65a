"""Values as people type them into a spreadsheet's cells."""

import ast
import re
import warnings
from typing import Any

import msgspec

from evalkit.words import fold

MAX_DEPTH = 64
_YES = frozenset(("true", "yes", "y", "1", "x", "có", "đúng", "是", "oui", "ja", "sí", "si", "wahr", "vrai"))
_NO = frozenset(("false", "no", "n", "0", "không", "sai", "否", "non", "nein", "falsch", "faux"))
YES_OR_NO = "yes or no (true, 1 and x do too)"


def header_key(name: str) -> str:
    """Letter case, spacing, underscores and dashes do not tell headers apart."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", fold(name))


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return (
        msgspec.json.encode(value).decode() if isinstance(value, bool | list | tuple | dict) else str(value)
    )


def as_flag(value: Any) -> bool | None:
    word = fold(as_text(value))
    return True if word in _YES else False if word in _NO else None


def structured(value: Any) -> Any:
    """A cell that spells a list or an object, in JSON or Python, as that; any other as it is."""
    if not (isinstance(value, str) and value.strip()[:1] + value.strip()[-1:] in ("[]", "{}")):
        return value
    try:
        return msgspec.json.Decoder(float_hook=str).decode(value)
    except (msgspec.DecodeError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):
                literal = ast.literal_eval(value.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return value
        return literal if isinstance(literal, list | dict) else value


def as_items(value: Any, separators: str) -> list[str]:
    """A list, or text split at any of `separators`."""
    value = structured(value)
    if isinstance(value, list | tuple):
        return [text for text in map(as_text, value) if text]
    text = as_text(value)
    if "," in separators and text[:1] + text[-1:] == "[]":
        text = text[1:-1]
    pieces = re.split(f"[{re.escape(separators)}]", text) if separators else [text]
    return [piece.strip() for piece in pieces if piece.strip()]


def is_too_deep(value: Any) -> bool:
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
