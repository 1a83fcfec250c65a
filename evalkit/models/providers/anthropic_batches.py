"""Anthropic's Message Batches API."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlsplit

from evalkit.calls import HttpClient, Response
from evalkit.calls.batch_api import BatchState, Line, Result
from evalkit.models.providers.batches import CLOCK_SKEW_S, Listed, ProviderBatches, as_response
from evalkit.models.request import ModelRequest
from evalkit.models.request_body import JsonBody
from evalkit.store.tickets import Ticket

_NOT_RUN: dict[str, Result] = {"expired": "expired", "canceled": "cancelled"}
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
_LONGEST_UPLOAD_S = 3600


class AnthropicBatches(ProviderBatches):
    """One model's batches at Anthropic."""

    route, cursor = "/messages/batches", "after_id"
    most_requests = 100_000
    most_bytes = 255_000_000

    def line(self, custom_id: str, request: ModelRequest) -> Line:
        return JsonBody({"custom_id": custom_id, "params": self._model.encode(request)[1]}, request)

    async def submit(self, http: HttpClient, ticket: Ticket, lines: Sequence[Line]) -> str:
        return await self._post_lines(
            http, self.route, "application/json", (b'{"requests":[', b",", b"]}"), lines
        )

    def _listed(self, batch: dict[str, Any], ticket: Ticket) -> Listed:
        """A batch carries no label, so any of the ticket's size and time may be its own."""
        created_at = datetime.fromisoformat(batch["created_at"]).timestamp()
        is_timely = -CLOCK_SKEW_S <= created_at - ticket.created_at <= _LONGEST_UPLOAD_S
        return Listed(
            batch["id"],
            created_at,
            is_timely and sum(batch["request_counts"].values()) == len(ticket.attempts),
        )

    def _state(self, response: Response) -> BatchState:
        batch = response.json()
        counts, status = batch.get("request_counts") or {}, batch["processing_status"]
        done = sum(counts.values()) - counts.get("processing", 0)
        if status != "ended":
            return BatchState("running", status.replace("_", " "), done)
        url = batch.get("results_url") or ""
        if urlsplit(url)[:2] != urlsplit(self.server)[:2]:  # the key goes only where the user sent it
            url = f"{self.server}{self.route}/{quote(batch['id'], safe='')}/results"
        return BatchState("ended", status, done, [self._model.with_query(url)])

    def _result(self, row: dict[str, Any]) -> Result:
        result = row["result"]
        if result["type"] == "succeeded":
            return as_response(200, result["message"])
        if result["type"] in _NOT_RUN:
            return _NOT_RUN[result["type"]]
        error = result["error"].get("error") or result["error"]
        return as_response(_STATUSES.get(error.get("type"), 500), {"error": error})
