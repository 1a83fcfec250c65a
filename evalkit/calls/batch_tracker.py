"""Following a submitted batch to its end, and collecting what it bought."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from evalkit import progress
from evalkit.calls.batch_api import BatchApi, BatchState, Result
from evalkit.calls.retry import CallError
from evalkit.calls.sender import Sender
from evalkit.errors import Stopped
from evalkit.records import Reply
from evalkit.store.tickets import Ticket, Tickets

_RESULTS_KEPT_S = 29 * 24 * 3600
_LONGEST_POLL_S = 60
_LOOKS = 8  # for a batch with no id: half a minute, at the default backoff
_FAILED_POLLS = 10  # in a row, each with all its retries


class Account(Protocol):
    """What is told of an attempt in a batch. `calls.meter.Meter` is one."""

    async def commit(self) -> None: ...

    def note_sent(self, batched: bool = False) -> int: ...

    def succeeded(self, result: Reply) -> None: ...

    def failed(self, error: CallError) -> None: ...

    def leave(self) -> None: ...


class Order(NamedTuple):
    """One request's part in a batch. That of another run's request has no account."""

    account: Account | None = None
    check: Callable[[Reply], None] | None = None  # raises `CallError` for a reply that will not do


class Postponed(CallError):
    """The request's batch was refused as a whole, as for its size, so this was no try of the request's own."""


class UnknownBatch(Stopped):
    """The provider does not know a batch that it should still have."""


class _Results(NamedTuple):
    by_id: dict[str, Result]
    unanswered: Callable[[], CallError]  # makes the failure of a request that has no result


_GONE = _Results({}, partial(CallError, "Its batch cannot be found at the provider.", lost=True))


@dataclass
class BatchTracker:
    """Polls one model's batches, and settles their requests."""

    api: BatchApi
    sender: Sender
    tickets: Tickets
    keep: Callable[[str, str, Reply], None]  # stores a reply, given its cache and key

    async def collect(self, ticket: Ticket, orders: Mapping[str, Order]) -> dict[str, Reply | CallError]:
        """Wait for a batch, then store and account for each order's outcome. Raises `Stopped` if it cannot."""
        results, unanswered = await self._results(ticket)
        outcomes: dict[str, Reply | CallError] = {}
        for key, (account, check) in orders.items():
            try:
                reply = self._reply(results.get(ticket.custom_id(key)), unanswered)
                if check:
                    check(reply)
            except CallError as error:
                outcomes[key] = error
                if account:
                    account.failed(error)
                if account and error.action == "stop":
                    self.sender.stop(f"{self.api.server} refused the run. {error.reason}")
                continue
            outcomes[key] = reply = replace(reply, batched=True, request_key=key[:12])
            self.keep(ticket.cache, key, reply)
            if account:
                account.succeeded(reply)
        self.tickets.close(ticket)
        return outcomes

    def _reply(self, result: Result | None, unanswered: Callable[[], CallError]) -> Reply:
        if result is None:
            raise unanswered()
        if isinstance(result, str):
            raise _not_run(result)
        return self.api.read(result)

    async def _results(self, ticket: Ticket) -> _Results:
        if ticket.id:
            return await self._results_of(ticket, ticket.id)
        sender, seen = self.sender, set()
        progress.say(f"Looking for a batch whose submission to {self.api.name} got no answer.")
        for _ in range(_LOOKS):  # the provider may still be taking it in
            candidates = await sender.retry_or_stop(self.api.server, partial(self.api.find, ticket=ticket))
            if candidates is None:
                return _GONE
            for batch_id in (batch_id for batch_id in candidates if batch_id not in seen):
                seen.add(batch_id)
                found = await self._results_of(ticket, batch_id)
                if not found.by_id or any(name.startswith(ticket.name) for name in found.by_id):
                    return found
            await sender.pause(16 * sender.policy.backoff_s)
        sender.raise_if_stopped()
        attempts = sender.policy.attempts
        return _Results({}, partial(CallError, "Its batch never reached the provider.", attempts=attempts))

    async def _results_of(self, ticket: Ticket, batch_id: str) -> _Results:
        state = await self._final_state(ticket, batch_id)
        files = [
            await self.sender.retry_or_stop(self.api.server, partial(self.api.results, url=url))
            for url in (state.result_urls if state else ())
        ]
        if state and None not in files:
            by_id = {name: result for file in filter(None, files) for name, result in file.items()}
            return _Results(by_id, partial(_unanswered, state))
        if time.time() - ticket.created_at > _RESULTS_KEPT_S:
            return _GONE
        raise self._unknown(ticket, batch_id)

    def _unknown(self, ticket: Ticket, batch_id: str) -> UnknownBatch:
        return UnknownBatch(
            f"{self.api.server} cannot find batch {batch_id} or its results. Resume with the key that submitted "
            f"it or, to buy its requests again, delete {self.tickets.own_path(ticket) or 'its ticket in the data store'}."
        )

    async def _final_state(self, ticket: Ticket, batch_id: str) -> BatchState | None:
        sender, began, shown, failed_polls = self.sender, time.monotonic(), "", 0
        while True:
            try:
                state = await sender.retry(self.api.server, partial(self.api.state, batch_id=batch_id))
            except CallError as error:
                failed_polls += 1
                if sender.stopped or error.action != "retry" or failed_polls == _FAILED_POLLS:
                    raise Stopped(sender.stopped or f"Batch {batch_id}: {error.reason}") from None
            else:
                if state is None:
                    return None
                failed_polls, status = 0, f"{state.label}, {state.done:,} of {len(ticket.attempts):,} done"
                if status != shown:
                    progress.say(f"Batch {batch_id} ({self.api.name}): {status}.")
                    shown = status
                if state.phase != "running":
                    return state
            wait = max(4 * sender.policy.backoff_s, (time.monotonic() - began) / 4)
            await sender.pause(min(wait, _LONGEST_POLL_S))


def _not_run(why: str) -> CallError:
    if why == "cancelled":  # someone meant it, so only a resume sends it again
        return CallError("Its batch was cancelled.", attempts=1)
    return CallError("Its batch expired before it was run.")


def _unanswered(state: BatchState) -> CallError:
    if state.phase == "over_quota":
        return Postponed(state.reason)
    if state.phase == "failed":
        return CallError(f"The batch failed. {state.reason}", "stop")
    if state.phase == "ended":
        return CallError("Its batch ended with no result for it.", lost=True)
    return _not_run(state.phase)
