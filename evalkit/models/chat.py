"""The path that every chat API shares. A provider adds only its wire format."""

import dataclasses
from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Any, ClassVar

from msgspec.structs import replace
from pydantic import Field, field_validator

from evalkit.calls import Call, Caller, CallError, Estimate, HttpClient, Response, Session
from evalkit.errors import ConfigError
from evalkit.models.base import RAISE_THE_CAP, Modality, Model
from evalkit.models.cache_keys import reply_key
from evalkit.models.catalogue import Catalogue, ModelInfo, look_up
from evalkit.models.parameters import Parameters
from evalkit.models.price_list import listed_model, provider_at
from evalkit.models.pricing import PriceList
from evalkit.models.reasoning import USUAL_CAP, default_cap, effort_in, takes_effort, will_reason
from evalkit.models.remote import BaseUrl, Remote
from evalkit.models.request import PAGE_TOKENS, ModelRequest, Source
from evalkit.models.request_body import JsonBody
from evalkit.records import Failure, Reply, Usage
from evalkit.secrets import redact, refuse_written_secrets
from evalkit.settings import flatten
from evalkit.store.files import digest
from evalkit.store.state import Generation

_LOWEST_CAP = 64
_PLANNED_FIELDS = {
    "model",
    "messages",
    "contents",
    "max_tokens",
    "max_completion_tokens",
    "n",
    "generationConfig.maxOutputTokens",
    "generationConfig.candidateCount",
    "inferenceConfig.maxTokens",
}
_NEVER_BILLED = (401, 402, 404, 429)


