"""A passage, from the id, text or object that a service or a recording gives for it."""

import re
from typing import Any

from evalkit.records import Passage
from evalkit.text.cells import as_text
from evalkit.text.matching import FULL_STOPS
from evalkit.text.words import UNSPACED_RUN

# evalkit's own key comes first, then those of LangChain, LlamaIndex, Haystack and Bedrock.
_KEYS = {
    "document": (
        *("document", "id", "doc_id", "document_id", "source", "file_name", "filename", "name"),
        *("metadata.source", "metadata.file_name", "node.metadata.file_name", "location.s3Location.uri"),
    ),
    "text": ("text", "page_content", "content.text", "content", "node.text"),
    "page": ("page", "page_number", "metadata.page", "metadata.page_label", "node.metadata.page_label"),
    "score": ("score",),
}
_FILE_OR_ADDRESS = re.compile(r"\.\w{2,5}\Z|\A\w+://\S+\Z")
_PAGE_IN_NAME = re.compile(r"#page=(\d{1,6})\Z")
_WORDS_OF_A_TEXT = 8
_UNSPACED_CHARS_OF_A_TEXT = 25


def as_number(value: Any) -> float | None:
    """The value as a number of ordinary size, or None."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < 1e15 else None


def _first(item: dict[str, Any], role: str) -> Any:
    for path in _KEYS[role]:
        value: Any = item
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None and (path == role or not isinstance(value, dict | list)):
            return value
    return None


def passage_of(item: Any) -> Passage | None:
    """Make a passage from an object or a bare id. None if it has neither a document nor a text."""
    item = item if isinstance(item, dict) else {"document": item}
    document, text, page = _first(item, "document"), _first(item, "text"), as_number(_first(item, "page"))
    if document is None and text is None:
        return None
    if page is None and (in_name := _PAGE_IN_NAME.search(as_text(document))):
        page = int(in_name[1])
    others = {key: value for key, value in item.items() if key not in _KEYS}
    return Passage(
        as_text(document),
        as_text(text),
        None if page is None else int(page),
        as_number(item.get("score")),
        others or None,
    )


def names_a_file(value: str) -> bool:
    """Whether a string is a file's name or a URL."""
    return bool(_FILE_OR_ADDRESS.search(value))


def looks_like_text(value: str) -> bool:
    """Whether a string reads as a passage's text, and not as an id, a title or a file's name."""
    if names_a_file(value):
        return False
    spaced, unspaced = len(value.split()), sum(map(len, UNSPACED_RUN.findall(value)))
    is_sentence = value.endswith(tuple(FULL_STOPS)) and (spaced > 2 or unspaced > 0)
    return is_sentence or spaced >= _WORDS_OF_A_TEXT or unspaced >= _UNSPACED_CHARS_OF_A_TEXT
