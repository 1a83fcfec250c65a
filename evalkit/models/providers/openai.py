"""OpenAI's chat completions, which most other servers speak too."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

from msgspec.structs import replace

from evalkit.calls import CallError, HttpClient, Response, Session
from evalkit.models.base import Modality
from evalkit.models.catalogue import Catalogue
from evalkit.models.chat import ChatModel
from evalkit.models.providers.errors import ErrorTable
from evalkit.models.providers.openai_catalogue import fetch_catalogue
from evalkit.models.providers.openai_decoding import read_completion, salvaged_usage
from evalkit.models.providers.windows import looks_cut, stated_window, was_cut
from evalkit.models.request import Attachment, ModelRequest, Source
from evalkit.models.request_body import placeholder
from evalkit.records import Reply, Usage

_MAYBE_CUT = (
    "may come from a prompt that the server cut, as it counted far fewer tokens than were sent (if it did, "
    "raise its window and run again with run.reuse=false)"
)


@dataclass
class _Server:
    """What has been found out about the server, besides its catalogue."""

    window: int | None = None
    asking: asyncio.Task[int | None] | None = None


def _part(item: Source | Attachment, position: int) -> dict[str, Any]:
    if isinstance(item, Source):
        return {"type": "text", "text": item.labelled_text}
    url = f"data:{item.media_type};base64,{placeholder(position)}"
    if item.is_pdf:
        return {"type": "file", "file": {"filename": item.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def chat_messages(
    request: ModelRequest, mark_cache: Callable[[list[dict[str, Any]]], None] | None = None
) -> list[dict[str, Any]]:
    """The request as `messages`. `mark_cache` is given the parts of its context, to mark their end for caching."""
    content: Any = request.text
    if mark_cache or request.attachments:
        content = [_part(item, position) for position, item in enumerate(request.context)]
        if mark_cache:
            mark_cache(content)
        content.append({"type": "text", "text": request.text})
    elif request.context:  # a plain string, which every server takes
        texts = [item.labelled_text for item in request.context if isinstance(item, Source)]
        content = "\n\n".join([*texts, request.text])
    messages = [{"role": "system", "content": request.system}] if request.system else []
    for asked, answered in request.history:
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return [*messages, {"role": "user", "content": content}]


class OpenAICompatible(ChatModel):
    """Any server with a `/chat/completions` route, such as vLLM, Ollama or llama.cpp."""

    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """The name under which `max_tokens` is sent, for a server that refuses the other name."""

    sends_system_prompt: ClassVar[bool] = True
    catalogue_is_optional: ClassVar[bool] = True
    errors: ClassVar[ErrorTable] = ()

    async def connect(self, session: Session, sends: set[Modality]) -> list[str]:
        self._server = _Server()
        return await super().connect(session, sends)

    async def catalogue(self, session: Session) -> Catalogue:
        return await fetch_catalogue(session, self, self.catalogue_is_optional)

    def encode(self, request: ModelRequest) -> tuple[str, dict[str, Any]]:
        sent = self.parameters
        listed = sent.info.parameters or ()
        cap_field = next(
            (name for name in ("max_completion_tokens", "max_tokens") if name in listed),
            self.max_tokens_field,
        )
        payload = {"model": self.name, **sent.sampling, cap_field: self.output_cap(request)}
        if sent.reasoning_effort:
            payload |= self._effort_fields(sent.reasoning_effort)
        return "/chat/completions", payload | self._request_fields(request) | self.extra_body

    def _effort_fields(self, effort: str) -> dict[str, Any]:
        return {"reasoning_effort": effort}

    def _request_fields(self, request: ModelRequest) -> dict[str, Any]:
        return {"messages": chat_messages(request)}

    def decode(self, response: Response) -> Reply:
        return read_completion(response, self.parameters.max_tokens, self.errors)

    def billed_usage(self, response: Response) -> Usage | None:
        return salvaged_usage(response)

    @cached_property
    def _server(self) -> _Server:
        return _Server()

    async def reviewed(self, request: ModelRequest, reply: Reply, http: HttpClient) -> Reply:
        """Fail a reply to a prompt that the server cut. If only a guess says so, add a caveat instead."""
        read = reply.usage.input_tokens or 0
        # A server that lists its window, as vLLM does, refuses a prompt that is longer.
        if self.parameters.info.context or request.attachments:
            return reply
        expected, _ = request.count_tokens()
        if not looks_cut(read, expected):
            return reply
        server = self._server
        if server.window is None:
            server.asking = server.asking or asyncio.create_task(
                stated_window(http, self.url, self.name, self.request_headers)
            )
            server.window = await asyncio.shield(server.asking)
        if server.window is None:
            return replace(reply, caveats=(*reply.caveats, _MAYBE_CUT))
        if was_cut(read, expected, server.window):
            reason = (
                f"The server cut the prompt: it read {read:,} of about {expected:,} tokens, and its window is "
                f"{server.window:,}. Raise that, as with OLLAMA_CONTEXT_LENGTH, and resume."
            )
            raise CallError(reason, usage=reply.usage, attempts=1, is_outage_like=False)
        return reply