class ChatModel(Remote, Model):
    r"""A language model behind an HTTP API. It caches, prices, budgets and retries every request.

    A provider gives `encode` and `decode`, and neither may send anything. It may also give `catalogue`, `fee`,
    `check_reply`, `billed_usage`, and the property `headers`, whose default sends the key as a bearer token.

        class Acme(ChatModel):
            @property
            def headers(self):
                return {"Content-Type": "application/json", "X-Api-Key": self.read_api_key()}

            def encode(self, request):
                prompt = "\n\n".join([*(source.labelled_text for source in request.context), request.text])
                return "/generate", {"prompt": prompt, "turns": request.history, "limit": self.parameters.max_tokens}

            def decode(self, response):
                body = response.checked().json()
                return Reply(body["output"], usage=Usage(body["read"], body["wrote"]), truncated=body["cut_off"])
    """

    base_url: BaseUrl | None = Field()
    """The address of the API, including its version, as in `http://127.0.0.1:8000/v1`."""
    temperature: float | None = Field(0.0, ge=0)
    """The sampling temperature; null sends none."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Sample only from the likeliest tokens that make up this share of the probability."""
    seed: int | None = None
    """The sampling seed that is sent to the provider."""
    max_tokens: int | None = Field(None, ge=1)
    """The most tokens in a reply, reasoning included; by default 4,096, or more for a model that reasons."""
    reasoning_effort: str | None = None
    """How much the model should reason, such as `none`, `low` or `high`."""
    extra_body: dict[str, Any] = {}
    """Further fields for the JSON body of every request."""
    modalities: list[Modality] | None = None
    """The kinds of input that the model takes, for a server that does not list them."""
    context_tokens: int | None = Field(None, ge=1)
    """The size of the model's context window; a longer prompt is counted as a failure."""

    page_tokens: ClassVar[int] = PAGE_TOKENS  # what a page's picture likely counts for

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A new `encode` may know nothing of `request.system`, which would then be dropped unseen.
        if "encode" in vars(cls) and "sends_system_prompt" not in vars(cls):
            cls.sends_system_prompt = False

    @field_validator("extra_body")
    @classmethod
    def _only_adds(cls, body: dict[str, Any]) -> dict[str, Any]:
        for key in {*body, *dict(flatten(body))} & _PLANNED_FIELDS:
            raise ValueError(
                f"'{key}' would make the plan and budget wrong; use name, max_tokens or run.repeats"
            )
        refuse_written_secrets(body, "", "name its variable with api_key_env")
        return body

    def encode(self, request: ModelRequest) -> tuple[str, dict[str, Any]]:
        """The path below `base_url` to post the request to, and the JSON body.

        Send all of the request: its `history`, its `context` (the passages or documents) and its `text`. Take the
        settings from `parameters`, and add `extra_body`. If the model takes files or images, the context can hold
        an `Attachment`: put `request_body.placeholder(position)` where its base64 belongs. A system prompt opens
        the `text`, unless the class sets `sends_system_prompt = True` and sends `request.system` itself.
        """
        raise NotImplementedError

    def decode(self, response: Response) -> Reply:
        """The reply in a response, with its `usage`, and `truncated` if the token cap cut it off.

        Without a `cost_usd`, the input, output and cached tokens are priced. Raise `CallError` for an error, also
        one inside a 200. `response.checked()` does so by the status alone, and `providers.errors.provider_error`
        by the error's words too. An empty reply, and a body that lacks what is looked up in it, need no
        handling: `read_reply` makes them failures.
        """
        raise NotImplementedError

    async def catalogue(self, session: Session) -> Catalogue:
        """The provider's models, by name. Empty if it lists none."""
        return {}

    def known_info(self) -> ModelInfo:
        """What is known of the model without asking its server."""
        return ModelInfo(self.name)

    async def _find_info(self, session: Session) -> ModelInfo:
        info = look_up(self.name, await self.catalogue(session), self.url)
        if info.prices.tiers or (self.price and self.price.covers_a_reply):
            return info
        listed = listed_model(provider_at(self.url), self.name, self.extra_body)
        return dataclasses.replace(info, prices=listed.prices.overridden_by(self.price))

    def fee(self, request: ModelRequest) -> float:
        """Dollars that the request costs besides its tokens."""
        return 0.0

    def check_reply(self, request: ModelRequest, reply: Reply) -> None:
        """Raise `CallError` if the reply shows that the provider did not do what was asked."""

    async def reviewed(self, request: ModelRequest, reply: Reply, http: HttpClient) -> Reply:
        """Like `check_reply`, for a check that makes free calls or adds a caveat. Returns the reply to keep."""
        return reply

    def billed_usage(self, response: Response) -> Usage | None:
        """The usage in a response that `decode` could not read, if it can be found."""
        return None

    @property
    def enforced_window(self) -> int | None:
        """The window of a server that may cut a longer prompt silently, so that none is sent."""
        return self.context_tokens

    @cached_property
    def parameters(self) -> Parameters:
        """What every request carries. `connect` settles it again, with the catalogue's entry."""
        return self._choose_parameters(self.known_info())

    def _choose_parameters(self, info: ModelInfo) -> Parameters:
        given = {"temperature": self.temperature, "top_p": self.top_p, "seed": self.seed}
        given = {name: value for name, value in given.items() if value is not None}
        sampling = {name: value for name, value in given.items() if name in (info.parameters or given)}
        dropped = [name for name in given if name not in sampling]
        effort = self.reasoning_effort
        if effort and not takes_effort(info, effort):
            effort, dropped = None, [*dropped, "reasoning_effort"]
        window = self.context_tokens or info.context
        asked = effort_in(self.extra_body) or effort
        cap = self.max_tokens or default_cap(info, asked, window)
        prices = info.prices.with_fallback(self.price)
        return Parameters(info, prices, sampling, cap, effort, dropped, will_reason(info, asked))

    def generation(self) -> Generation:
        sent = self.parameters
        extra = {key.rpartition(".")[2]: value for key, value in flatten(self.extra_body)}
        temperature = (sent.sampling | extra).get("temperature")
        return Generation(sent.max_tokens, temperature, effort_in(self.extra_body) or sent.reasoning_effort)

    def preflight(self) -> None:
        if not self.url:
            raise ConfigError(
                f"{self.name} has no base_url. Add, say, model.base_url=http://127.0.0.1:8000/v1"
            )
        self.check_request()

    async def connect(self, session: Session, sends: set[Modality]) -> list[str]:
        info = await self._find_info(session)
        self.parameters = self._choose_parameters(info)
        if info.window_holds_cap and info.context and (self.max_tokens or 0) >= info.context:
            raise ConfigError(
                f"{self.name}'s window of {info.context:,} tokens must hold the prompt and max_tokens together. "
                "Lower max_tokens, or leave it unset."
            )
        warnings = info.expiry_warnings()
        for modality in sorted(modality for modality in sends if not self.takes(modality)):
            if self.modalities or info.modalities:
                raise ConfigError(self.unsupported_input_advice(modality))
            warnings.append(
                f"The server does not say whether {self.name} takes {modality} input. "
                f"If it does, state it, as in model.modalities=[text,{modality}]."
            )
        if not self.parameters.prices.at(0):
            warnings += self._without_a_price(session)
        return warnings + self.unsent_settings()

    def unsent_settings(self) -> list[str]:
        return [f"{self.name} does not take {name}, so it is not sent." for name in self.parameters.dropped]

    def output_cap(self, request: ModelRequest) -> int:
        """The cap to send. A default one is lowered where it would not fit in the window beside this prompt."""
        info, cap = self.parameters.info, self.parameters.max_tokens
        if self.max_tokens or not (info.window_holds_cap and info.context):
            return cap
        room = info.context - request.count_tokens()[0]
        return min(cap, max(room // 2, _LOWEST_CAP))  # half, since the prompt's size is only an estimate

    def _without_a_price(self, session: Session) -> list[str]:
        """Refuse a budget, and return the warning for a price that is only half given."""
        remedy = "Give it in dollars per million tokens: model.price.input=... model.price.output=..."
        missing = self.price and ("price.output" if self.price.output is None else "price.input")
        lack = f"its {missing} is not set" if missing else "none is known"
        if session.budget:
            raise ConfigError(f"run.budget_usd needs a price for {self.name}, and {lack}. {remedy}")
        return [f"{self.name} has no price, since {lack}. {remedy}"] if missing else []

    def takes(self, modality: Modality) -> bool:
        return modality in (self.modalities or self.parameters.info.modalities or ["text"])

    def unsupported_input_advice(self, modality: Modality) -> str:
        """The error message for a model that would be sent files or images, and takes none."""
        kind, other_way = "images", ""
        if modality == "file":
            kind, other_way = (
                "PDF files",
                "send page images or text (scenario.arms.native.context=pages or text), ",
            )
        return (
            f"{self.name} takes no {kind}. Choose another model, {other_way}or, if it does take them, "
            f"say so, as in model.modalities=[text,{modality}]."
        )

    @cached_property
    def _cache_by_cap(self) -> dict[int, str]:
        return {}

    def _cache_with_cap(self, cap: int, session: Session) -> str:
        if cap not in self._cache_by_cap:
            cache, wording = self.cache_with(max_tokens=cap), self._own_wording()
            self._cache_by_cap[cap] = session.store.cache_for_code(cache, wording) if wording else cache
        return self._cache_by_cap[cap]

    def _own_wording(self) -> str | None:
        """For a user's class: a digest of how it encodes a request, which an edit to a prompt in it changes."""
        if type(self).__module__.startswith("evalkit."):
            return None
        sample = ModelRequest("Why?", [Source("S1", "Because.")])
        first, again = (str(self.encode(sample)) for _ in range(2))
        # Less the cap, which can differ within one cache.
        return digest(first.replace(str(self.parameters.max_tokens), "")) if first == again else None

    def _cache_and_key(self, request: ModelRequest, caller: Caller) -> tuple[str, str]:
        """Where the reply to this request is stored, or is going to be."""
        cached_reply, cap = caller.session.cached_reply, self.parameters.max_tokens
        cache = self._cache_with_cap(self.max_tokens or USUAL_CAP, caller.session)
        key = reply_key(cache, request, caller.repeat)
        if self.max_tokens is None and cap != USUAL_CAP:
            # A reply that ended within the usual cap would be the same under the raised one.
            stored, raised = cached_reply(cache, key), self._cache_with_cap(cap, caller.session)
            raised_key = reply_key(raised, request, caller.repeat)
            if stored is None or stored.truncated or cached_reply(raised, raised_key):
                cache, key = raised, raised_key
        # Format 1's release stored some replies that now count as failures, such as empty descriptions. The one
        # that is bought in its place goes under a key derived from the first.
        while caller.accepts and (stored := cached_reply(cache, key)) and not caller.accepts(stored.text):
            key = digest(key)
        return cache, key

    def _prices(self, in_batch: bool) -> PriceList:
        return self.parameters.prices.in_batch if in_batch else self.parameters.prices

    def estimate(self, request: ModelRequest, caller: Caller) -> Estimate:
        cache, key = self._cache_and_key(request, caller)
        if covered := caller.estimate_if_covered(cache, None if request.unseen_chars else key):
            return covered
        session = caller.session
        # A batch's requests run in any order, so none can count on another to have filled the cache.
        is_cached = (
            bool(request.shared) and not session.batch and session.repeats_context(cache, request.shared)
        )
        prices = self._prices(session.batch)
        return self.parameters.estimate(request, self.page_tokens, prices, self.fee(request), is_cached)

    def _past_the_window(self, tokens: int) -> str | None:
        info = self.parameters.info
        window = self.enforced_window or info.context
        cap = (self.max_tokens or 0) if info.window_holds_cap else 0
        # A stated window is enforced on the estimate, since such a server may cut the prompt silently.
        if not window or tokens <= (window - cap) * (1 if self.enforced_window else 1.5):
            return None
        reason = f"The prompt has about {tokens:,} tokens, and {self.name} takes {window:,}"
        return f"{reason}, less its max_tokens of {cap:,}." if cap else f"{reason}."

    async def complete(self, request: ModelRequest, caller: Caller) -> Reply | Failure:
        tokens, most_tokens = request.count_tokens(self.page_tokens)
        if reason := self.exceeded_limit(request) or self._past_the_window(tokens):
            return Failure(reason, permanent=True)
        cache, key = self._cache_and_key(request, caller)
        bound = self.parameters.bound(most_tokens, self._prices(caller.session.batch), self.fee(request))
        call = Call(self.url, request, cache, key, bound, request.shared)
        if not caller.session.batch:
            outcome = await caller.send(call, partial(self._attempt, key=key, accepts=caller.accepts))
        elif api := self.batch_api():
            outcome = await caller.send_in_batch(call, api, partial(self._check, request, caller.accepts))
        else:
            raise self.no_batches()
        if isinstance(outcome, Reply) and outcome.request_key is None:  # an earlier release stored it
            return replace(outcome, request_key=key[:12])
        return outcome

    def _headers_for(self, address: str, body: JsonBody) -> dict[str, str]:
        return {**self.request_headers, "Content-Length": str(body.size)}

    async def _attempt(
        self, request: ModelRequest, http: HttpClient, key: str, accepts: Callable[[str], bool] | None
    ) -> Reply:
        path, payload = self.encode(request)
        address, body, sent = self.address(path), JsonBody(payload, request), self.parameters
        response = await http.request(
            "POST", address, headers=self._headers_for(address, body), content=body.content()
        )
        fee = self.fee(request)
        try:
            reply = self._priced(self.read_reply(response), fee, in_batch=False)
            self._check(request, accepts, reply)
            reply = await self.reviewed(request, reply, http)
        except CallError as error:
            self._account_for(error, response, fee, in_batch=False)
            self._learn_from(error, sent.dropped)
            raise
        return replace(reply, request_key=key[:12])

    def read_batched(self, response: Response) -> Reply:
        """Like `read_reply`, for a batch's result, and with its cost."""
        try:
            return self._priced(self.read_reply(response), 0.0, in_batch=True)
        except CallError as error:
            self._account_for(error, response, 0.0, in_batch=True)
            self._learn_from(error, ())
            raise

    def _check(self, request: ModelRequest, accepts: Callable[[str], bool] | None, reply: Reply) -> None:
        self.check_reply(request, reply)
        if accepts and not accepts(reply.text):
            raise self._unacceptable(reply)

    def _priced(self, reply: Reply, fee: float, in_batch: bool) -> Reply:
        prices = self._prices(in_batch)
        usage = prices.with_cost(reply.usage, fee)
        return replace(reply, usage=usage, priced_by=prices.source_of(reply.usage, usage))

    def _account_for(self, error: CallError, response: Response, fee: float, in_batch: bool) -> None:
        if response.status < 300 and error.status not in _NEVER_BILLED:
            error.maybe_billed = True
            if error.status:  # reported inside the 200, so it may have come before the model ran
                error.lost = True
        error.usage = error.usage and self._prices(in_batch).with_cost(error.usage, fee)

    def _learn_from(self, error: CallError, unsent: Collection[str]) -> None:
        """Add advice to an error, or change what follows it. `unsent` are the settings that its request lacked."""

    def read_reply(self, response: Response) -> Reply:
        """Decode a response. One that cannot be read, or is empty though no cap cut it off, raises `CallError`."""
        try:
            reply = self.decode(response)
            is_empty = not reply.text.strip()
        except (TypeError, AttributeError, LookupError, ValueError):
            reason = f"Not a chat completion: {response.excerpt()!r}"
            raise CallError(
                reason, maybe_billed=True, unusable=True, usage=self.billed_usage(response)
            ) from None
        if is_empty and not reply.truncated:
            raise CallError("The reply is empty.", unusable=True, usage=reply.usage)
        return reply

    def _unacceptable(self, reply: Reply) -> CallError:
        if reply.truncated:  # asking again under the same cap would only pay for the same end
            cap = self.parameters.max_tokens
            reason = f"{self.name} used all of its {cap:,} tokens before it gave what was asked."
            return CallError(
                f"{reason} {RAISE_THE_CAP}",
                usage=reply.usage,
                maybe_billed=True,
                attempts=1,
                is_outage_like=False,
            )
        reason = f"The reply is not in the form asked for: {redact(reply.text)[-200:]!r}"
        return CallError(reason, usage=reply.usage, maybe_billed=True, attempts=2, is_outage_like=False)
