"""Amazon Bedrock's Converse API."""

import math
import os
import re
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import quote

from pydantic import Field

from evalkit.calls import Response
from evalkit.errors import ConfigError
from evalkit.models.base import Modality
from evalkit.models.limits import Limits
from evalkit.models.providers.aws_signing import Signer, has_access_key
from evalkit.models.providers.claude import claude_abilities, most_pages, thinking_fields
from evalkit.models.providers.direct import ALL_INPUTS, Abilities, DirectModel, StopReasons, usage_of
from evalkit.models.providers.errors import ErrorTable
from evalkit.models.request import Attachment, ModelRequest, Source
from evalkit.models.request_body import JsonBody, placeholder
from evalkit.models.services import BEDROCK, Service
from evalkit.records import Reply
from evalkit.settings import RunningOnly

_STOP_REASONS = StopReasons(
    whole={"end_turn", "stop_sequence"},
    truncated={"max_tokens", "model_context_window_exceeded"},
    refused={"content_filtered", "guardrail_intervened"},
)
_SAMPLING = {"temperature": "temperature", "top_p": "topP"}
_REGION_IN_URL = re.compile(r"bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.")
_PROFILE = re.compile(r"(?:us|eu|apac|au|jp|global)\.")


def _texts(block: dict[str, Any]) -> list[str]:
    """With citations on, the parts of a reply that cite the PDF come in blocks of another kind."""
    parts = block["citationsContent"].get("content", ()) if "citationsContent" in block else [block]
    return [part["text"] for part in parts if "text" in part]


class Bedrock(DirectModel):
    """A model on Bedrock, with a Bedrock API key or, failing that, an AWS access key."""

    api_key_env: RunningOnly[str | None] = BEDROCK.key_variables[0]
    region: str | None = Field(None, pattern=r"^[a-z0-9-]+$")
    """The AWS region; by default, `AWS_REGION`."""

    sends_system_prompt: ClassVar[bool] = True
    provider_service: ClassVar[Service] = BEDROCK
    errors: ClassVar[ErrorTable] = (
        (r"^40[34] ", "stop"),
        (r"^400 .*(identifier is invalid|on-demand throughput|doesn't support|unsupported model)", "stop"),
        (r"^424 |^400 .*Input Tokens Exceeded", "fail"),
        (r"^429 .*per day", "stop"),
        (r"^429 ", "retry"),
    )

    @cached_property
    def _region(self) -> str:
        in_url = _REGION_IN_URL.search(self.base_url or "")
        region = self.region or (in_url and in_url[1]) or os.environ.get("AWS_REGION")
        if not (region := region or os.environ.get("AWS_DEFAULT_REGION")):
            raise ConfigError("Bedrock needs a region. Set AWS_REGION, or add, say, model.region=us-east-1.")
        return region

    @cached_property
    def url(self) -> str:
        return super().url or f"https://bedrock-runtime.{self._region}.amazonaws.com"

    @property
    def model_name(self) -> str:
        return super().model_name.rpartition("/")[2]  # an ARN ends with the model's id, if it has one

    def _names(self) -> list[str]:
        profile = found[0] if (found := _PROFILE.match(self.model_name)) else "us."
        return [name.replace("regional.", profile) for name in super()._names()]

    @property
    def _is_claude(self) -> bool:
        return "claude" in self.model_name

    def abilities(self, name: str) -> Abilities:
        if "claude" in name:
            return claude_abilities(name, self.reasoning_effort, self.top_p is not None)
        # Bedrock gives other models only the text of a PDF, which would not be a native arm.
        sees = "amazon.nova" in name and "micro" not in name
        return Abilities(_SAMPLING, ALL_INPUTS if sees else ["text"])

    def unsupported_input_advice(self, modality: Modality) -> str:
        advice = super().unsupported_input_advice(modality)
        return f"{advice} If it is a profile for Claude or Nova, name that model with base_model."

    @property
    def limits(self) -> Limits:
        pages = most_pages(self.parameters.info.context) if self._is_claude else math.inf
        return Limits(pdfs=5, pdf_mb=4.5, pages=pages, images=20, image_mb=3.75)

    @cached_property
    def _signer(self) -> Signer | None:
        has_key = self.api_key_env != BEDROCK.key_variables[0] or os.environ.get(self.api_key_env)
        return None if (self.api_key_env and has_key) or not has_access_key() else Signer(self._region)

    def read_api_key(self) -> str:
        try:
            return "" if self._signer else super().read_api_key()
        except ConfigError as error:
            if has_access_key():
                raise
            raise ConfigError(f"{error} Or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.") from None

    def _headers_for(self, address: str, body: JsonBody) -> dict[str, str]:
        headers = super()._headers_for(address, body)
        return self._signer.signed(address, headers, body.whole()) if self._signer else headers

    def _block(self, item: Source | Attachment, position: int) -> dict[str, Any]:
        if isinstance(item, Source):
            return {"text": item.labelled_text}
        source = {"bytes": placeholder(position)}
        if not item.is_pdf:
            return {"image": {"format": item.media_type.removeprefix("image/"), "source": source}}
        # Names must differ, and can hold little but letters and digits.
        name = " ".join(
            [*re.findall(r"[A-Za-z0-9]+", item.name[:150].removesuffix(".pdf")), f"({position + 1})"]
        )
        document: dict[str, Any] = {"format": "pdf", "name": name, "source": source}
        # Without citations, Claude is given only the PDF's text. An id that names no maker may be Claude.
        if self._is_claude or "." not in self.model_name:
            document["citations"] = {"enabled": True}
        return {"document": document}

    def encode(self, request: ModelRequest) -> tuple[str, dict[str, Any]]:
        sent = self.parameters
        content = [self._block(item, position) for position, item in enumerate(request.context)]
        if content and request.shared and self.prompt_cache and self._caches:
            content.append({"cachePoint": {"type": "default"}})
        messages = [{"role": role, "content": [{"text": text}]} for role, text in request.turns()]
        messages.append({"role": "user", "content": [*content, {"text": request.text}]})
        config = {"maxTokens": sent.max_tokens} | {_SAMPLING[k]: v for k, v in sent.sampling.items()}
        body: dict[str, Any] = {"messages": messages, "inferenceConfig": config}
        if request.system:
            body["system"] = [{"text": request.system}]
        if thinking := thinking_fields(self.model_name, sent.reasoning_effort, sent.max_tokens):
            body["additionalModelRequestFields"] = thinking
        return f"/model/{quote(self.name, safe=':')}/converse", self._with_extra_body(body)

    @property
    def _caches(self) -> bool:
        """Other models, and the oldest Claudes, refuse a cache point."""
        return "amazon.nova" in self.model_name or (self._is_claude and "claude-3" not in self.model_name)

    def decode(self, response: Response) -> Reply:
        body = self._body_of(response)
        counts = body.get("usage") or {}
        usage = usage_of(
            counts.get("inputTokens"),
            counts.get("cacheReadInputTokens"),
            counts.get("cacheWriteInputTokens"),
            counts.get("outputTokens"),
        )
        truncated = _STOP_REASONS.is_truncated(body["stopReason"], usage)
        text = "".join(text for block in body["output"]["message"]["content"] for text in _texts(block))
        return Reply(
            text, usage=usage, truncated=truncated, request_id=response.headers.get("x-amzn-requestid")
        )
