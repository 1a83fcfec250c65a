"""The client for any OpenAI-compatible server."""

import asyncio
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from msgspec.structs import replace
from pydantic import Field, field_validator

from evalkit.calls import Call, Caller, CallError, Calls, Estimate, Wire
from evalkit.errors import ConfigError, suggest
from evalkit.models.base import RAISE_THE_CAP, Attachment, Modality, Model, Prompt
from evalkit.models.catalogue import Listing, Price, fetch_catalogue
from evalkit.models.completions import read_completion
from evalkit.models.messages import Body, chat_messages, count_tokens, identity
from evalkit.models.reasoning import USUAL_CAP, default_cap, effort_in, takes_effort
from evalkit.models.remote import BaseUrl, Remote
from evalkit.records import Failure, Reply, Usage
from evalkit.secrets import refuse_written_secrets
from evalkit.store.files import digest
from evalkit.store.run_folder import Generation

_SHORT_REPLY_TOKENS = 50


@dataclass
class _Connection:
    listing: Listing
    generation: Generation
    parameters: dict[str, Any] = field(default_factory=dict)
    first_calls: dict[str, asyncio.Event] = field(default_factory=dict)
    estimated: set[str] = field(default_factory=set)


class OpenAICompatible(Remote, Model):
    base_url: BaseUrl | None = Field()
    temperature: float | None = Field(0.0, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = None
    max_tokens: int | None = Field(None, ge=1)  # default: 4,096, or more for a model that reasons
    reasoning_effort: str | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    extra_body: dict[str, Any] = {}
    modalities: list[Modality] | None = None  # for a server that does not list them
    context_tokens: int | None = Field(None, ge=1)

    catalogue_is_optional: ClassVar[bool] = True

    @field_validator("extra_body")
    @classmethod
    def _only_adds(cls, body: dict[str, Any]) -> dict[str, Any]:
        for key in body.keys() & {"model", "messages", "max_tokens", "max_completion_tokens", "n"}:
            raise ValueError(
                f"'{key}' would make the plan and budget wrong; use name, max_tokens or run.repeats"
            )
        refuse_written_secrets(body, "", "name its variable with api_key_env")
        return body

    @cached_property
    def _connection(self) -> _Connection:
        return _Connection(Listing(self.name), Generation(self.max_tokens or USUAL_CAP))

    def generation(self) -> Generation:
        return self._connection.generation

    @property
    def _cap(self) -> int:
        return self._connection.generation.max_tokens

    @cached_property
    def shelf(self) -> str:
        return self._shelf_with(max_tokens=self.max_tokens or USUAL_CAP)

    @cached_property
    def _raised_shelf(self) -> str:
        return self._shelf_with(max_tokens=self._cap)

    def preflight(self) -> None:
        if not self.url:
            raise ConfigError(
                f"{self.name} has no base_url. Add, say, model.base_url=http://127.0.0.1:8000/v1"
            )
        _ = self.headers

    async def catalogue(self, calls: Calls) -> dict[str, Listing]:
        # Most catalogues are public, so a run can be planned before there is a key.
        headers = self.headers if os.environ.get(self.api_key_env or "") else {}
        return await fetch_catalogue(calls, self.url, headers, self.catalogue_is_optional)

    async def connect(self, calls: Calls, sends: set[Modality]) -> list[str]:
        catalogue = await self.catalogue(calls)
        listing = catalogue.get(self.name) or catalogue.get(self.name.partition(":")[0])
        if listing is None and any(entry.modalities for entry in catalogue.values()):
            raise ConfigError(
                f"{self.url} lists no model '{self.name}'. {suggest(self.name, catalogue)} "
                "Search with: evalkit models --grep TEXT"
            )
        listing = self._connection.listing = listing or Listing(self.name)
        warnings = []
        for modality in sorted(sends):
            if self.takes(modality):
                continue
            if self.modalities or listing.modalities:
                raise ConfigError(self._refusal(modality))
            warnings.append(
                f"The server does not say whether {self.name} takes {modality} input. "
                f"If it does, state it, as in model.modalities=[text,{modality}]."
            )
        if calls.budget and not self._price(0):
            raise ConfigError(
                f"run.budget_usd needs a price for {self.name}, and none is known. Give it in dollars per "
                "million tokens: model.price.input=... model.price.output=..."
            )
        return warnings + [
            f"{self.name} does not take {name}, so it is not sent."
            for name in self._choose_parameters(listing)
        ]

    def _choose_parameters(self, listing: Listing) -> list[str]:
        """Settle what every request carries. Returns the settings that the model does not take."""
        sampling = {"temperature": self.temperature, "top_p": self.top_p, "seed": self.seed}
        sampling = {name: value for name, value in sampling.items() if value is not None}
        listed = listing.parameters or [*sampling, self.max_tokens_field]
        taken = {name: value for name, value in sampling.items() if name in listed}
        dropped = [name for name in sampling if name not in taken]
        effort = self.reasoning_effort
        if effort and not takes_effort(listing, effort):
            effort, dropped = None, [*dropped, "reasoning_effort"]
        sent_effort = effort_in(self.extra_body) or effort
        cap = self.max_tokens or default_cap(listing, sent_effort, self.context_tokens or listing.context)
        cap_field = next(
            (n for n in ("max_completion_tokens", "max_tokens") if n in listed), self.max_tokens_field
        )
        connection = self._connection
        connection.parameters = {"model": self.name, **taken, cap_field: cap}
        connection.parameters |= self._effort_parameters(effort) if effort else {}
        connection.generation = Generation(cap, (taken | self.extra_body).get("temperature"), sent_effort)
        return dropped

    def _effort_parameters(self, effort: str) -> dict[str, Any]:
        return {"reasoning_effort": effort}

    def takes(self, modality: Modality) -> bool:
        return modality in (self.modalities or self._connection.listing.modalities or ["text"])

    def _refusal(self, modality: Modality) -> str:
        other = "send page images or text (scenario.arms.native.context=pages or text), " * (
            modality == "file"
        )
        return (
            f"{self.name} takes no {'PDF files' if modality == 'file' else 'images'}. Choose another "
            f"model, {other}or, if it does take them, say so, as in model.modalities=[text,{modality}]."
        )

    def _price(self, input_tokens: int) -> Price | None:
        return self._connection.listing.price(input_tokens) or self.price

    def _fee(self, prompt: Prompt) -> float:
        return 0.0

    def _payload(self, prompt: Prompt) -> dict[str, Any]:
        return {**self._connection.parameters, "messages": chat_messages(prompt, False), **self.extra_body}

    def _bound(self, prompt: Prompt, most_tokens: int) -> float:
        most_tokens = min(
            most_tokens, self._connection.listing.context or most_tokens
        )  # more is refused, not billed
        price = self._price(most_tokens)
        return price.cost(most_tokens, self._cap, written=most_tokens) + self._fee(prompt) if price else 0.0

    def _place(self, prompt: Prompt, caller: Caller) -> tuple[str, str]:
        """The shelf and key of the reply to this prompt."""
        shelf, request = self.shelf, identity(prompt)
        key = digest(shelf, request, caller.repeat)
        if self.max_tokens is None and self._cap != USUAL_CAP:
            # A reply that ended within the usual cap would be the same under the raised one.
            stored = caller.reusable(shelf, key)
            if stored is None or stored.truncated:
                shelf = self._raised_shelf
                key = digest(shelf, request, caller.repeat)
        while prompt.accepts and (stored := caller.reusable(shelf, key)) and not prompt.accepts(stored.text):
            key = digest(key)  # an earlier release kept a reply that is a failure
        return shelf, key

    def estimate(self, prompt: Prompt, caller: Caller) -> Estimate:
        shelf, key = self._place(prompt, caller)
        if settled := caller.already_counted(shelf, None if prompt.unseen_chars else key):
            return settled
        tokens, most_tokens = count_tokens(prompt)
        estimate = Estimate(calls=1, input_tokens=tokens, output_tokens=self._cap)
        price = self._price(tokens)
        if price is None:
            estimate.unpriced = 1
            return estimate
        cached = tokens if prompt.shared and prompt.shared in self._connection.estimated else 0
        self._connection.estimated.add(prompt.shared)
        fee, brief = self._fee(prompt), min(_SHORT_REPLY_TOKENS, self._cap)
        estimate.bound_usd = self._bound(prompt, most_tokens)
        estimate.low_usd = price.cost(0.7 * tokens, brief, cached=0.7 * cached) + fee
        estimate.high_usd = price.cost(1.5 * tokens, self._cap) + fee
        return estimate

    async def complete(self, prompt: Prompt, caller: Caller) -> Reply | Failure:
        shelf, key = self._place(prompt, caller)
        tokens, most_tokens = count_tokens(prompt)
        window = self.context_tokens or self._connection.listing.context
        # A stated window is enforced on the estimate, since such a server may cut the prompt silently.
        if window and tokens > window * (1 if self.context_tokens else 1.5):
            reason = f"The prompt has about {tokens:,} tokens, and {self.name} takes {window:,}."
            return Failure(reason, permanent=True)

        async def attempt(wire: Wire) -> Reply:
            body = Body(self._payload(prompt), prompt)
            headers = {**self.headers, "Content-Length": str(body.size)}
            url = f"{self.url}/chat/completions"
            response = await wire.request("POST", url, headers=headers, content=body.content())
            try:
                reply = read_completion(response, self._cap)
                self._verify(prompt, reply, tokens)
                if prompt.accepts and not prompt.accepts(reply.text):
                    raise self._unacceptable(reply)
            except CallError as error:
                error.maybe_billed |= response.status < 300
                error.usage = error.usage and self._priced(error.usage, prompt)
                raise
            return replace(reply, usage=self._priced(reply.usage, prompt), request_key=key[:12])

        call = Call(self.url, attempt, shelf, key, self._bound(prompt, most_tokens), prompt.shared)
        if prompt.shared and not caller.reusable(shelf, key):
            outcome = await self._send_after_first(call, caller)
        else:
            outcome = await caller.send(call)
        if isinstance(outcome, Reply) and outcome.request_key is None:  # an earlier release stored it
            return replace(outcome, request_key=key[:12])
        return outcome

    def _unacceptable(self, reply: Reply) -> CallError:
        if reply.truncated:  # asking again under the same cap would only pay for the same end
            reason = f"{self.name} used all of its {self._cap:,} tokens before it gave what was asked."
            return CallError(f"{reason} {RAISE_THE_CAP}", usage=reply.usage, attempts=1)
        reason = f"The reply is not in the form asked for: {reply.text[-200:]!r}"
        return CallError(reason, usage=reply.usage, attempts=2)

    async def _send_after_first(self, call: Call, caller: Caller) -> Reply | Failure:
        """One call per document goes first, so that the rest read it from the provider's cache."""
        first_calls = self._connection.first_calls
        if call.subject in first_calls:
            await first_calls[call.subject].wait()
        ended = first_calls.setdefault(call.subject, asyncio.Event())
        try:
            return await caller.send(call)
        finally:
            ended.set()

    def _verify(self, prompt: Prompt, reply: Reply, expected_tokens: int) -> None:
        """Ollama cuts a long prompt to its window and still answers 200."""
        read = reply.usage.input_tokens or 0
        at_a_window = read >= 2000 and -read % 2048 <= 8
        if (
            at_a_window
            and expected_tokens > 1.3 * read
            and not any(isinstance(i, Attachment) for i in prompt.context)
        ):
            reason = (
                f"The server read {read:,} of about {expected_tokens:,} tokens. Raise its context length."
            )
            raise CallError(reason, "stop", usage=reply.usage)

    def _priced(self, usage: Usage, prompt: Prompt) -> Usage:
        if usage.cost_usd is not None or usage.input_tokens is None or usage.output_tokens is None:
            return usage
        if not (price := self._price(usage.input_tokens)):
            return usage
        cost = price.cost(usage.input_tokens, usage.output_tokens, cached=usage.cached_tokens or 0)
        return replace(usage, cost_usd=cost + self._fee(prompt))
