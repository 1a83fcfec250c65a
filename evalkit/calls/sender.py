"""Sending with retries, within each server's limits, until told to stop."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from evalkit.calls.endpoint import Endpoint, Tries
from evalkit.calls.http import HttpClient
from evalkit.calls.retry import CallError, RetryPolicy
from evalkit.calls.timeouts import AwakeTimeout
from evalkit.errors import Stopped
from evalkit.records import Reply

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)


class Accounting(Protocol[T_contra]):
    """What is told of each attempt at a paid call. `calls.meter.Meter` is one."""

    async def sending(self) -> None: ...

    def succeeded(self, result: T_contra) -> None: ...

    def failed(self, error: CallError) -> None:
        """It may lower the error's `attempts`, or make its action `fail`, to end the retries."""


@dataclass
class KnownServers:
    """What one command has found out, for each of its sessions to start from."""

    answered: set[str] = field(default_factory=set)
    checked_embedders: set[str] = field(default_factory=set)  # by cache
    # Not in the data store, since a model in a folder can be trained further under the same name.
    local_rankings: dict[str, Reply] = field(default_factory=dict)


class Sender:
    """The part of a `Session` that knows servers, and nothing of stores or money."""

    def __init__(self, policy: RetryPolicy | None, concurrency: int, known: KnownServers | None) -> None:
        self.policy = policy or RetryPolicy()
        self.concurrency = concurrency
        self.http = HttpClient()
        self.stopped: str | None = None  # why it sends nothing more
        self.doubtful_failures = 0  # how many rejected cases are being asked again
        self.known = known or KnownServers()
        self._stop_event = asyncio.Event()
        self._endpoints: dict[str, Endpoint] = {}

    @property
    def outlasted_an_outage(self) -> bool:
        """True if a server went down and came back, so that calls which failed meanwhile would now work."""
        return any(endpoint.recoveries for endpoint in self._endpoints.values())

    def endpoint(self, server: str) -> Endpoint:
        if server not in self._endpoints:
            self._endpoints[server] = Endpoint(
                server, self.concurrency, self.policy, server in self.known.answered
            )
        return self._endpoints[server]

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight still end, and are kept."""
        self.stopped = self.stopped or reason
        self._stop_event.set()

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise Stopped(self.stopped)

    async def pause(self, seconds: float) -> None:
        """Sleep, but wake as soon as the session is stopped."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stop_event.wait(), seconds)

    async def retry(
        self,
        server: str,
        attempt: Callable[[HttpClient], Awaitable[T]],
        subject: str = "",
        stateful: bool = False,
        accounting: Accounting[T] | None = None,
    ) -> T:
        """Return the result of the first attempt that works, or raise the last `CallError`.

        Nothing is cached, and without `accounting` nothing is journalled, so use it directly only for free
        calls. `subject` names what the call is about, to tell a broken server from one bad document. A
        `stateful` call is sent again only if the server never ran it.
        """
        policy, endpoint, tries = self.policy, self.endpoint(server), Tries(subject)
        error: CallError | None = None
        time_left = policy.deadline_s
        while True:
            timeout = min(policy.timeout_s, time_left)
            await endpoint.enter()
            try:
                while (wait := endpoint.resume_at - time.monotonic()) > 0 and not self.stopped:
                    await self.pause(wait)
                if self.stopped:
                    break
                result = await self._attempt(attempt, tries, timeout, accounting)
                endpoint.succeeded(tries)
                if accounting and not endpoint.has_answered:
                    endpoint.has_answered = True
                    self.known.answered.add(server)
                return result
            except CallError as caught:
                error = caught
            finally:
                endpoint.leave()
            if error.action != "retry":
                self._note_rejection(endpoint, error, tries)
                break
            delay = policy.delay(tries.count, error.retry_after)
            used = min(time.monotonic() - tries.sent_at, timeout) + delay  # less any time asleep
            is_last = (
                tries.count >= min(policy.attempts, error.attempts or policy.attempts) or used >= time_left
            )
            if reason := endpoint.failed(error, tries, is_last):
                self.stop(reason)
            if endpoint.is_down and error.unreachable:  # no fault of this call's, so it loses no attempt
                tries.count -= 1
                continue
            if is_last or (stateful and not error.never_ran):
                break
            time_left -= used
            await self.pause(delay)
        raise error or Stopped(self.stopped)

    async def _attempt(
        self,
        attempt: Callable[[HttpClient], Awaitable[T]],
        tries: Tries,
        timeout: float,
        accounting: Accounting[T] | None,
    ) -> T:
        """Make one attempt, and account for it however it ends."""
        if accounting:
            await accounting.sending()
        tries.count += 1
        tries.sent_at = time.monotonic()
        tries.first_sent_at = tries.first_sent_at or tries.sent_at
        try:
            try:
                async with AwakeTimeout(timeout):
                    result = await attempt(self.http)
            except TimeoutError:
                reason = f"No whole reply in {timeout:.1f} s (run.retry.timeout_s)."
                raise CallError(reason, maybe_billed=True) from None
        except BaseException as error:
            if accounting:
                accounting.failed(
                    error if isinstance(error, CallError) else CallError("Interrupted.", lost=True)
                )
            raise
        if accounting:
            accounting.succeeded(result)
        return result

    def _note_rejection(self, endpoint: Endpoint, error: CallError, tries: Tries) -> None:
        if error.action == "stop":
            self.stop(f"{endpoint.name} refused the run. {error.reason}")
        elif reason := endpoint.rejected(error, tries, self.doubtful_failures):
            self.stop(reason)

    async def retry_or_stop(self, server: str, attempt: Callable[[HttpClient], Awaitable[T]]) -> T:
        """Like `retry`, for a free call that nothing can go on without: its failure raises `Stopped`."""
        try:
            return await self.retry(server, attempt)
        except CallError as error:
            raise Stopped(self.stopped or f"{server}: {error.reason}") from None
