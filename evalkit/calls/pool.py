import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def run_all(items: Iterable[T], work: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """Work through `items` in order. After an error, work in hand ends first: it may be paid for."""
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
