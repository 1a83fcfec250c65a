"""Running asynchronous work."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


async def run_all(items: Iterable[T], work: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """Run `work` on each item. An error is raised only once the work in flight has ended: it may be paid for."""
    queue = iter(items)
    errors: list[Exception] = []

    async def worker() -> None:
        try:
            for item in queue:
                if errors:
                    return
                await work(item)
        except Exception as error:
            errors.append(error)

    await asyncio.gather(*(worker() for _ in range(concurrency)))
    if errors:
        raise errors[0]


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, which also works where an event loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)
