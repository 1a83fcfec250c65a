"""Sending a call: reuse, reserve, send, retry, journal."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from msgspec.structs import replace as amend

from evalkit.calls.budget import Budget, Estimate, Hold
from evalkit.calls.endpoint import Endpoint
from evalkit.calls.faults import CallError, RetryPolicy
from evalkit.calls.wire import Wire
from evalkit.errors import Stopped
from evalkit.records import Entry, Failure, Reply, Usage
from evalkit.store.data import Shelf, Store
from evalkit.store.journal import Journal

T = TypeVar("T")


@dataclass(slots=True)
class Call:
    server: str
    attempt: Callable[[Wire], Awaitable[Reply]]
    shelf: str = ""  # where the reply is kept for reuse
    key: str | None = None  # a digest of the whole request and the repeat; None: never reused
    bound_usd: float = 0.0
    subject: str = ""  # the document that it carries, if any
    stateful: bool = False  # sending it twice would add a turn to a conversation
    bills_failures: bool = (
        False  # an attempt that fails may have called a model, and does not say at what cost
    )


class Calls:
    """What all calls of one job share."""

    def __init__(
        self,
        store: Store,
        journal: Journal,
        policy: RetryPolicy,
        *,
        concurrency: int,
        reuse: bool = True,
        parallel: bool = False,
    ) -> None:
        self.store, self.journal, self.policy = store, journal, policy
        self.concurrency = concurrency
        self.reuse = reuse
        self.parallel = parallel  # other jobs may be about to make the same calls
        self.budget: Budget | None = None
        self.planned: set[str] | None = None  # set while planning, when nothing may be bought
        self.wire = Wire()
        self.stopped: str | None = None
        self.spent_usd = sum(
            e.reply.usage.cost_usd or 0 for e in journal.entries if e.reply and not e.reply.reused
        )
        self.known = {e.key: e.reply for e in journal.entries if e.key and e.reply}
        self.journalled = {(e.arm, e.key) for e in journal.entries if e.key and e.reply}
        self.in_flight: dict[str, asyncio.Event] = {}
        self._halted = asyncio.Event()
        self._endpoints: dict[str, Endpoint] = {}
        self._shelves: dict[str, Shelf] = {}

    def shelf(self, name: str) -> Shelf:
        if name not in self._shelves:
            self._shelves[name] = Shelf(self.store.path("replies", name))
        return self._shelves[name]

    def halt(self, reason: str) -> None:
        """Send nothing more. Calls in flight still end, and are kept."""
        self.stopped = self.stopped or reason
        self._halted.set()

    def go_on(self) -> None:
        if self.stopped:
            raise Stopped(self.stopped)

    async def pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halted.wait(), seconds)

    async def retry(
        self, server: str, attempt: Callable[[Wire], Awaitable[T]], subject: str = "", stateful: bool = False
    ) -> T:
        """The result of the first attempt that works; otherwise the last `CallError` is raised."""
        policy = self.policy
        if server not in self._endpoints:
            self._endpoints[server] = Endpoint(self.concurrency, policy)
        endpoint = self._endpoints[server]
        error: CallError | None = None
        time_left = policy.deadline_s
        for number in range(1, policy.attempts + 1):
            await endpoint.enter()
            sent_at = time.monotonic()
            try:
                if self.stopped:
                    break
                async with asyncio.timeout(min(policy.timeout_s, time_left)):
                    result = await attempt(self.wire)
                endpoint.succeeded()
                return result
            except TimeoutError:
                waited = time.monotonic() - sent_at
                error = CallError(
                    f"No whole reply in {waited:.1f} s (run.retry.timeout_s).", maybe_billed=True
                )
            except CallError as caught:
                error = caught
            finally:
                endpoint.leave()
            if error.action == "stop":
                self.halt(f"{server} refused the run. {error.reason}")
            if error.action != "retry":
                break
            delay = policy.delay(number, error.retry_after)
            time_left -= time.monotonic() - sent_at + delay
            last = number >= min(policy.attempts, error.attempts or number + 1) or time_left <= 0
            if endpoint.failed(error, subject, sent_at, number, last):
                self.halt(f"{server} is not answering. {error.reason}")
            if last or (stateful and not error.never_ran):
                break
            await self.pause(delay)
        raise error or Stopped(self.stopped)

    async def require(self, server: str, attempt: Callable[[Wire], Awaitable[T]]) -> T:
        """A free call that the run cannot do without."""
        try:
            return await self.retry(server, attempt)
        except CallError as error:
            raise Stopped(self.stopped or f"{server}: {error.reason}") from None

    async def close(self) -> None:
        await self.wire.close()
        for shelf in self._shelves.values():
            shelf.close()
        if self.budget:
            self.budget.close()


@dataclass(slots=True)
class Caller:
    """The job's calls, on behalf of one arm's ingest, or of one answer or verdict."""

    calls: Calls
    kind: Literal["ingest", "search", "answer", "judge"]
    arm: str
    case: str | None = None
    repeat: int = 0
    hold: Hold | None = None

    def for_search(self) -> "Caller":
        """For a call that serves an answer without being it."""
        return replace(self, kind="search")

    def reusable(self, shelf: str, key: str | None) -> Reply | None:
        if key is None:
            return None
        calls = self.calls
        return calls.known.get(key) or (calls.shelf(shelf).get(key) if calls.reuse else None)

    def already_counted(self, shelf: str, key: str | None) -> Estimate | None:
        """The estimate for a call that is paid for, or that the plan in hand has counted once."""
        if self.reusable(shelf, key):
            return Estimate(paid=1)
        planned = self.calls.planned
        if key and planned is not None:
            if key in planned:
                return Estimate(shared=1)
            planned.add(key)
        return None

    async def send(self, call: Call) -> Reply | Failure:
        calls, key = self.calls, call.key
        if key is None:
            return self.record(await self._buy(call))
        while key in calls.in_flight:
            await calls.in_flight[key].wait()
        if reply := self.reusable(call.shelf, key):
            return self.record(amend(reply, reused=True), key)
        ended = calls.in_flight[key] = asyncio.Event()
        try:
            if not (calls.parallel and calls.reuse):
                return self.record(await self._buy(call), key)
            async with calls.store.lock(f"call-{key[:3]}"):
                calls.shelf(call.shelf).refresh()
                reply = self.reusable(call.shelf, key)
                return self.record(amend(reply, reused=True) if reply else await self._buy(call), key)
        finally:
            del calls.in_flight[key]
            ended.set()

    def record(self, outcome: Reply | Failure, key: str | None = None) -> Reply | Failure:
        """Journal an outcome. Answers are left to the engine, which gets them whole from the system."""
        calls = self.calls
        if self.kind == "answer" or (self.arm, key) in calls.journalled:
            return outcome
        entry = Entry(self.kind, self.arm, self.case, self.repeat, key)
        if isinstance(outcome, Failure):
            calls.journal.append(amend(entry, failure=outcome))
            return outcome
        calls.journal.append(amend(entry, reply=outcome))
        if key:
            calls.journalled.add((self.arm, key))
        return outcome

    async def _buy(self, call: Call) -> Reply | Failure:
        calls = self.calls
        if calls.planned is not None:
            raise RuntimeError("A system tried to make a paid call while its run was only being planned.")
        if calls.budget and self.hold is None:
            async with calls.budget.hold(call.bound_usd) as hold:
                return await replace(self, hold=hold)._buy(call)
        subject = call.subject or self.case or call.key or ""
        try:
            reply = await calls.retry(
                call.server, lambda wire: self._attempt(call, wire), subject, call.stateful
            )
        except CallError as error:
            return Failure(error.reason, error.action == "fail", error.response)
        if call.key and (calls.reuse or self.kind != "answer"):
            calls.known[call.key] = reply
        if call.key:
            try:
                calls.shelf(call.shelf).put(call.key, reply)
            except OSError as error:  # the journal may still have room for it
                calls.halt(f"Cannot write to the data store: {error}. Free some space.")
        return reply

    def _record_discarded(self, usage: Usage, reason: str) -> None:
        entry = Entry(
            "retry", self.arm, self.case, self.repeat, reply=Reply(usage=usage), failure=Failure(reason)
        )
        self.calls.journal.append(entry)

    async def _attempt(self, call: Call, wire: Wire) -> Reply:
        calls, hold = self.calls, self.hold
        if calls.budget and hold:
            await calls.budget.promise(hold, call.bound_usd)
        cost: float | None = None  # unless told, the budget assumes the worst
        started = time.perf_counter()
        try:
            reply = await call.attempt(wire)
            cost = reply.usage.cost_usd
            calls.spent_usd += cost or 0
            return amend(reply, latency_s=round(reply.latency_s or time.perf_counter() - started, 5))
        except CallError as error:
            cost = None if error.maybe_billed else 0.0
            if error.usage and error.usage.cost_usd is not None:
                cost = error.usage.cost_usd
            if error.usage and cost and error.usage.cost_usd:
                calls.spent_usd += cost
                self._record_discarded(error.usage, error.reason)
            elif call.bills_failures and cost is None:
                self._record_discarded(error.usage or Usage(), error.reason)
            raise
        except asyncio.CancelledError:
            if call.bills_failures:
                self._record_discarded(Usage(), "It timed out, or was interrupted.")
            raise
        finally:
            if calls.budget and hold:
                calls.budget.settle(hold, call.bound_usd, call.bound_usd if cost is None else cost)
