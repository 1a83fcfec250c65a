"""What a user's function returned, made whole and plain: streams are joined, and objects become JSON."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from functools import reduce
from operator import add
from typing import Any

import msgspec

from evalkit.calls.threads import call_in_thread, pieces_of
from evalkit.systems.frameworks import LANGCHAIN, LLAMA_INDEX, is_document, library_of
from evalkit.text.strings import map_text, well_formed

UNREADABLE_OBJECT = re.compile(r"<.* at 0x[0-9a-fA-F]+>")  # how Python prints an object that has no text


def _adds_to(earlier: Any, piece: Any) -> bool:
    is_alike = any(isinstance(earlier, kind) and isinstance(piece, kind) for kind in (str, list))
    return is_alike or (library_of(earlier) == library_of(piece) == LANGCHAIN and hasattr(piece, "content"))


def _as_part(piece: Any) -> dict[str, Any] | None:
    """A piece of a stream, as a part of one response. None if it is of no known kind."""
    if isinstance(piece, dict):
        return piece
    if isinstance(piece, list) or is_document(piece):
        return {"passages": piece if isinstance(piece, list) else [piece]}
    return {"answer": piece} if isinstance(piece, str) or library_of(piece) == LANGCHAIN else None


def _merged(parts: list[dict[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in (item for part in parts for item in part.items()):
        merged[key] = merged[key] + value if _adds_to(merged.get(key), value) else value
    return merged


def _joined(pieces: list[Any], as_events: bool) -> Any:
    pieces = [piece for piece in pieces if piece is not None]
    if as_events:
        return pieces
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if all(isinstance(piece, bytes) for piece in pieces):
        return b"".join(pieces).decode()
    if all(_adds_to(piece, piece) and hasattr(piece, "content") for piece in pieces):
        return reduce(add, pieces)
    if all(library_of(piece) == LLAMA_INDEX and hasattr(piece, "delta") for piece in pieces):
        return pieces[-1]  # each has all the text so far
    parts = [part for piece in pieces if (part := _as_part(piece)) is not None]
    return _merged(parts) if len(parts) == len(pieces) else pieces


async def whole(result: Any, as_events: bool = False) -> Any:
    """The result with its streams read to their end. With `as_events`, a stream becomes a list of its pieces."""
    if isinstance(result, Iterator | AsyncIterator):
        return _joined(await pieces_of(result), as_events)
    if isinstance(result, dict):
        return {key: await _whole_value(value) for key, value in result.items()}
    if library_of(result) == LLAMA_INDEX and hasattr(result, "get_response"):
        return await call_in_thread(result.get_response)
    if library_of(result) == LLAMA_INDEX and hasattr(result, "chat_stream"):
        stream = result.async_response_gen() if result.achat_stream else result.response_gen
        return {"answer": await whole(stream), "source_nodes": result.source_nodes}
    return result


async def _whole_value(value: Any) -> Any:
    if not isinstance(value, Iterator | AsyncIterator):
        return value
    pieces = await pieces_of(value)
    return _joined(pieces, as_events=any(isinstance(p, dict) for p in pieces) or not pieces)


def as_json(result: Any, passage_keys: Callable[[Any], dict[str, Any]]) -> Any:
    """The plain values that the journal will hold. `passage_keys` adds evalkit's keys to a framework's document."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        fields = getattr(value, "__dict__", None)
        if not fields:
            return str(value)
        return (
            fields
            | passage_keys(value)
            | ({"embedding": None} if library_of(value) and "embedding" in fields else {})
        )

    converted = map_text(msgspec.to_builtins(result, enc_hook=plain), well_formed)
    return msgspec.json.decode(msgspec.json.encode(converted))
