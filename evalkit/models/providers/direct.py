"""What the adapters for providers' own APIs share: list prices, limits, and settings that a model refuses."""

import difflib
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from msgspec import structs

from evalkit.calls import CallError, Response, Session
from evalkit.errors import ConfigError, DamagedFile
from evalkit.models.catalogue import Catalogue, ModelInfo
from evalkit.models.chat import ChatModel
from evalkit.models.limits import Limits
from evalkit.models.price_list import listed_model, listed_names
from evalkit.models.pricing import PriceList
from evalkit.models.providers.errors import ErrorTable, provider_error, rejection
from evalkit.models.remote import BaseUrl
from evalkit.models.request import ModelRequest
from evalkit.models.services import Service
from evalkit.records import Reply, Usage
from evalkit.store.files import read_json, write_json

ALL_INPUTS = ["text", "image", "file"]
_REFUSES = r"not support|n't support|unsupported|deprecated|unrecognized|may only|cannot both"
# Only an effort as such can be left out. A level that the model lacks is the user's to change.
_SETTINGS = {
    "temperature": r"\btemperature\b",
    "top_p": r"\btop_?p\b",
    "seed": r"\bseed\b",
    "reasoning_effort": r"(?:parameter|supplied): '?reasoning_effort",
}
_UNKNOWN_MODEL = re.compile(r"^HTTP 404|model identifier is invalid|model\b.*does not exist")


class Abilities(NamedTuple):
    """What a model takes, by its maker's rules for models of its name."""

    settings: Collection[str]  # of temperature, top_p, seed and reasoning_effort
    modalities: list[str] | None = ALL_INPUTS
    reasons: bool = False  # without being asked to
    efforts: list[str] | None = None


class StopReasons(NamedTuple):
    """A provider's words for how a reply ended."""

    whole: Collection[str]
    truncated: Collection[str]
    refused: Collection[str]

    def is_truncated(self, reason: str | None, usage: Usage) -> bool:
        """Raises `CallError` for a refusal, and for a reason that is not known."""
        if reason in self.refused:
            raise CallError(f"Blocked by the provider's filter. {reason}", "fail", usage=usage)
        if reason not in self.whole and reason not in self.truncated:
            words = f"The reply ended for the reason '{reason}', and may not be whole."
            raise CallError(words, usage=usage, unusable=True)
        return reason in self.truncated


@dataclass
class _Learned:
    """What the model's responses have shown."""

    refused: set[str] = field(default_factory=set)  # settings
    path: Path | None = None  # where the data store keeps those
    served: str | None = None  # the model that last answered
    prices: dict[str, PriceList] = field(default_factory=dict)  # by the model that answered


