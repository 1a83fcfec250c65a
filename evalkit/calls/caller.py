"""Sending a paid call: reuse a stored reply, or reserve money, send, retry and journal."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from msgspec import structs

from evalkit import progress
from evalkit.calls.batch_api import BatchApi
from evalkit.calls.budget import Reservation
from evalkit.calls.call import Attempt, Call, R
from evalkit.calls.estimate import Estimate
from evalkit.calls.http import HttpClient
from evalkit.calls.meter import Meter
from evalkit.calls.retry import CallError
from evalkit.calls.session import Session
from evalkit.records import Entry, Failure, Reply
from evalkit.store.reply_cache import ReplyCache

_CLAIM_POLL_S = 0.05
_CLAIM_NOTICE_S = 60

_Buy = Callable[[Meter], Awaitable[Reply]]
"""Gets a reply, with any retries, and stores it. Raises the last `CallError` if it cannot."""


@dataclass(slots=True)
class Caller:
    """Sends calls through a session, and says in the journal whom they were for.

    Outside a run, `Caller(session)` is enough. The engine fills in the arm, the case and the repeat.
    """

    session: Session
    kind: Literal["ingest", "search", "answer", "judge", "other"] = "other"
    arm: str = ""
    case: str | None = None
    repeat: int = 0
    reservation: Reservation | None = None  # money already set aside; without it, each call reserves its own
    accepts: Callable[[str], bool] | None = None  # a model's reply that it refuses is a failure, and not kept
    replies: list[Reply] = field(default_factory=list)  # those that went into the answer that it is for

    def for_search(self) -> "Caller":
        """A caller for a call that serves an answer without being it, such as a query's embedding."""
        return replace(self, kind="search")

    def accepting(self, check: Callable[[str], bool]) -> "Caller":
        """A caller that takes only the replies whose text passes `check`."""
        return replace(self, accepts=check)

    def estimate_if_covered(self, cache: str, key: str | None) -> Estimate | None:
        """The estimate for a call that is paid for, or that this plan has counted. None for any other."""
        if reply := self.session.cached_reply(cache, key):
            return Estimate(paid=1, reply=reply)
        planned = self.session.planned_keys
        if key and planned is not None:
            if key in planned:
                return Estimate(shared=1)
            planned.add(key)
        return None

    async def send(self, call: Call[R], attempt: Attempt[R]) -> Reply | Failure:
        """Return the call's stored reply, or buy one by running `attempt` on its request until it works.

        Raises `Stopped` if the budget is reached, or the session was stopped before it could be sent.
        """
        buy = partial(self._send_now, call, attempt)
        if call.key is None:
            return self.record(await self._buy(call, buy))
        if call.shared_context and not self.session.cached_reply(call.cache, call.key):
            async with self.session.after_first_call(call.cache, call.shared_context):
                return await self._send_once(call, call.key, buy)
        return await self._send_once(call, call.key, buy)

    async def send_in_batch(
        self, call: Call[R], api: BatchApi, check: Callable[[Reply], None]
    ) -> Reply | Failure:
        """Like `send`, but the reply is bought in a batch. `check` raises `CallError` for one that will not do."""
        session, key = self.session, call.key
        assert key
        buy = partial(session.batch_queue(api, call.cache).buy, key, call.request, check)
        async with session.workers.waiting():
            # Equal requests share an outcome, even a failure, since asking in turn could take a day each.
            while first := session.batched_calls.get(key):
                if isinstance(shared := await asyncio.shield(first), Reply):
                    return self.record(structs.replace(shared, reused=True), key)
                if shared:
                    return self.record(shared, key)
            outcome, session.batched_calls[key] = None, asyncio.Future()
            try:
                outcome = await self._send_once(call, key, buy, claim=False)  # a batch's ticket is its claim
                return outcome
            finally:
                session.batched_calls.pop(key).set_result(outcome)

    async def _send_once(self, call: Call[R], key: str, buy: _Buy, claim: bool = True) -> Reply | Failure:
        """Buy the reply unless another task, or another process, has bought it or is buying it."""
        session = self.session
        while key in session.in_flight:
            await session.in_flight[key].wait()
        if collected := session.collected.pop(key, None):
            return self.record(collected, key)
        if reply := session.cached_reply(call.cache, key):
            return self.record(structs.replace(reply, reused=True), key)
        ended = session.in_flight[key] = asyncio.Event()
        try:
            if not (claim and session.reuse) or session.planned_keys is not None:
                return self.record(await self._buy(call, buy), key)
            cache = await self._claimed_cache(call, key)
            try:
                cache.refresh()
                if reply := cache.get(key):
                    return self.record(structs.replace(reply, reused=True), key)
                return self.record(await self._buy(call, buy), key)
            finally:
                cache.claims.release(key)
        finally:
            del session.in_flight[key]
            ended.set()

    async def _claimed_cache(self, call: Call[R], key: str) -> ReplyCache:
        """The call's cache, once this process has the claim on the key."""
        session, notice_at = self.session, time.monotonic() + _CLAIM_NOTICE_S
        cache = session.cache(call.cache)
        while not cache.claims.take(key):
            session.raise_if_stopped()
            if time.monotonic() > notice_at:
                notice_at += session.policy.deadline_s
                progress.say(
                    f"Waiting for another process, which is buying the same reply from {call.server}."
                )
            await asyncio.sleep(_CLAIM_POLL_S)
        return cache

    def record(self, outcome: Reply | Failure, key: str | None = None) -> Reply | Failure:
        """Journal an outcome, and return it. The engine journals answers, once the system has finished them."""
        session = self.session
        if self.kind == "answer" and isinstance(outcome, Reply):
            self.replies.append(outcome)
        if self.kind == "answer" or (self.arm, key) in session.journalled:
            return outcome
        entry = Entry(self.kind, self.arm, self.case, self.repeat, key)
        if isinstance(outcome, Failure):
            session.journal.append(structs.replace(entry, failure=outcome))
            return outcome
        session.journal.append(structs.replace(entry, reply=outcome))
        if key:
            session.journalled.add((self.arm, key))
        return outcome

    async def _buy(self, call: Call[R], buy: _Buy) -> Reply | Failure:
        session = self.session
        if session.planned_keys is not None:
            raise RuntimeError("A system tried to make a paid call while its run was only being planned.")
        if session.budget and self.reservation is None:
            async with session.budget.reserve(call.bound_usd) as reservation:
                return await replace(self, reservation=reservation)._buy(call, buy)
        meter = Meter(session, call, self.reservation, (self.arm, self.case, self.repeat, call.key))
        try:
            reply = await buy(meter)
        except CallError as error:
            return Failure(error.reason, error.action == "fail", error.response)
        if call.key and (session.reuse or self.kind != "answer"):
            session.own_replies[call.key] = reply
        return reply

    async def _send_now(self, call: Call[R], attempt: Attempt[R], meter: Meter) -> Reply:
        subject = call.shared_context or self.case or call.key or ""
        timed = partial(_timed, attempt, call.request)
        reply = await self.session.retry(call.server, timed, subject, call.stateful, meter)
        if call.key:
            self.session.keep(call.cache, call.key, reply)
        return reply


async def _timed(attempt: Attempt[R], request: R, http: HttpClient) -> Reply:
    started = time.perf_counter()
    reply = await attempt(request, http)
    return structs.replace(reply, latency_s=round(reply.latency_s or time.perf_counter() - started, 5))
