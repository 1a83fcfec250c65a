"""A request's JSON body. Attachments are encoded once and streamed, never copied for each call."""

import base64
import re
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from evalkit.models.request import Attachment, ModelRequest

_NONCE = uuid.uuid4().hex  # no text can guess it, so none is taken for a placeholder
_PLACEHOLDER = re.compile(rf"{_NONCE}:(\d+)".encode())
_SLICE_BYTES = 64 * 1024


def placeholder(position: int) -> str:
    """Text that `JsonBody` replaces with the base64 of the attachment at this position of the context."""
    return f"{_NONCE}:{position}"


@dataclass
class _Piece:
    data: bytes


_in_use: WeakValueDictionary[str, _Piece] = WeakValueDictionary()


def _encoded(attachment: Attachment) -> _Piece:
    piece = _in_use.get(attachment.fingerprint)
    if piece is None:
        piece = _in_use[attachment.fingerprint] = _Piece(base64.b64encode(attachment.read()))
    return piece


class JsonBody:
    """A payload as bytes, with the request's attachments in place of their placeholders."""

    def __init__(self, payload: dict[str, Any], request: ModelRequest) -> None:
        encoded = msgspec.json.encode(payload)
        parts = _PLACEHOLDER.split(encoded) if request.context else [encoded]
        self._pieces = [_Piece(parts[0])]
        for position, after in zip(parts[1::2], parts[2::2], strict=True):
            attachment = request.context[int(position)]
            assert isinstance(attachment, Attachment)
            self._pieces += [_encoded(attachment), _Piece(after)]
        self.size = sum(len(piece.data) for piece in self._pieces)

    def content(self) -> bytes | AsyncIterator[bytes]:
        """The body as httpx takes it: whole, or as a stream if it has attachments."""
        return self._pieces[0].data if len(self._pieces) == 1 else self.slices()

    def whole(self) -> bytes:
        return b"".join(piece.data for piece in self._pieces)

    async def slices(self) -> AsyncIterator[bytes]:
        for piece in self._pieces:
            for start in range(0, len(piece.data), _SLICE_BYTES):
                yield piece.data[start : start + _SLICE_BYTES]
