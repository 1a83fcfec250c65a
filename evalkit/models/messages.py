"""A prompt as chat messages. Attachments are encoded once and streamed, never copied per call."""

import base64
import re
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from evalkit.models.base import Attachment, Prompt, Source

_NONCE = uuid.uuid4().hex  # stands where an attachment's bytes will go; no text can guess it
_PLACEHOLDER = re.compile(rf"{_NONCE}:(\d+)".encode())
_SLICE = 64 * 1024
# Recorded Claude Sonnet 4.5 calls cost a PDF's text plus about this much for the picture of each page.
_PAGE_TOKENS = 1600
_PAGE_TOKENS_AT_MOST = 5000
_FRAMING_TOKENS = 40


def _source_text(source: Source) -> str:
    return f"[{source.label}]\n{source.text}"


def _part(item: Source | Attachment, position: int) -> dict[str, Any]:
    if isinstance(item, Source):
        return {"type": "text", "text": _source_text(item)}
    url = f"data:{item.media_type};base64,{_NONCE}:{position}"
    if item.is_pdf:
        return {"type": "file", "file": {"filename": item.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def chat_messages(prompt: Prompt, mark_cache: bool) -> list[dict[str, Any]]:
    content: Any = prompt.text
    if mark_cache or any(isinstance(item, Attachment) for item in prompt.context):
        content = [_part(item, position) for position, item in enumerate(prompt.context)]
        if mark_cache:  # a file part cannot carry the mark itself
            content.append(
                {"type": "text", "text": "End of document.", "cache_control": {"type": "ephemeral"}}
            )
        content.append({"type": "text", "text": prompt.text})
    elif prompt.context:  # a plain string, which every server takes
        content = "\n\n".join(
            [*(_source_text(s) for s in prompt.context if isinstance(s, Source)), prompt.text]
        )
    messages = []
    for asked, answered in prompt.history:
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return [*messages, {"role": "user", "content": content}]


def identity(prompt: Prompt) -> Any:
    """All of a prompt that reaches the model."""
    context = [item if isinstance(item, Source) else (item.name, item.fingerprint) for item in prompt.context]
    return prompt.text, context, prompt.history


def count_tokens(prompt: Prompt) -> tuple[int, int]:
    """A prompt's likely input tokens, and a bound: no token is shorter than a byte."""
    size, pages = len(prompt.text.encode()) + prompt.unseen_chars, 0
    for asked, answered in prompt.history:
        size += len(asked.encode()) + len(answered.encode()) + _FRAMING_TOKENS
    for item in prompt.context:
        size += len(item.text.encode()) + _FRAMING_TOKENS
        pages += item.pages if isinstance(item, Attachment) else 0
    return size // 4 + 8 + pages * _PAGE_TOKENS, size + _FRAMING_TOKENS + pages * _PAGE_TOKENS_AT_MOST


@dataclass
class _Encoded:
    data: bytes


_in_use: WeakValueDictionary[str, _Encoded] = WeakValueDictionary()


def _encoded(attachment: Attachment) -> _Encoded:
    encoded = _in_use.get(attachment.fingerprint)
    if encoded is None:
        encoded = _in_use[attachment.fingerprint] = _Encoded(base64.b64encode(attachment.read()))
    return encoded


class Body:
    def __init__(self, payload: dict[str, Any], prompt: Prompt) -> None:
        encoded = msgspec.json.encode(payload)
        pieces = _PLACEHOLDER.split(encoded) if prompt.context else [encoded]
        self._pieces = [_Encoded(pieces[0])]
        for position, after in zip(pieces[1::2], pieces[2::2], strict=True):
            attachment = prompt.context[int(position)]
            assert isinstance(attachment, Attachment)
            self._pieces += [_encoded(attachment), _Encoded(after)]
        self.size = sum(len(piece.data) for piece in self._pieces)

    def content(self) -> bytes | AsyncIterator[bytes]:
        return self._pieces[0].data if len(self._pieces) == 1 else self._slices()

    async def _slices(self) -> AsyncIterator[bytes]:
        for piece in self._pieces:
            for start in range(0, len(piece.data), _SLICE):
                yield piece.data[start : start + _SLICE]
