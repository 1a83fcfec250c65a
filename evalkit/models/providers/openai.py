"""OpenAI's chat completions, which most other servers speak too."""

import os
from typing import Any, ClassVar, Literal

from evalkit.calls import CallError, Response, Session
from evalkit.models.catalogue import Catalogue
from evalkit.models.chat import ChatModel
from evalkit.models.providers.openai_catalogue import fetch_catalogue
from evalkit.models.providers.openai_decoding import read_completion
from evalkit.models.request import Attachment, ModelRequest, Source
from evalkit.models.request_body import placeholder
from evalkit.records import Reply

_CACHE_MARK = {"type": "text", "text": "End of document.", "cache_control": {"type": "ephemeral"}}


def _part(item: Source | Attachment, position: int) -> dict[str, Any]:
    if isinstance(item, Source):
        return {"type": "text", "text": item.labelled_text}
    url = f"data:{item.media_type};base64,{placeholder(position)}"
    if item.is_pdf:
        return {"type": "file", "file": {"filename": item.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def chat_messages(request: ModelRequest, mark_cache: bool = False) -> list[dict[str, Any]]:
    """The request as `messages`. `mark_cache` ends its context with Anthropic's mark for prompt caching."""
    content: Any = request.text
    if mark_cache or request.attachments:
        content = [_part(item, position) for position, item in enumerate(request.context)]
        if mark_cache:  # a file part cannot carry the mark itself
            content.append(_CACHE_MARK)
        content.append({"type": "text", "text": request.text})
    elif request.context:  # a plain string, which every server takes
        texts = [item.labelled_text for item in request.context if isinstance(item, Source)]
        content = "\n\n".join([*texts, request.text])
    messages = []
    for asked, answered in request.history:
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return [*messages, {"role": "user", "content": content}]


class OpenAICompatible(ChatModel):
    """Any server with a `/chat/completions` route, such as vLLM, Ollama or llama.cpp."""

    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"

    catalogue_is_optional: ClassVar[bool] = True

    async def catalogue(self, session: Session) -> Catalogue:
        # Most catalogues are public, so a run can be planned before there is a key.
        headers = self.headers if os.environ.get(self.api_key_env or "") else {}
        return await fetch_catalogue(session, self.url, headers, self.catalogue_is_optional)

    def encode(self, request: ModelRequest) -> tuple[str, dict[str, Any]]:
        sent = self.parameters
        listed = sent.info.parameters or ()
        cap_field = next(
            (name for name in ("max_completion_tokens", "max_tokens") if name in listed),
            self.max_tokens_field,
        )
        payload = {"model": self.name, **sent.sampling, cap_field: sent.max_tokens}
        if sent.reasoning_effort:
            payload |= self._effort_fields(sent.reasoning_effort)
        return "/chat/completions", payload | self._request_fields(request) | self.extra_body

    def _effort_fields(self, effort: str) -> dict[str, Any]:
        return {"reasoning_effort": effort}

    def _request_fields(self, request: ModelRequest) -> dict[str, Any]:
        return {"messages": chat_messages(request)}

    def decode(self, response: Response) -> Reply:
        return read_completion(response, self.parameters.max_tokens)

    def check_reply(self, request: ModelRequest, reply: Reply) -> None:
        """Stop the run if the server cut the prompt to its window and still answered, as Ollama does."""
        read = reply.usage.input_tokens or 0
        # Windows are multiples of 2,048 tokens, and a prompt that was cut ends at one, or just short of it.
        short_of_a_window = -read % 2048
        is_at_a_window = read >= 2000 and short_of_a_window <= 8
        if not is_at_a_window or request.attachments:
            return
        expected, _ = request.count_tokens()
        if expected > 1.3 * read:
            reason = f"The server read {read:,} of about {expected:,} tokens. Raise its context length."
            raise CallError(reason, "stop", usage=reply.usage)