class DirectModel(ChatModel):
    """A model at its provider's own API. All that is known of it beforehand comes from its name."""

    base_url: BaseUrl | None = None
    """The address of the API, including its version; by default, the provider's own or that in its usual variable."""
    base_model: str | None = None
    """The model behind a name of your own, such as a deployment's, so that its price and limits are known."""
    prompt_cache: bool = True
    """Mark a document that several questions share for the provider's prompt cache."""

    provider_service: ClassVar[Service]
    errors: ClassVar[ErrorTable] = ()

    def abilities(self, name: str) -> Abilities:
        """What the model of this name takes, with the effort that it is set to."""
        raise NotImplementedError

    @property
    def limits(self) -> Limits:
        raise NotImplementedError

    @property
    def service(self) -> Service:
        return self.provider_service

    @property
    def model_name(self) -> str:
        """The name that its maker and the price list know it by."""
        return (self.base_model or self.name).lower()

    @cached_property
    def _learned(self) -> _Learned:
        return _Learned()

    def _listed(self, name: str) -> ModelInfo:
        listed = listed_model(self.service.price_list_id, name, self.extra_body)
        return replace(listed, prices=listed.prices.overridden_by(self.price))

    def known_info(self) -> ModelInfo:
        able = self.abilities(self.model_name)
        return replace(
            self._listed(self.model_name),
            name=self.name,
            modalities=able.modalities,
            parameters=["model", *(set(able.settings) - self._learned.refused)],
            reasons=able.reasons,
            efforts=able.efforts,
        )

    async def _find_info(self, session: Session) -> ModelInfo:
        self._learned.path = session.store.path("replies", self.cache, "refused.json")
        with suppress(FileNotFoundError, DamagedFile):
            self._learned.refused.update(read_json(self._learned.path))
        return self.known_info()

    def _names(self) -> list[str]:
        """The provider's models in the price list."""
        return listed_names(self.service.price_list_id or "")

    async def catalogue(self, session: Session) -> Catalogue:
        return {
            name: replace(self._listed(name), modalities=self.abilities(name).modalities)
            for name in self._names()
        }

    def _name_advice(self) -> str:
        """What to try if the provider or the price list does not know the model."""
        near = difflib.get_close_matches(self.model_name, set(self._names()) - {self.model_name}, n=1)
        return f"Did you mean '{near[0]}'?" if near else "`evalkit models`, with this model=, lists names."

    def _without_a_price(self, session: Session) -> list[str]:
        advice = f"{self._name_advice()} If it stands for a listed model, name that with base_model."
        try:
            return super()._without_a_price(session) or [f"The price list has no {self.model_name}. {advice}"]
        except ConfigError as error:
            raise ConfigError(f"{error} {advice}") from None

    def exceeded_limit(self, request: ModelRequest) -> str | None:
        limit = self.limits.exceeded_by(request)
        return limit and f"{self.name} at {self.service.name} {limit}."

    def _prices(self, in_batch: bool) -> PriceList:
        """Those of the model that answers, where the list has it: a deployment's name can say anything."""
        learned = self._learned
        if learned.served and learned.served not in learned.prices:
            learned.prices[learned.served] = self._listed(learned.served).prices
        prices = learned.prices.get(learned.served or "")
        if prices is None or not prices.tiers:
            return super()._prices(in_batch)
        return prices.in_batch if in_batch else prices

    def _priced(self, reply: Reply, fee: float, in_batch: bool) -> Reply:
        self._learned.served = reply.model
        reply = structs.replace(reply, model=reply.model or self.name, provider=self.service.name)
        return super()._priced(reply, fee, in_batch)

    def _learn_from(self, error: CallError, unsent: Collection[str]) -> None:
        if error.action == "stop" and _UNKNOWN_MODEL.search(error.reason):
            error.reason = f"{error.reason.rstrip('.')}. {self._name_advice()}"
        elif error.status in (400, 422) and (setting := self._refused_setting(error.reason, unsent)):
            error.action, error.is_outage_like = "retry", False
            self._leave_out(setting)

    def _refused_setting(self, words: str, unsent: Collection[str]) -> str | None:
        if not re.search(_REFUSES, words, re.IGNORECASE):
            return None
        named = (name for name, pattern in _SETTINGS.items() if re.search(pattern, words, re.IGNORECASE))
        ours = (name for name in named if getattr(self, name) is not None and name not in unsent)
        # What is in extra_body would be sent all the same.
        return next(
            (name for name in ours if not re.search(_SETTINGS[name], str(self.extra_body), re.IGNORECASE)),
            None,
        )

    def _leave_out(self, setting: str) -> None:
        learned = self._learned
        if setting in learned.refused:
            return
        learned.refused.add(setting)
        self.parameters = self._choose_parameters(self.known_info())
        if learned.path:  # so that a run which reuses the replies also says what they were sent
            with suppress(OSError):
                write_json(learned.path, sorted(learned.refused))

    def _body_of(self, response: Response) -> dict[str, Any]:
        """A response's JSON. Raises `CallError` if it reports an error."""
        if response.status >= 300:
            raise rejection(response, self.errors)
        body = response.json()
        if body.get("error"):
            raise provider_error(body["error"], response, table=self.errors)
        return body

    def _with_extra_body(self, body: dict[str, Any]) -> dict[str, Any]:
        """Add `extra_body`. A section that both have keeps the keys of both."""
        return body | {
            key: body[key] | extra if isinstance(body.get(key), dict) and isinstance(extra, dict) else extra
            for key, extra in self.extra_body.items()
        }


def usage_of(
    fresh: int | None, read: int | None, written: int | None, output: int | None, reasoning: int | None = None
) -> Usage:
    """The usage of a provider whose count of input leaves out what it `read` from its cache and has `written`."""
    whole = None if fresh is None else fresh + (read or 0) + (written or 0)
    if not whole and not output:  # some gateways fill in zeros for what they do not know
        return Usage()
    return Usage(whole, output, read, reasoning_tokens=reasoning, cache_write_tokens=written or None)
