"""Your own service, over HTTP."""

import time
from typing import Any, ClassVar
from urllib.parse import urlsplit

from msgspec.structs import replace
from pydantic import Field

from evalkit.calls import Estimate, HttpClient
from evalkit.errors import ConfigError
from evalkit.records import Failure, Question, Reply
from evalkit.secrets import redact
from evalkit.store.files import digest
from evalkit.systems.base import Turn
from evalkit.systems.live import Live
from evalkit.systems.request import Request


class Http(Request, Live):
    """Sends a templated request for each question and, if `search` is set, another for its passages."""

    search_request: Request | None = Field(None, alias="search")

    uses_model: ClassVar[bool] = False

    def describe(self) -> str:
        address = urlsplit(self.url)
        version = f", version {self.version}" if self.version else ""
        return f"the service at {address.netloc.rpartition('@')[2]}{address.path}{version}"

    def identity(self) -> Any:
        variables = self.environment | (self.search_request.environment if self.search_request else {})
        masked = {name: redact(value) for name, value in variables.items()}  # a new token is no new build
        return masked, super().identity()

    def origin(self) -> str | None:
        return digest(self.identity())

    def shows_passages(self) -> bool:
        return bool(self.passages or self.search_request)

    def preflight(self) -> None:
        if self.search_request and not self.search_request.passages:
            raise ConfigError("system.search.passages is required: the path of the passages in its response.")
        if self.role.task == "search" and not self.shows_passages():
            raise ConfigError(
                "To score a ranking, set system.passages, or describe a request under system.search."
            )
        for request in filter(None, (self, self.search_request)):
            _ = request.environment

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        for request in filter(None, (self, self.search_request)):  # a bad template shows before any call
            request.build(self.values(question, turn))
        return await super().estimate(question, turn)

    async def _attempt_answer(self, values: dict[str, Any], http: HttpClient) -> Reply:
        if self.passages or not self.search_request:
            return await self._exchange(self, values, http, answering=True)
        found = await self._attempt_search(values, http)  # first, so that its failure discards no answer
        reply = await self._exchange(self, values, http, answering=True)
        return replace(
            reply, passages=found.passages, response={"answer": reply.response, "search": found.response}
        )

    async def _attempt_search(self, values: dict[str, Any], http: HttpClient) -> Reply:
        return await self._exchange(self.search_request or self, values, http, answering=False)

    @staticmethod
    async def _exchange(request: Request, values: dict[str, Any], http: HttpClient, answering: bool) -> Reply:
        arguments = request.build(values)
        started = time.perf_counter()
        reply = request.read(await request.send(http, arguments), answering)
        return replace(reply, latency_s=time.perf_counter() - started)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        values = self.values(question, turn)
        return await self.call(self.server(values), values, self._attempt_answer, question, turn)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        values = self.values(question, turn)
        server = (self.search_request or self).server(values)
        return await self.call(server, values, self._attempt_search, question, turn)
