"""OpenAI's Batch API: a file of requests is uploaded, and files of results come back."""

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from evalkit.calls import CallError, HttpClient, Response
from evalkit.calls.batch_api import BatchState, Line, Result
from evalkit.models.providers.batches import Listed, ProviderBatches, as_response
from evalkit.models.request import ModelRequest
from evalkit.models.request_body import JsonBody
from evalkit.store.tickets import Ticket

_ENDPOINT = "/v1/chat/completions"
_ENDS: dict[str, Any] = {
    "completed": "ended",
    "expired": "expired",
    "cancelled": "cancelled",
    "failed": "failed",
}
_NOT_RUN: dict[str, Result] = {"batch_expired": "expired", "batch_cancelled": "cancelled"}


class OpenAIBatches(ProviderBatches):
    """One model's batches at OpenAI."""

    route, cursor = "/batches", "after"
    most_requests = 50_000
    most_bytes = 199_000_000

    def line(self, custom_id: str, request: ModelRequest) -> Line:
        _, body = self._model.encode(request)
        return JsonBody({"custom_id": custom_id, "method": "POST", "url": _ENDPOINT, "body": body}, request)

    async def submit(self, http: HttpClient, ticket: Ticket, lines: Sequence[Line]) -> str:
        body = {
            "input_file_id": await self._upload(http, ticket, lines),
            "endpoint": _ENDPOINT,
            "completion_window": "24h",
            "metadata": {"evalkit": ticket.name},
        }
        url, headers = self._model.address(self.route), self._model.request_headers
        return self._id_in(await http.request("POST", url, headers=headers, json=body))

    async def _upload(self, http: HttpClient, ticket: Ticket, lines: Sequence[Line]) -> str:
        # httpx would need the whole form in memory or on disk, and a batch repeats each PDF in every request.
        boundary = os.urandom(16).hex()
        part = f"--{boundary}\r\nContent-Disposition: form-data; name="
        before = (
            f'{part}"purpose"\r\n\r\nbatch\r\n'
            f'{part}"file"; filename="evalkit-{ticket.name}.jsonl"\r\nContent-Type: application/jsonl\r\n\r\n'
        )
        frame = before.encode(), b"\n", f"\n\r\n--{boundary}--\r\n".encode()
        try:
            return await self._post_lines(
                http, "/files", f"multipart/form-data; boundary={boundary}", frame, lines
            )
        except CallError as error:
            error.maybe_billed = False  # a file alone costs nothing
            raise

    def _listed(self, batch: dict[str, Any], ticket: Ticket) -> Listed:
        is_ours = (batch.get("metadata") or {}).get("evalkit") == ticket.name
        return Listed(batch["id"], batch["created_at"], is_ours)

    def _state(self, response: Response) -> BatchState:
        batch = response.json()
        counts, errors = batch.get("request_counts") or {}, (batch.get("errors") or {}).get("data") or []
        files = filter(None, (batch.get("output_file_id"), batch.get("error_file_id")))
        is_over_quota = any(error.get("code") == "token_limit_exceeded" for error in errors)
        return BatchState(
            "over_quota" if is_over_quota else _ENDS.get(batch["status"], "running"),
            batch["status"].replace("_", " "),
            counts.get("completed", 0) + counts.get("failed", 0),
            [self._model.address(f"/files/{quote(file, safe='')}/content") for file in files],
            str(errors[0].get("message")) if errors else "",
        )

    def _result(self, row: dict[str, Any]) -> Result:
        if response := row.get("response"):
            return as_response(response["status_code"], response["body"])
        return _NOT_RUN.get(row["error"].get("code")) or as_response(500, row)
