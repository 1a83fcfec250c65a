"""What the path of calls needs of a provider's batch API."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from evalkit.calls.http import HttpClient, Response
from evalkit.records import Reply
from evalkit.store.tickets import Ticket

Result = Response | Literal["expired", "cancelled"]
"""What became of one request: the response that it would have had outside a batch, or why it was not run."""


class Line(Protocol):
    """One request of a batch, encoded."""

    size: int

    def slices(self) -> AsyncIterator[bytes]: ...


class BatchState(NamedTuple):
    """A batch, as its provider last described it. One that is `over_quota` was refused for now, and not run."""

    phase: Literal["running", "ended", "expired", "cancelled", "failed", "over_quota"]
    label: str  # in the provider's words
    done: int = 0
    result_urls: Sequence[str] = ()
    reason: str = ""  # why it was refused


class BatchApi(Protocol):
    """One model's batches. A method that takes `http` tries once, and raises `CallError`."""

    name: str  # the model's
    server: str
    fingerprint: str  # of the model's address and settings
    most_requests: int
    most_bytes: int

    def line(self, custom_id: str, request: Any) -> Line: ...

    async def submit(self, http: HttpClient, ticket: Ticket, lines: Sequence[Line]) -> str:
        """Create the batch, and return its id."""

    async def find(self, http: HttpClient, ticket: Ticket) -> list[str] | None:
        """The ids of the batches that may be that of a ticket which has none. None if there is no way to look."""

    async def state(self, http: HttpClient, batch_id: str) -> BatchState | None:
        """None if the provider knows no such batch."""

    async def results(self, http: HttpClient, url: str) -> dict[str, Result] | None:
        """By custom id. None if the provider has deleted them."""

    def read(self, response: Response) -> Reply:
        """The reply in a result, at its batch price. Raises `CallError` if it holds none."""
