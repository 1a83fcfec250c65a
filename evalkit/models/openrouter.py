"""OpenRouter: an OpenAI-compatible server with PDF engines, provider pinning and prompt caching."""

import os
from functools import cached_property
from typing import Any, ClassVar, Literal

from evalkit.calls import CallError
from evalkit.errors import ConfigError
from evalkit.models.base import Attachment, Modality, Prompt
from evalkit.models.chat import OpenAICompatible
from evalkit.models.messages import chat_messages
from evalkit.models.remote import BaseUrl, check_url
from evalkit.records import Reply
from evalkit.store.files import digest

_OCR_USD_PER_PAGE = 0.002


class OpenRouter(OpenAICompatible):
    base_url: BaseUrl | None = None
    api_key_env: str | None = "OPENROUTER_API_KEY"
    pdf_engine: Literal["native", "mistral-ocr", "cloudflare-ai"] = "native"
    provider: str | None = None
    prompt_cache: bool = True

    catalogue_is_optional: ClassVar[bool] = False

    @cached_property
    def url(self) -> str:
        try:
            return self.base_url or check_url(
                os.environ.get("OPENROUTER_BASE_URL") or "https://openrouter.ai/api/v1"
            )
        except ValueError as error:
            raise ConfigError(f"OPENROUTER_BASE_URL: {error}.") from None

    def takes(self, modality: Modality) -> bool:
        return (modality == "file" and self.pdf_engine != "native") or super().takes(modality)

    def _effort_parameters(self, effort: str) -> dict[str, Any]:
        return {"reasoning": {"effort": effort}}

    def describe_pdf(self) -> str:
        return f"the PDF (engine: {self.pdf_engine})"

    def _refusal(self, modality: Modality) -> str:
        parse = " To have OpenRouter parse the file instead, set model.pdf_engine=cloudflare-ai."
        return super()._refusal(modality) + parse * (modality == "file")

    def _fee(self, prompt: Prompt) -> float:
        if self.pdf_engine != "mistral-ocr":
            return 0.0
        return _OCR_USD_PER_PAGE * sum(
            i.pages for i in prompt.context if isinstance(i, Attachment) and i.is_pdf
        )

    def _payload(self, prompt: Prompt) -> dict[str, Any]:
        caching = self.prompt_cache and bool(prompt.shared)
        plugins: list[dict[str, Any]] = [{"id": "context-compression", "enabled": False}]
        if any(isinstance(item, Attachment) and item.is_pdf for item in prompt.context):
            plugins.insert(0, {"id": "file-parser", "pdf": {"engine": self.pdf_engine}})
        messages = chat_messages(prompt, mark_cache=caching and self.name.startswith("anthropic/"))
        payload = {**self._connection.parameters, "messages": messages, "plugins": plugins}
        if caching:
            payload["session_id"] = digest(prompt.shared)
        if self.provider:
            payload["provider"] = {
                "order": [self.provider],
                "allow_fallbacks": False,
                "require_parameters": True,
            }
        return payload | self.extra_body

    def _verify(self, prompt: Prompt, reply: Reply, expected_tokens: int) -> None:
        if self.pdf_engine == "native" and reply.fields and reply.fields.get("pdf_parsed"):
            reason = "It parsed the PDF instead of passing it on, so the arm is not native. Set pdf_engine."
            raise CallError(reason, "stop", usage=reply.usage)
