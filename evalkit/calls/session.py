"""The state that a set of calls share: the store, the journal, the budget and the servers' health."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from functools import partial
from typing import Self, TypeVar

from msgspec.structs import replace

from evalkit.calls.batch_api import BatchApi
from evalkit.calls.batch_queue import BatchQueue
from evalkit.calls.batch_tracker import BatchTracker
from evalkit.calls.budget import Budget, Reservation
from evalkit.calls.pool import run_all
from evalkit.calls.retry import RetryPolicy
from evalkit.calls.sender import KnownServers, Sender
from evalkit.calls.workers import Workers
from evalkit.errors import file_problem
from evalkit.records import Entry, Failure, Reply
from evalkit.store.attempts import AttemptLog
from evalkit.store.data import Store
from evalkit.store.journal import Journal
from evalkit.store.masked import unmasked
from evalkit.store.reply_cache import ReplyCache
from evalkit.store.tickets import Tickets

T = TypeVar("T")


class Session(Sender):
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
        attempts: AttemptLog | None = None,
        concurrency: int = 8,
        reuse: bool = True,
        known: KnownServers | None = None,
        planned_keys: set[str] | None = None,
        batch: bool = False,
    ) -> None:
        """The session closes the budget. The journal and the log of `attempts` stay their owner's.

        `planned_keys` makes it a dry run, which buys nothing: the set collects the calls that have been
        counted, so none counts twice. With `batch`, models' replies are bought through their batch APIs.
        """
        super().__init__(policy, concurrency, known)
        self.store = store
        self.journal = journal or Journal(None)
        self.budget = budget
        self.attempts = budget.attempts if budget else attempts or AttemptLog()
        self.reuse = reuse
        self.planned_keys = planned_keys
        self.batch = batch
        self.tickets = Tickets(store, self.attempts.folder)
        self.collected: dict[str, Reply | Failure] = {}  # from an earlier command's batches, until asked for
        self.batched_calls: dict[str, asyncio.Future[Reply | Failure | None]] = {}  # by key, until they end
        self.workers = Workers(concurrency)
        self._batch_queues: dict[str, BatchQueue] = {}
        entries = self.journal.entries
        keyed = [entry for entry in entries if entry.key and entry.reply and entry.kind != "retry"]
        self.own_replies = {entry.key: entry.reply for entry in keyed}  # reused even with `reuse` off
        self.journalled = {(entry.arm, entry.key) for entry in keyed}
        self.unusable_replies = Counter((e.arm, e.case, e.repeat, e.key) for e in entries if e.unusable)
        self.in_flight: dict[str, asyncio.Event] = {}  # by key; set when that call ends
        self._caches: dict[str, ReplyCache] = {}
        self._first_calls: dict[tuple[str, str], asyncio.Event] = {}
        self._estimated_contexts: set[tuple[str, str]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for queue in self._batch_queues.values():
            await queue.close()
        await self.http.close()
        for cache in self._caches.values():
            cache.close()
        if self.budget:
            self.budget.close()

    @property
    def spent_usd(self) -> float:
        """What has been billed, in this session and in earlier ones of its run."""
        return self.attempts.billed_usd

    def cache(self, name: str) -> ReplyCache:
        """Open the reply cache of one model or service."""
        if name not in self._caches:
            self._caches[name] = ReplyCache(self.store.path("replies", name))
        return self._caches[name]

    def cached_reply(self, cache: str, key: str | None) -> Reply | None:
        """The reply that is already paid for under this key, if there is one that may be reused."""
        if key is None:
            return None
        if own := self.own_replies.get(key):
            return unmasked(own)
        return self.cache(cache).get(key) if self.reuse else None

    def keep(self, cache: str, key: str, reply: Reply) -> None:
        """Put a reply that was paid for in the data store."""
        try:
            self.cache(cache).put(key, reply)
        except OSError as error:  # the journal may still have room for it
            self.stop(file_problem(error))

    def _keep_batched(self, cache: str, key: str, reply: Reply) -> None:
        self.keep(cache, key, reply)
        if (
            not self.reuse
        ):  # a resume then looks only in the journal, and its call may not get there for hours
            self.journal.append(Entry("other", "", key=key, reply=replace(reply, reused=True)))

    def tracker(self, api: BatchApi) -> BatchTracker:
        return BatchTracker(api, self, self.tickets, self._keep_batched)

    def batch_queue(self, api: BatchApi, cache: str) -> BatchQueue:
        """The queue of the calls whose replies go in this cache."""
        if cache not in self._batch_queues:
            stored = self.cache(cache) if self.reuse else None
            lock = partial(self.store.lock, f"batches-{cache}")
            self._batch_queues[cache] = BatchQueue(self.tracker(api), self.workers, cache, stored, lock)
        return self._batch_queues[cache]

    async def run_all(self, items: Iterable[T], work: Callable[[T], Awaitable[None]]) -> None:
        """Work on `concurrency` items at a time. Those that are waiting for a batch do not count."""
        await (self.workers.run_all(items, work) if self.batch else run_all(items, work, self.concurrency))

    async def run_steps(self, steps: Iterable[T], work: Callable[[T], Awaitable[None]]) -> None:
        """Take an item's independent steps in turn or, so that they share a wave of batches, together."""
        if self.batch:
            await self.workers.run_all(steps, work)
        else:
            for step in steps:
                await work(step)

    def reserve(self, bound: float) -> AbstractAsyncContextManager[Reservation | None]:
        """Set money aside from the budget, if there is one."""
        if self.budget is None:
            return nullcontext()
        return self._reserve_waiting(self.budget, bound) if self.batch else self.budget.reserve(bound)

    @asynccontextmanager
    async def _reserve_waiting(self, budget: Budget, bound: float) -> AsyncIterator[Reservation]:
        async with AsyncExitStack() as stack:
            async with self.workers.waiting():  # the money may be held by calls that wait for their batch
                reservation = await stack.enter_async_context(budget.reserve(bound))
            yield reservation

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
