"""Gathering calls into batches. A wave goes out when all the work that could add to it is waiting."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from evalkit import progress
from evalkit.calls.batch_api import Line
from evalkit.calls.batch_tracker import Account, BatchTracker, Order, Postponed, UnknownBatch
from evalkit.calls.http import HttpClient
from evalkit.calls.retry import CallError
from evalkit.calls.workers import Workers
from evalkit.errors import Stopped
from evalkit.records import Reply
from evalkit.store.reply_cache import ReplyCache
from evalkit.store.tickets import Ticket

_MOST_BATCHES = 3  # for one request, since each can take a day


@dataclass(slots=True)
class _Waiting:
    key: str
    request: Any
    account: Account
    check: Callable[[Reply], None]
    outcome: asyncio.Future[Reply] = field(default_factory=asyncio.Future)

    def end(self, outcome: Reply | Exception) -> None:
        if self.outcome.done():
            return
        if isinstance(outcome, Exception):
            self.outcome.set_exception(outcome)
        else:
            self.outcome.set_result(outcome)


class _NotAccepted(Exception):
    """It is certain that no batch was made."""

    def __init__(self, error: CallError) -> None:
        self.error = error


class BatchQueue:
    """Buys one model's replies in batches, which it splits by the provider's limits."""

    def __init__(
        self,
        tracker: BatchTracker,
        workers: Workers,
        cache: str,
        stored: ReplyCache | None,
        lock: Callable[[], AbstractAsyncContextManager[None]],
    ) -> None:
        """`stored` has the replies that may be reused, if any may. `lock` keeps other processes from submitting."""
        self._tracker, self._api, self._sender = tracker, tracker.api, tracker.sender
        self._workers, self._cache, self._stored, self._lock = workers, cache, stored, lock
        self._queue: deque[_Waiting] = deque()
        self._dispatcher: asyncio.Task[None] | None = None
        self._running: set[asyncio.Task[None]] = set()
        self._seen_tickets: set[str] = set()
        self._from_others: dict[str, Reply] = {}  # by key: what it collected from other runs' batches
        self._most_bytes = self._api.most_bytes
        self._quota: int | None = None  # the size of a batch, once the provider has refused one as too many

    async def buy(self, key: str, request: Any, check: Callable[[Reply], None], account: Account) -> Reply:
        """Return the request's reply, from the first batch that gives one, or raise the last `CallError`."""
        sender, tries = self._sender, 0
        while True:
            sender.raise_if_stopped()
            await account.commit()
            waiting = _Waiting(key, request, account, check)
            self._enqueue([waiting])
            try:
                return await waiting.outcome
            except CallError as error:
                tries += not isinstance(error, Postponed)
                most = min(sender.policy.attempts, error.attempts or _MOST_BATCHES)
                if error.action != "retry" or tries >= most:
                    raise
            finally:
                account.leave()

    async def close(self) -> None:
        tasks = [*self._running, *filter(None, [self._dispatcher])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _enqueue(self, calls: Iterable[_Waiting]) -> None:
        self._queue.extend(calls)
        if self._dispatcher is None or self._dispatcher.done():
            self._dispatcher = asyncio.create_task(self._dispatch())

    def _start(self, work: Coroutine[Any, Any, None], calls: Sequence[_Waiting]) -> None:
        """Run work that the calls wait for, and pass any error in it on to them."""

        async def run() -> None:
            try:
                await work
            except Exception as error:
                for call in calls:
                    call.end(error)

        task = asyncio.create_task(run())
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _dispatch(self) -> None:
        while self._queue:
            if self._quota and self._running:
                await asyncio.wait(self._running)
            await self._workers.until_all_wait()
            calls: list[_Waiting] = []
            try:
                async with self._lock():
                    self._sender.raise_if_stopped()
                    self._take_what_others_bought()
                    await self._submit_next(calls)
            except Exception as error:
                if isinstance(error, Stopped):
                    self._sender.stop(str(error))
                for call in (*calls, *self._queue):
                    call.end(error)
                self._queue.clear()

    def _take_what_others_bought(self) -> None:
        """Take from the queue the calls whose replies another run has stored, or has in a batch."""
        if self._stored is None:
            return
        # In this order, since a ticket is closed only once its replies are stored.
        tickets = self._tracker.tickets.uncollected(self._cache)
        self._stored.refresh()
        for call in self._queue:
            with suppress(CallError):
                if reply := self._from_others.get(call.key) or self._stored.get(call.key):
                    call.check(reply)
                    call.end(replace(reply, reused=True))
        left = [call for call in self._queue if not call.outcome.done()]
        for ticket in tickets:
            covered = [call for call in left if call.key in ticket.attempts]
            if covered and ticket.name not in self._seen_tickets:
                self._start(self._collect_for_another(ticket, covered), covered)
                left = [call for call in left if call.key not in ticket.attempts]
        self._queue = deque(left)

    async def _collect_for_another(self, ticket: Ticket, calls: Sequence[_Waiting]) -> None:
        progress.say(f"{len(calls):,} requests are in a batch that another run submitted. Waiting for it.")
        with suppress(UnknownBatch):  # it is under another key
            outcomes = await self._tracker.collect(ticket, dict.fromkeys(ticket.attempts, Order()))
            self._from_others |= {key: found for key, found in outcomes.items() if isinstance(found, Reply)}
        self._seen_tickets.add(ticket.name)
        self._enqueue(calls)

    async def _submit_next(self, calls: list[_Waiting]) -> None:
        """Move as many calls as a batch holds from the queue to `calls`, and submit them."""
        api, size = self._api, 0
        ticket = Ticket(os.urandom(6).hex(), api.fingerprint, self._cache, time.time(), {})
        lines: list[Line] = []
        while self._queue and len(lines) < (self._quota or api.most_requests):
            line = api.line(ticket.custom_id(self._queue[0].key), self._queue[0].request)
            if lines and size + line.size + 1 > self._most_bytes:
                break
            size += line.size + 1
            lines.append(line)
            calls.append(self._queue.popleft())
        if not calls:
            return
        ticket.attempts = {call.key: call.account.note_sent(batched=True) for call in calls}
        self._seen_tickets.add(ticket.name)
        self._tracker.tickets.save(ticket)
        try:
            ticket.id = await self._submit(ticket, lines)
        except _NotAccepted as refusal:
            self._give_back(ticket, calls, size, refusal.error)
            return
        self._tracker.tickets.save(ticket)
        if ticket.id:
            progress.say(
                f"Submitted {len(calls):,} requests to {api.name} as a batch, which can take a day. "
                "It goes on if you stop this command."
            )
        self._start(self._collect(ticket, calls), calls)

    async def _submit(self, ticket: Ticket, lines: Sequence[Line]) -> str | None:
        """Return the batch's id, or None if an attempt may have made it without saying so."""
        is_unanswered = met_server_error = False

        async def attempt(http: HttpClient) -> str | None:
            nonlocal is_unanswered, met_server_error
            if is_unanswered or (met_server_error and await self._api.find(http, ticket)):
                return None
            is_unanswered, met_server_error = True, False
            try:
                return await self._api.submit(http, ticket, lines)
            except CallError as error:
                is_unanswered, met_server_error = error.maybe_billed, (error.status or 0) >= 500
                raise

        try:
            return await self._sender.retry(self._api.server, attempt)
        except CallError as error:
            if not (is_unanswered or met_server_error):
                raise _NotAccepted(error) from None
            raise Stopped(self._sender.stopped or f"{self._api.server}: {error.reason}") from None

    def _give_back(self, ticket: Ticket, calls: Sequence[_Waiting], size: int, error: CallError) -> None:
        """End the calls of a batch that was refused. If it was only too large, they go in smaller ones."""
        if error.status == 413 and len(calls) > 1:
            self._most_bytes = size // 2
        else:
            self._sender.stop(f"{self._api.server} did not accept a batch. {error.reason}")
        self._tracker.tickets.close(ticket)
        for call in calls:
            call.account.failed(Postponed(error.reason))
            call.end(Postponed(error.reason))

    async def _collect(self, ticket: Ticket, calls: Sequence[_Waiting]) -> None:
        outcomes = await self._tracker.collect(ticket, {c.key: Order(c.account, c.check) for c in calls})
        if isinstance(refusal := outcomes[calls[0].key], Postponed):
            if self._quota == 1:
                self._sender.stop(f"{self._api.server} has no room for another batch. {refusal.reason}")
            self._quota = max(1, min(len(calls) // 2, self._quota or len(calls)))
            progress.say(f"That was too much to queue. Going on with {self._quota:,} requests at a time.")
        elif self._quota:  # the queue may have been full of other work
            self._quota *= 2
        for call in calls:
            call.end(outcomes[call.key])
