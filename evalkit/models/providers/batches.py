"""What OpenAI's and Anthropic's batch APIs share."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

import httpx
import msgspec

from evalkit.calls import CallError, HttpClient, Response
from evalkit.calls.batch_api import Line, Result
from evalkit.calls.http import parse_json
from evalkit.models.providers.direct import DirectModel
from evalkit.models.providers.errors import rejection
from evalkit.records import Reply

T = TypeVar("T")

CLOCK_SKEW_S = 600  # between this machine and the provider
_MOST_RESULT_BYTES = 2**31


def as_response(status: int, body: Any) -> Response:
    """One result of a batch, as the response that its request would have had alone."""
    return Response(status, httpx.Headers(), msgspec.json.encode(body).decode())


class ProviderBatches:
    """The HTTP of one model's batches. A subclass gives the rest of `calls.batch_api.BatchApi`."""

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

    async def results(self, http: HttpClient, url: str) -> dict[str, Result] | None:
        def read(response: Response) -> dict[str, Result]:
            rows = (parse_json(line) for line in response.text.split("\n") if line.strip())
            return {row["custom_id"]: self._result(row) for row in rows}

        return await self._get(http, url, read)

    def _result(self, row: dict[str, Any]) -> Result:
        raise NotImplementedError
