"""Your own service, over HTTP."""

import re
import time
from typing import Any, ClassVar
from urllib.parse import urlsplit

from msgspec.structs import replace
from pydantic import Field

from evalkit.calls import CallError, Estimate, HttpClient
from evalkit.errors import ConfigError
from evalkit.records import Failure, Question, Reply, Usage
from evalkit.store.files import digest
from evalkit.systems.base import Turn
from evalkit.systems.live import Live
from evalkit.systems.request import Request


class Http(Request, Live):
    """Sends a templated request for each question and, if `search` is set, another for its passages."""

    search_request: Request | None = Field(None, alias="search")
    """A separate request for the passages, with the same keys as the main one."""

    uses_model: ClassVar[bool] = False

    def describe(self) -> str:
        address = urlsplit(self.url)
        version = f", version {self.version}" if self.version else ""
        return f"the service at {address.netloc.rpartition('@')[2]}{address.path}{version}"

    def _variables_in_keys(self, as_in_format_1: bool = False) -> dict[str, str]:
        requests = filter(None, (self, self.search_request))
        return {
            k: v
            for request in requests
            for k, v in request.variables.fingerprinted(request.headers, as_in_format_1).items()
        }

    def identity(self) -> Any:
        return self._variables_in_keys(), super().identity()

    def origin(self) -> str | None:
        # It stays as format 1 had it, so that those runs resume. `addresses` adds what that left out.
        return digest((self._variables_in_keys(as_in_format_1=True), super().identity()))

    def addresses(self) -> list[str]:
        return [f"{name}={value}" for name, value in self._variables_in_keys().items()]

    def shows_passages(self) -> bool:
        return bool(self.passages or self.search_request)

    def sends(self, value: str) -> bool:
        templates = re.findall(r"\{[{%].*?[%}]\}", self.model_dump_json())
        return any(re.search(rf"\b{value}\b", template) for template in templates)

    def preflight(self) -> None:
        if self.search_request and not self.search_request.passages:
            raise ConfigError("system.search.passages is required: the path of the passages in its response.")
        if self.role.task == "search" and not self.shows_passages():
            raise ConfigError(
                "To score a ranking, set system.passages, or describe a request under system.search."
            )
        for request in filter(None, (self, self.search_request)):
            _ = request.variables.values

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        for request in filter(None, (self, self.search_request)):  # a bad template shows before any call
            request.build(self.values(question, turn))
        return await super().estimate(question, turn)

    async def survey(self) -> Estimate:
        entries, arm = self.setup.caller.session.journal.entries, self.setup.caller.arm
        self.stream_reader.has_seen_an_end = any(
            e.arm == arm and e.reply and e.reply.stream_closed for e in entries
        )
        return Estimate()

    def distrusts(self, stored: Reply) -> bool:
        return stored.stream_closed is False and self.stream_reader.has_seen_an_end

    async def _attempt_answer(self, values: dict[str, Any], http: HttpClient) -> Reply:
        if self.passages or not self.search_request:
            return await self._exchange(self, values, http, answering=True)
        found = await self._attempt_search(values, http)  # first, so that its failure discards no answer
        search_usage = found.usage if self.search_request.usage else None
        try:
            reply = await self._exchange(self, values, http, answering=True)
        except CallError as error:
            if search_usage and search_usage.cost_usd:
                unbilled = Usage() if error.maybe_billed else Usage(cost_usd=0.0)
                error.usage = search_usage + (error.usage or unbilled)
            raise
        return replace(
            reply,
            passages=found.passages,
            usage=_with_search(reply.usage, search_usage),
            response={"answer": reply.response, "search": found.response},
        )

    async def _attempt_search(self, values: dict[str, Any], http: HttpClient) -> Reply:
        return await self._exchange(self.search_request or self, values, http, answering=False)

    @staticmethod
    async def _exchange(request: Request, values: dict[str, Any], http: HttpClient, answering: bool) -> Reply:
        arguments = request.build(values)
        started = time.perf_counter()
        reply = await request.exchange(http, arguments, answering)
        return replace(reply, latency_s=time.perf_counter() - started)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        values = self.values(question, turn)
        return await self.call(self.server(values), values, self._attempt_answer, question, turn)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        values = self.values(question, turn)
        server = (self.search_request or self).server(values)
        return await self.call(server, values, self._attempt_search, question, turn)


def _with_search(answer: Usage, search: Usage | None) -> Usage:
    """An answer's usage, with whatever its separate search states."""
    if search is None:
        return answer
    return answer + Usage(
        search.input_tokens or 0, search.output_tokens or 0, cost_usd=search.cost_usd or 0.0
    )
