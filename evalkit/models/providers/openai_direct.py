"""OpenAI's own API, and Azure's copy of it."""

import os
import re
from functools import cached_property
from typing import Any, ClassVar, Literal
from urllib.parse import unquote

from evalkit.calls import HttpClient, Session
from evalkit.calls.batch_api import BatchApi
from evalkit.errors import ConfigError
from evalkit.models.base import Modality
from evalkit.models.limits import Limits
from evalkit.models.price_list import listed_names
from evalkit.models.providers.direct import ALL_INPUTS, Abilities, DirectModel
from evalkit.models.providers.errors import ErrorTable
from evalkit.models.providers.openai import OpenAICompatible, chat_messages
from evalkit.models.providers.openai_batches import OpenAIBatches
from evalkit.models.request import ModelRequest
from evalkit.models.services import AZURE, OPENAI, Service
from evalkit.records import Reply
from evalkit.settings import RunningOnly
from evalkit.store.files import digest

_SAMPLING = ["temperature", "top_p", "seed"]
_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
_TEXT_ONLY = re.compile(r"gpt-(3\.?5|4(-\d|$)|oss)|o[13]-mini")
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def _gpt_version(name: str) -> tuple[int, int] | None:
    found = re.match(r"(?:ft:)?gpt-(\d)(?:\.(\d+))?", name)
    return (int(found[1]), int(found[2] or 0)) if found else None


def _mark_cache(context: list[dict[str, Any]]) -> None:
    context[-1]["prompt_cache_breakpoint"] = {"mode": "explicit"}


class _OpenAIModel(DirectModel, OpenAICompatible):
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_completion_tokens"

    errors: ClassVar[ErrorTable] = (
        (r"^[^:]*(insufficient_quota|model_not_found|DeploymentNotFound|OperationNotSupported)", "stop"),
        (r"^[^:]*(context_length_exceeded|content_filter|content_policy_violation|invalid_prompt)", "fail"),
        (r"^[^:]*RateLimitReached", "retry"),
    )

    def abilities(self, name: str) -> Abilities:
        version, modalities = _gpt_version(name), ["text"] if _TEXT_ONLY.match(name) else ALL_INPUTS
        if version and version < (5, 0):
            return Abilities(_SAMPLING, modalities)
        if version or re.match(r"o\d", name):
            waits_to_be_asked = version is not None and ((5, 1) <= version <= (5, 4) or "chat" in name)
            return Abilities(["seed", "reasoning_effort"], modalities, not waits_to_be_asked, _EFFORTS)
        return Abilities([*_SAMPLING, "reasoning_effort"], None, efforts=_EFFORTS)

    @property
    def limits(self) -> Limits:
        return Limits(pdfs_mb=50)

    @property
    def _takes_cache_marks(self) -> bool:
        return (_gpt_version(self.model_name) or (0, 0)) >= (5, 6)

    async def reviewed(self, request: ModelRequest, reply: Reply, http: HttpClient) -> Reply:
        cuts_no_prompt = self.service is AZURE or self.url == OPENAI.url
        return reply if cuts_no_prompt else await super().reviewed(request, reply, http)

    def _request_fields(self, request: ModelRequest) -> dict[str, Any]:
        if not (self.prompt_cache and self._takes_cache_marks):
            return super()._request_fields(request)
        # These models charge for writing to the cache, so only a context that will come again is written.
        fields: dict[str, Any] = {"prompt_cache_options": {"mode": "explicit"}}
        if not (request.shared and request.context):
            return fields | {"messages": chat_messages(request)}
        return fields | {
            "prompt_cache_key": digest(request.shared),
            "messages": chat_messages(request, _mark_cache),
        }


class OpenAI(_OpenAIModel):
    """A model at OpenAI, with an OpenAI key."""

    api_key_env: RunningOnly[str | None] = OPENAI.key_variables[0]

    provider_service: ClassVar[Service] = OPENAI

    @cached_property
    def headers(self) -> dict[str, str]:
        account = {header: os.environ.get(name, "").strip() for header, name in _ACCOUNT_HEADERS.items()}
        return super().headers | {header: value for header, value in account.items() if value}

    def batch_api(self) -> BatchApi:
        return OpenAIBatches(self)


class Azure(_OpenAIModel):
    """A deployment on Azure OpenAI, by the deployment's name."""

    api_key_env: RunningOnly[str | None] = AZURE.key_variables[0]

    provider_service: ClassVar[Service] = AZURE

    def preflight(self) -> None:
        if not self.url:
            raise ConfigError(
                f"{self.name} needs {AZURE.url_variable}, or a base_url, such as https://RESOURCE.openai.azure.com."
            )
        super().preflight()

    async def connect(self, session: Session, sends: set[Modality]) -> list[str]:
        warnings = await super().connect(session, sends)
        if (deployment := self.url.partition("/deployments/")[2]) and unquote(deployment) != self.name:
            warnings.append(f"{self.name} is answered by the deployment in its base_url, {deployment}.")
        return warnings

    @property
    def _takes_cache_marks(self) -> bool:
        return super()._takes_cache_marks and "/deployments/" not in self.url  # dated versions lack them

    def _names(self) -> list[str]:
        return listed_names(OPENAI.price_list_id or "")

    def _name_advice(self) -> str:
        return "On Azure, name is that of your deployment, as the portal lists it."
