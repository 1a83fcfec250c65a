"""JSON objects inside a reply: bare, fenced, or after a lead-in."""

import json
import re
from typing import Any

_START = re.compile(r'\{\s*"')
_IS_JSON = re.compile(r'(?:```\w*\s*)?(?:[\[{]\s*)*"')
_ESCAPES = re.compile(r'(?:\\u[\da-fA-F]{4}|\\[nt"/\\])+')
_MOST_TRIES = 100  # each may scan the rest of the text
_LONE_SURROGATE = re.compile(r"(?<!\\ud[89ab]..)\\ud[c-f]..|\\ud[89ab]..(?!\\ud[c-f])", re.IGNORECASE)
# Numbers stay as written, so that 1.10 is not 1.1. Models put raw line breaks in strings, hence not strict.
_decoder = json.JSONDecoder(parse_float=str, parse_constant=str, strict=False)


def json_objects(text: str) -> list[dict[str, Any]]:
    """The outermost JSON objects of a text, in order. Decimal numbers are given as text."""
    text = _LONE_SURROGATE.sub("\ufffd", text)  # half an emoji could not be saved
    objects, position = [], 0
    for _ in range(_MOST_TRIES):
        if not (start := _START.search(text, position)):
            break
        try:
            found, position = _decoder.raw_decode(text, start.start())
            objects.append(found)
        except (ValueError, RecursionError):
            position = start.end()
    return objects


def json_string(escaped: str) -> str:
    """The text between a JSON string's quotation marks, with its escapes decoded if they are valid."""
    found = json_objects(f'{{"text": "{escaped}"}}')
    return found[0]["text"] if found else escaped


def unescaped(text: str) -> str:
    """A reply that is JSON, with the escapes of its strings decoded, for searching. Others are unchanged."""
    if "\\" not in text or not _IS_JSON.match(text):
        return text
    return _ESCAPES.sub(lambda escapes: json_string(escapes[0]), text)
