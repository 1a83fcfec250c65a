"""Making text fit to be saved or shown, wherever in a nest of values it stands."""

from collections.abc import Callable
from typing import Any


def well_formed(text: str) -> str:
    """The text with U+FFFD for each half of a surrogate pair, which UTF-8 cannot hold. Cut emoji leave them."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Change each string in a nest of plain values, the keys of mappings included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_text(key, change): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(item, change) for item in value]
    return value


def shortened(text: str, most: int) -> str:
    """The text or, if it is longer, its first `most` characters and an ellipsis."""
    return text if len(text) <= most else f"{text[:most]}…"
