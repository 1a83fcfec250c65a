"""What OpenAI's and Anthropic's batch APIs share."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from evalkit.calls import CallError, HttpClient, Response
from evalkit.calls.batch_api import BatchState, Line, Result
from evalkit.calls.http import parse_json
from evalkit.models.providers.direct import DirectModel
from evalkit.models.providers.errors import rejection
from evalkit.records import Reply
from evalkit.store.tickets import Ticket

T = TypeVar("T")

CLOCK_SKEW_S = 600  # between this machine and the provider
_MOST_RESULT_BYTES = 2**31


def as_response(status: int, body: Any) -> Response:
    """One result of a batch, as the response that its request would have had alone."""
    return Response(status, httpx.Headers(), msgspec.json.encode(body).decode())


class Listed(NamedTuple):
    """A batch in the provider's list."""

    id: str
    created_at: float
    may_be_ours: bool


class ProviderBatches:
    """The HTTP of one model's batches. A subclass gives the rest of `calls.batch_api.BatchApi`."""

    route: ClassVar[str]
    cursor: ClassVar[str]  # the parameter that asks for the page after an id

    def __init__(self, model: DirectModel) -> None:
        self._model = model
        self.name, self.server, self.fingerprint = model.name, model.url, model.cache

    def read(self, response: Response) -> Reply:
        return self._model.read_batched(response)

    def _parsed(self, response: Response, read: Callable[[Response], T]) -> T:
        if response.status >= 300:
            raise rejection(response, self._model.errors)
        try:
            return read(response)
        except (TypeError, AttributeError, LookupError, ValueError):
            reason = f"Not what a batch API should answer: {response.excerpt()!r}"
            raise CallError(reason, maybe_billed=True) from None

    async def _get(self, http: HttpClient, url: str, read: Callable[[Response], T]) -> T | None:
        """None if there is nothing at the URL."""
        headers = self._model.request_headers
        response = await http.request("GET", url, headers=headers, most_bytes=_MOST_RESULT_BYTES)
        return None if response.status in (404, 405, 410) else self._parsed(response, read)

    async def _post_lines(
        self,
        http: HttpClient,
        route: str,
        media_type: str,
        frame: tuple[bytes, bytes, bytes],
        lines: Sequence[Line],
    ) -> str:
        """Stream the lines, with the `frame` before, between and after them. Returns the id of what that made."""
        before, between, after = frame

        async def content() -> AsyncIterator[bytes]:
            for number, line in enumerate(lines):
                yield between if number else before
                async for part in line.slices():
                    yield part
            yield after

        size = len(before) + sum(line.size for line in lines) + (len(lines) - 1) * len(between) + len(after)
        headers = httpx.Headers(self._model.request_headers)
        headers.update({"Content-Type": media_type, "Content-Length": str(size)})
        response = await http.request("POST", self._model.address(route), headers=headers, content=content())
        return self._id_in(response)

    def _id_in(self, response: Response) -> str:
        return self._parsed(response, lambda found: str(found.json()["id"]))

    async def find(self, http: HttpClient, ticket: Ticket) -> list[str] | None:
        """The nearest in time comes first."""

        def read(response: Response) -> tuple[list[Listed], bool]:
            page = response.json()
            return [self._listed(batch, ticket) for batch in page["data"]], page.get("has_more")

        batches: list[Listed] = []
        since, after = ticket.created_at - CLOCK_SKEW_S, ""
        while page := await self._get(http, self._model.address(f"{self.route}?limit=100{after}"), read):
            newest_first, has_more = page
            batches += [batch for batch in newest_first if batch.may_be_ours]
            if not (has_more and newest_first) or newest_first[-1].created_at < since:
                return [b.id for b in sorted(batches, key=lambda b: abs(b.created_at - ticket.created_at))]
            after = f"&{self.cursor}={quote(newest_first[-1].id, safe='')}"
        return None

    async def state(self, http: HttpClient, batch_id: str) -> BatchState | None:
        return await self._get(
            http, self._model.address(f"{self.route}/{quote(batch_id, safe='')}"), self._state
        )

    async def results(self, http: HttpClient, url: str) -> dict[str, Result] | None:
        def read(response: Response) -> dict[str, Result]:
            rows = (parse_json(line) for line in response.text.split("\n") if line.strip())
            return {row["custom_id"]: self._result(row) for row in rows}

        return await self._get(http, url, read)

    def _listed(self, batch: dict[str, Any], ticket: Ticket) -> Listed:
        raise NotImplementedError

    def _state(self, response: Response) -> BatchState:
        raise NotImplementedError

    def _result(self, row: dict[str, Any]) -> Result:
        raise NotImplementedError
