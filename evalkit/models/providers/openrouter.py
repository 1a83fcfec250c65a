"""OpenRouter: an OpenAI-compatible server with PDF engines, provider pinning and prompt caching."""

from typing import Any, ClassVar, Literal

from evalkit.calls import CallError
from evalkit.models.base import Modality
from evalkit.models.providers.openai import OpenAICompatible, chat_messages
from evalkit.models.remote import BaseUrl
from evalkit.models.request import ModelRequest
from evalkit.models.services import OPENROUTER, Service
from evalkit.records import Reply
from evalkit.settings import RunningOnly
from evalkit.store.files import digest

_OCR_USD_PER_PAGE = 0.002


def _mark_cache(context: list[dict[str, Any]]) -> None:
    # Here a file part cannot carry Anthropic's mark itself.
    context.append({"type": "text", "text": "End of document.", "cache_control": {"type": "ephemeral"}})


class OpenRouter(OpenAICompatible):
    """Any model in OpenRouter's catalogue, by its slug."""

    base_url: BaseUrl | None = None
    """The address of the API; by default, `OPENROUTER_BASE_URL` or OpenRouter's own."""
    api_key_env: RunningOnly[str | None] = "OPENROUTER_API_KEY"
    pdf_engine: Literal["native", "mistral-ocr", "cloudflare-ai"] = "native"
    """How OpenRouter reads a PDF; it is always sent, since leaving it out can buy OCR unasked."""
    provider: str | None = None
    """The one provider that OpenRouter must send the requests to."""
    prompt_cache: bool = True
    """Mark a document that several questions share for the provider's prompt cache."""

    catalogue_is_optional: ClassVar[bool] = False

    @property
    def service(self) -> Service:
        return OPENROUTER

    def takes(self, modality: Modality) -> bool:
        return (modality == "file" and self.pdf_engine != "native") or super().takes(modality)

    def _effort_fields(self, effort: str) -> dict[str, Any]:
        return {"reasoning": {"effort": effort}}

    def describe_pdf(self) -> str:
        return f"the PDF (engine: {self.pdf_engine})"

    def unsupported_input_advice(self, modality: Modality) -> str:
        advice = super().unsupported_input_advice(modality)
        if modality == "file":
            advice += " To have OpenRouter parse the file instead, set model.pdf_engine=cloudflare-ai."
        return advice

    def fee(self, request: ModelRequest) -> float:
        if self.pdf_engine != "mistral-ocr":
            return 0.0
        return _OCR_USD_PER_PAGE * sum(item.pages for item in request.attachments if item.is_pdf)

    def _request_fields(self, request: ModelRequest) -> dict[str, Any]:
        caching = self.prompt_cache and bool(request.shared)
        plugins: list[dict[str, Any]] = [{"id": "context-compression", "enabled": False}]
        if any(item.is_pdf for item in request.attachments):
            plugins.insert(0, {"id": "file-parser", "pdf": {"engine": self.pdf_engine}})
        messages = chat_messages(
            request, _mark_cache if caching and self.name.startswith("anthropic/") else None
        )
        payload: dict[str, Any] = {"messages": messages, "plugins": plugins}
        if caching:
            payload["session_id"] = digest(request.shared)
        if self.provider:
            payload["provider"] = {
                "order": [self.provider],
                "allow_fallbacks": False,
                "require_parameters": True,
            }
        return payload

    def check_reply(self, request: ModelRequest, reply: Reply) -> None:
        if self.pdf_engine == "native" and reply.fields and reply.fields.get("pdf_parsed"):
            reason = "It parsed the PDF instead of passing it on, so the arm is not native. Set pdf_engine."
            raise CallError(reason, "stop", usage=reply.usage)
