"""The passages in one cell of a recording."""

from typing import Any

from evalkit.benchmarks.tables.columns import LIST
from evalkit.records import Passage
from evalkit.systems.passages import as_number, looks_like_text, passage_of
from evalkit.text.cells import as_items, as_text, flattened, is_blank, structured


def is_passage_text(item: str) -> bool:
    """True if a cell reads as a passage's text. A long list of ids has many words too, and does not."""
    pieces = as_items(item, LIST)
    return any(map(looks_like_text, pieces)) or (
        looks_like_text(item) and len(item.split()) > 3 * len(pieces)
    )


def passages_in(cell: Any, are_text: bool) -> list[Passage] | None:
    """The passages in a cell, best first, or None if it is empty. Plain strings are ids, unless they `are_text`."""
    if is_blank(cell):
        return None
    listed = structured(cell)
    if _is_scores_by_id(listed):
        scored = (Passage(str(name), score=as_number(score)) for name, score in listed.items())
        return sorted(scored, key=lambda passage: -(passage.score or 0))
    if isinstance(listed, str) and not are_text:
        listed = as_items(listed, LIST)
    return [_passage(item, are_text) for item in _items(listed) if not is_blank(item)]


def _is_scores_by_id(value: Any) -> bool:
    """True for a mapping from id to score, which is how ranx and pytrec_eval keep a ranking."""
    return (
        isinstance(value, dict) and None not in map(as_number, value.values()) and passage_of(value) is None
    )


def _items(listed: Any) -> list[Any]:
    """A list's items. An id paired with its score, as in [["a", 0.9]], is one item."""
    pairs = isinstance(listed, list) and all(
        isinstance(item, list | tuple)
        and len(item) == 2
        and "." in as_text(item[1])
        and as_number(item[1]) is not None
        for item in listed
    )
    return [{"document": name, "score": score} for name, score in listed] if pairs else flattened(listed)


def _passage(item: Any, are_text: bool) -> Passage:
    if are_text and not isinstance(item, dict):
        return Passage("", as_text(item))
    own_fields = item.get("fields") if isinstance(item, dict) else None
    if isinstance(own_fields, dict):  # as replies.jsonl has them
        item = own_fields | {key: value for key, value in item.items() if key != "fields"}
    if (passage := passage_of(item)) is None:
        raise ValueError(
            f"a passage has neither a document nor a text, only: {', '.join(map(str, item))}. "
            "Name them in the column's path, as in COLUMN[].{document: KEY, text: KEY}"
        )
    return passage
