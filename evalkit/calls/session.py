"""The state that a set of calls share: the store, the journal, the budget and the servers' health."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Self, TypeVar

from evalkit.calls.budget import Budget
from evalkit.calls.endpoint import Endpoint
from evalkit.calls.http import HttpClient
from evalkit.calls.retry import CallError, RetryPolicy
from evalkit.errors import Stopped
from evalkit.records import Reply
from evalkit.store.data import Store
from evalkit.store.journal import Journal
from evalkit.store.reply_cache import ReplyCache

T = TypeVar("T")


class Session:
    """Everything needed to spend money safely, with or without a run.

    A run gives it the run folder's journal. Anything else can leave that out, and still has its replies
    reused, its failures retried and its spending capped:

        async with Session(Store.of_project(Path.cwd()), budget=Budget(1.00)) as session:
            await model.connect(session, {"text"})
            reply = await model.complete(ModelRequest("Why is the sky blue?"), Caller(session))
    """

    def __init__(
        self,
        store: Store,
        journal: Journal | None = None,
        policy: RetryPolicy | None = None,
        *,
        budget: Budget | None = None,
        concurrency: int = 8,
        reuse: bool = True,
        parallel: bool = False,
        planned_keys: set[str] | None = None,
    ) -> None:
        """The session closes the budget. The journal stays its owner's.

        `parallel` says that other processes may be about to make the same calls. `planned_keys` makes it a
        dry run, which buys nothing: the set collects the calls that have been counted, so none counts twice.
        """
        self.store = store
        self.journal = journal or Journal(None)
        self.policy = policy or RetryPolicy()
        self.budget = budget
        self.concurrency = concurrency
        self.reuse = reuse
        self.parallel = parallel
        self.planned_keys = planned_keys
        self.http = HttpClient()
        self.stopped: str | None = None  # why it sends nothing more
        self.spent_usd = self.journal.spent_usd()
        keyed = [entry for entry in self.journal.entries if entry.key and entry.reply]
        self.own_replies = {entry.key: entry.reply for entry in keyed}  # reused even with `reuse` off
        self.journalled = {(entry.arm, entry.key) for entry in keyed}
        self.in_flight: dict[str, asyncio.Event] = {}  # by key; set when that call ends
        self._stop_event = asyncio.Event()
        self._endpoints: dict[str, Endpoint] = {}
        self._caches: dict[str, ReplyCache] = {}
        self._first_calls: dict[tuple[str, str], asyncio.Event] = {}
        self._estimated_contexts: set[tuple[str, str]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.http.close()
        for cache in self._caches.values():
            cache.close()
        if self.budget:
            self.budget.close()

    def cache(self, name: str) -> ReplyCache:
        """Open the reply cache of one model or service."""
        if name not in self._caches:
            self._caches[name] = ReplyCache(self.store.path("replies", name))
        return self._caches[name]

    def cached_reply(self, cache: str, key: str | None) -> Reply | None:
        """The reply that is already paid for under this key, if there is one that may be reused."""
        if key is None:
            return None
        return self.own_replies.get(key) or (self.cache(cache).get(key) if self.reuse else None)

    def repeats_context(self, cache: str, context: str) -> bool:
        """For estimates: True if this context was counted before, so the provider may have cached it."""
        is_repeat = (cache, context) in self._estimated_contexts
        self._estimated_contexts.add((cache, context))
        return is_repeat

    @asynccontextmanager
    async def after_first_call(self, cache: str, context: str) -> AsyncIterator[None]:
        """Let one call with this context end before the others start, so that they hit the provider's cache."""
        if first := self._first_calls.get((cache, context)):
            await first.wait()
        ended = self._first_calls.setdefault((cache, context), asyncio.Event())
        try:
            yield
        finally:
            ended.set()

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
    ) -> T:
        """Return the result of the first attempt that works, or raise the last `CallError`.

        Nothing is cached or journalled, so use it directly only for free calls. `subject` names what the call
        is about, to tell a broken server from one bad document. A `stateful` call is sent again only if the
        server never ran it.
        """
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
                    result = await attempt(self.http)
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
                self.stop(f"{server} refused the run. {error.reason}")
            if error.action != "retry":
                break
            delay = policy.delay(number, error.retry_after)
            time_left -= time.monotonic() - sent_at + delay
            is_last = number >= min(policy.attempts, error.attempts or policy.attempts) or time_left <= 0
            if endpoint.failed(error, subject, sent_at, number, is_last):
                self.stop(f"{server} is not answering. {error.reason}")
            if is_last or (stateful and not error.never_ran):
                break
            await self.pause(delay)
        raise error or Stopped(self.stopped)

    async def retry_or_stop(self, server: str, attempt: Callable[[HttpClient], Awaitable[T]]) -> T:
        """Like `retry`, for a free call that nothing can go on without: its failure raises `Stopped`."""
        try:
            return await self.retry(server, attempt)
        except CallError as error:
            raise Stopped(self.stopped or f"{server}: {error.reason}") from None
