"""Running work that waits for batches: all of it is under way at once, but only so much is active."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_SETTLE_S = 0.05
_PATIENCE_S = 30.0


@dataclass(slots=True)
class _Worker:
    has_slot: bool = True
    waits: int = 0


_current: ContextVar[_Worker | None] = ContextVar("worker", default=None)


class Workers:
    """Each piece of work holds one of `concurrency` slots, except while it is `waiting`."""

    def __init__(self, concurrency: int) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._active = 0  # those that hold a slot or want one
        self._changed_at = time.monotonic()

    async def _take_slot(self) -> None:
        self._active += 1
        try:
            await self._slots.acquire()
        except asyncio.CancelledError:
            self._active -= 1
            raise

    def _free_slot(self) -> None:
        self._active -= 1
        self._changed_at = time.monotonic()
        self._slots.release()

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Let other work have this one's slot while it waits for a batch, or for something that does."""
        worker = _current.get()
        if worker is None:
            yield
            return
        worker.waits += 1
        if worker.has_slot:
            worker.has_slot = False
            self._free_slot()
        try:
            yield
        finally:
            if worker.waits == 1:
                await self._take_slot()
                worker.has_slot = True
            worker.waits -= 1

    async def run_all(self, items: Iterable[T], work: Callable[[T], Awaitable[None]]) -> None:
        """Like `pool.run_all`, but another item is started whenever one waits."""
        errors: list[Exception] = []

        async def run(item: T) -> None:
            worker = _Worker()
            _current.set(worker)
            try:
                await work(item)
            except Exception as error:
                errors.append(error)
            finally:
                worker.waits += 1  # so that a task which it left behind takes no slot
                if worker.has_slot:
                    worker.has_slot = False
                    self._free_slot()

        async with self.waiting(), asyncio.TaskGroup() as group:
            for item in items:
                await self._take_slot()
                if errors:
                    self._free_slot()
                    break
                group.create_task(run(item))
        if errors:
            raise errors[0]

    async def until_all_wait(self) -> None:
        """Return once no work can add to a batch, or once none has for a while: it may be waiting in its own way."""
        while True:
            await asyncio.sleep(_SETTLE_S)
            if time.monotonic() - self._changed_at >= (_PATIENCE_S if self._active else _SETTLE_S):
                return
