"""JSON inside a reply: bare, fenced, or after a lead-in, and with the slips that models make."""

import json
import re
from typing import Any

from evalkit.text.cells import structured

_START = re.compile(r"""\{\s*["']""")
_STARTS_A_LINE = re.compile(r"(?:\A|\n|```(?:json)?)[ \t]*\Z")
_IS_JSON = re.compile(r'(?:```\w*\s*)?(?:[\[{]\s*)*"')
_ESCAPES = re.compile(r'(?:\\u[\da-fA-F]{4}|\\[nt"/\\])+')
_ESCAPE = re.compile(
    r"(?P<valid>\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u(?![dD][89a-fA-F])[\da-fA-F]{4}|\\[\"\\/bfnrt'])"
    r"|(?P<half>\\u[dD][\da-fA-F]{3})|\\"
)
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+")|,(?=\s*+[}\]])')
_MOST_TRIES = 100  # each may scan the rest of the text
# Numbers stay as written, so that 1.10 is not 1.1. Models put raw line breaks in strings, hence not strict.
_decoder = json.JSONDecoder(parse_float=str, parse_constant=str, strict=False)


def without_half_characters(text: str) -> str:
    """JSON text in which a lone surrogate, as a cut through an emoji leaves, is U+FFFD. It could not be saved."""
    return _ESCAPE.sub(lambda escape: "\ufffd" if escape["half"] else escape[0], text)


def _mended(text: str) -> str:
    """Without trailing commas, and with the backslashes of LaTeX escaped."""
    text = _ESCAPE.sub(lambda escape: escape["valid"] or "\\\\", without_half_characters(text))
    return _STRING_OR_TRAILING_COMMA.sub(lambda found: found[1] or "", text)


def _object_at(text: str, start: re.Match[str]) -> tuple[dict[str, Any], int] | None:
    if start[0].endswith("'"):  # as Python prints a dict
        end = text.rfind("}") + 1
        found = structured(text[start.start() : end])
        return (found, end) if isinstance(found, dict) else None
    try:
        return _decoder.raw_decode(text, start.start())
    except (ValueError, RecursionError):
        return None


def json_objects(text: str, starting_a_line: bool = False) -> list[dict[str, Any]]:
    """The outermost JSON objects of a text, in order. Decimal numbers are given as text."""
    if "{" not in text:
        return []
    text, objects, position = _mended(text), [], 0
    for _ in range(_MOST_TRIES):
        if not (start := _START.search(text, position)):
            break
        found, position = _object_at(text, start) or (None, start.end())
        is_wanted = not starting_a_line or _STARTS_A_LINE.search(
            text, max(0, start.start() - 20), start.start()
        )
        if found is not None and is_wanted:
            objects.append(found)
    return objects


def json_string(escaped: str) -> str:
    """The text between a JSON string's quotation marks, with its escapes decoded if they are valid."""
    found = json_objects(f'{{"text": "{escaped}"}}')
    return str(found[0].get("text", escaped)) if found else escaped


def unescaped(text: str) -> str:
    """A reply that is JSON, with the escapes of its strings decoded, for searching. Others are unchanged."""
    if "\\" not in text or not _IS_JSON.match(text):
        return text
    return _ESCAPES.sub(lambda escapes: json_string(escapes[0]), text)


def message_text(value: Any) -> str | None:
    """What a chat completion, a message or a list of content blocks says; None for any other value."""
    if isinstance(value, dict) and isinstance(choices := value.get("choices"), list) and choices:
        return message_text(choices[0].get("message")) if isinstance(choices[0], dict) else None
    if (
        isinstance(value, dict)
        and "content" in value
        and (value.get("role") or value.get("type")) in ("assistant", "ai", "AIMessageChunk")
    ):
        return value["content"] if isinstance(value["content"], str) else message_text(value["content"])
    blocks = value if isinstance(value, list) else []
    if not blocks or not all(
        isinstance(block, dict) and isinstance(block.get("type"), str) for block in blocks
    ):
        return None
    if not any(block["type"] in ("text", "output_text", "thinking") for block in blocks):
        return None
    return "".join(str(block.get("text", "")) for block in blocks if block["type"] in ("text", "output_text"))
