"""The Gemini API's generateContent."""

import re
from typing import Any, ClassVar
from urllib.parse import quote

from evalkit.calls import CallError, Response
from evalkit.models.limits import Limits
from evalkit.models.providers.direct import Abilities, DirectModel, StopReasons
from evalkit.models.providers.errors import ErrorTable
from evalkit.models.request import Attachment, ModelRequest, Source
from evalkit.models.request_body import placeholder
from evalkit.models.services import GEMINI, Service
from evalkit.records import Reply, Usage
from evalkit.settings import RunningOnly

_STOP_REASONS = StopReasons(
    whole={"STOP"},
    truncated={"MAX_TOKENS"},
    refused={"SAFETY", "RECITATION", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "IMAGE_SAFETY", "LANGUAGE"},
)
_SAMPLING = {"temperature": "temperature", "top_p": "topP", "seed": "seed"}
_THINKING_BUDGETS = {"none": 0, "low": 1024, "medium": 8192, "high": 24_576}
_THINKING_LEVELS = ["minimal", "low", "medium", "high", "xhigh"]


def _version(name: str) -> float:
    """A name with no version in it, such as gemini-flash-latest, is taken for the newest."""
    found = re.search(r"gemini-(\d+(?:\.\d+)?)", name)
    return float(found[1]) if found else 99.0


def _part(item: Source | Attachment, position: int) -> dict[str, Any]:
    if isinstance(item, Source):
        return {"text": item.labelled_text}
    return {"inlineData": {"mimeType": item.media_type, "data": placeholder(position)}}


def _usage(counts: dict[str, Any]) -> Usage:
    if not counts.get("promptTokenCount"):
        return Usage()
    thoughts = counts.get("thoughtsTokenCount")  # Gemini leaves out a count that is 0
    output = (counts.get("candidatesTokenCount") or 0) + (thoughts or 0)
    return Usage(
        counts["promptTokenCount"], output, counts.get("cachedContentTokenCount") or 0, None, thoughts
    )


class Gemini(DirectModel):
    """Gemini, with a key from Google AI Studio. It caches a repeated start of a prompt unasked."""

    api_key_env: RunningOnly[str | None] = GEMINI.key_variables[0]

    sends_system_prompt: ClassVar[bool] = True
    provider_service: ClassVar[Service] = GEMINI
    page_tokens: ClassVar[int] = 560
    errors: ClassVar[ErrorTable] = (
        (r"^[^:]*(API_KEY_INVALID|UNAUTHENTICATED|PERMISSION_DENIED|NOT_FOUND|FAILED_PRECONDITION)", "stop"),
        (r"^429 .*limit: 0\b", "stop"),  # the key's tier has no quota at all for this model
        (r"^400 .*input token count", "fail"),
    )

    @property
    def model_name(self) -> str:
        return super().model_name.removeprefix("models/")

    def _names(self) -> list[str]:
        return [name for name in super()._names() if name.startswith("gemini")]

    def abilities(self, name: str) -> Abilities:
        version = _version(name)
        if version < 2.5:
            return Abilities(_SAMPLING)
        efforts = _THINKING_LEVELS if version >= 3 else list(_THINKING_BUDGETS)
        reasons = version >= 3 or "lite" not in name
        return Abilities([*_SAMPLING, "reasoning_effort"], reasons=reasons, efforts=efforts)

    @property
    def limits(self) -> Limits:
        return Limits(pdf_mb=50, pages=1000, request_with_images_mb=20)

    def encode(self, request: ModelRequest) -> tuple[str, dict[str, Any]]:
        sent = self.parameters
        config = {"maxOutputTokens": sent.max_tokens} | {_SAMPLING[k]: v for k, v in sent.sampling.items()}
        if (effort := sent.reasoning_effort) and _version(self.model_name) >= 3:
            config["thinkingConfig"] = {"thinkingLevel": effort.upper()}
        elif effort:
            config["thinkingConfig"] = {"thinkingBudget": _THINKING_BUDGETS[effort]}
        contents = [{"role": role, "parts": [{"text": text}]} for role, text in request.turns("model")]
        parts = [_part(item, position) for position, item in enumerate(request.context)]
        contents.append({"role": "user", "parts": [*parts, {"text": request.text}]})
        route = f"/models/{quote(self.name.removeprefix('models/'), safe='')}:generateContent"
        body: dict[str, Any] = {"contents": contents, "generationConfig": config}
        if request.system:
            body["systemInstruction"] = {"parts": [{"text": request.system}]}
        return route, self._with_extra_body(body)

    def decode(self, response: Response) -> Reply:
        body = self._body_of(response)
        usage = _usage(body.get("usageMetadata") or {})
        if blocked := (body.get("promptFeedback") or {}).get("blockReason"):
            raise CallError(f"Blocked by the provider's filter. {blocked}", "fail", usage=usage)
        if not body.get("candidates"):
            raise CallError("The reply has no candidates.", usage=usage, unusable=True)
        candidate = body["candidates"][0]
        truncated = _STOP_REASONS.is_truncated(candidate.get("finishReason"), usage)
        parts = (candidate.get("content") or {}).get("parts") or ()
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        model, request_id = body.get("modelVersion"), body.get("responseId")
        return Reply(text, usage=usage, truncated=truncated, model=model, request_id=request_id)
