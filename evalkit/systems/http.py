"""Your own service, over HTTP."""

import time
from typing import Any, ClassVar
from urllib.parse import urlsplit

from msgspec.structs import replace
from pydantic import Field

from evalkit.calls import Estimate, Wire
from evalkit.errors import ConfigError
from evalkit.records import Failure, Question, Reply
from evalkit.secrets import redact
from evalkit.store.files import digest
from evalkit.systems.base import Turn
from evalkit.systems.live import Live
from evalkit.systems.request import Request


class Http(Request, Live):
    search_request: Request | None = Field(None, alias="search")

    uses_model: ClassVar[bool] = False

    def describe(self) -> str:
        address = urlsplit(self.url)
        return (
            f"the service at {address.netloc.rpartition('@')[2]}{address.path}"
            + f", version {self.version}" * bool(self.version)
        )

    def identity(self) -> Any:
        variables = self.environment | (self.search_request.environment if self.search_request else {})
        return {
            name: redact(value) for name, value in variables.items()
        }, super().identity()  # a new token is no new build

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

    async def _ask(
        self, request: Request, question: Question, turn: Turn, answering: bool
    ) -> Reply | Failure:
        values = self.values(question, turn)
        server, arguments = request.build(values)
        searching = self.search_request if answering and not self.passages else None

        async def attempt(wire: Wire) -> Reply:
            found = None
            if searching:  # first, so that its failure discards no answer
                found = searching.read(
                    await searching.send(wire, searching.build(values)[1]), answering=False
                )
            started = time.perf_counter()
            reply = request.read(await request.send(wire, arguments), answering)
            if found:
                reply = replace(
                    reply,
                    passages=found.passages,
                    response={"answer": reply.response, "search": found.response},
                )
            return replace(reply, latency_s=time.perf_counter() - started)

        return await self.call(server, attempt, question, turn)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        return await self._ask(self, question, turn, answering=True)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        return await self._ask(self.search_request or self, question, turn, answering=False)
