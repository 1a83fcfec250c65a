"""Anthropic's Messages API."""

from functools import cached_property
from typing import Any, ClassVar

from evalkit.calls import Response
from evalkit.calls.batch_api import BatchApi
from evalkit.models.limits import Limits
from evalkit.models.providers.anthropic_batches import AnthropicBatches
from evalkit.models.providers.claude import claude_abilities, most_pages, thinking_fields
from evalkit.models.providers.direct import Abilities, DirectModel, StopReasons, usage_of
from evalkit.models.providers.errors import ErrorTable
from evalkit.models.request import Attachment, ModelRequest, Source
from evalkit.models.request_body import placeholder
from evalkit.models.services import ANTHROPIC, Service
from evalkit.records import Reply
from evalkit.settings import RunningOnly

_STOP_REASONS = StopReasons(
    whole={"end_turn", "stop_sequence"},
    truncated={"max_tokens", "model_context_window_exceeded"},
    refused={"refusal"},
)


def _block(item: Source | Attachment, position: int) -> dict[str, Any]:
    if isinstance(item, Source):
        return {"type": "text", "text": item.labelled_text}
    source = {"type": "base64", "media_type": item.media_type, "data": placeholder(position)}
    if item.is_pdf:
        return {"type": "document", "source": source, "title": item.name or None}
    return {"type": "image", "source": source}


class Anthropic(DirectModel):
    """Claude, with an Anthropic key."""

    api_key_env: RunningOnly[str | None] = ANTHROPIC.key_variables[0]

    sends_system_prompt: ClassVar[bool] = True
    provider_service: ClassVar[Service] = ANTHROPIC
    errors: ClassVar[ErrorTable] = (
        (r"^\d+ (authentication|permission|not_found|billing)_error", "stop"),
        (r"^400 .*anthropic-workspace-id", "stop"),
        (r"^\d+ request_too_large", "fail"),
        (r"^\d+ (api|overloaded|timeout)_error", "retry"),
    )

    def abilities(self, name: str) -> Abilities:
        return claude_abilities(name, self.reasoning_effort, self.top_p is not None)

    @property
    def limits(self) -> Limits:
        return Limits(request_mb=32, pages=most_pages(self.parameters.info.context), image_mb=10)

    @cached_property
    def headers(self) -> dict[str, str]:
        return super().headers | {"anthropic-version": "2023-06-01"}

    def batch_api(self) -> BatchApi:
        return AnthropicBatches(self)

    def encode(self, request: ModelRequest) -> tuple[str, dict[str, Any]]:
        sent = self.parameters
        content = [_block(item, position) for position, item in enumerate(request.context)]
        if content and request.shared and self.prompt_cache:
            content[-1]["cache_control"] = {"type": "ephemeral"}
        messages: list[dict[str, Any]] = [{"role": role, "content": text} for role, text in request.turns()]
        messages.append({"role": "user", "content": [*content, {"type": "text", "text": request.text}]})
        body = {"model": self.name, "max_tokens": sent.max_tokens, "messages": messages, **sent.sampling}
        if request.system:
            body["system"] = request.system
        thinking = thinking_fields(self.model_name, sent.reasoning_effort, sent.max_tokens)
        return "/messages", self._with_extra_body(body | thinking)

    def decode(self, response: Response) -> Reply:
        body = self._body_of(response)
        counts = body.get("usage") or {}
        usage = usage_of(
            counts.get("input_tokens"),
            counts.get("cache_read_input_tokens"),
            counts.get("cache_creation_input_tokens"),
            counts.get("output_tokens"),
            (counts.get("output_tokens_details") or {}).get("thinking_tokens"),
        )
        truncated = _STOP_REASONS.is_truncated(body["stop_reason"], usage)
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        return Reply(
            text, usage=usage, truncated=truncated, model=body.get("model"), request_id=body.get("id")
        )
