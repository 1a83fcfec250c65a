"""Calling a user's function, which may block, wait or yield its result in pieces."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from itertools import islice
from typing import Any

from evalkit.calls.retry import CallError
from evalkit.plugins import describe_error

_MOST_PIECES = 1_000_000
_BUGS = (
    LookupError,
    TypeError,
    AttributeError,
    NameError,
    ValueError,
    ArithmeticError,
    AssertionError,
    ImportError,
)


async def call_in_thread(call: Callable[[], Any]) -> Any:
    """The call's result, awaited if need be. The thread is a daemon, so one that hangs cannot keep the process alive."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            is_passed_on = isinstance(error, Exception) and not isinstance(error, StopIteration)
            future.set_exception(error if is_passed_on else RuntimeError(repr(error)))

    threading.Thread(target=work, daemon=True).start()
    result = await asyncio.wrap_future(future)
    return await result if inspect.isawaitable(result) else result


async def pieces_of(stream: Iterator[Any] | AsyncIterator[Any]) -> list[Any]:
    """All that a generator yields."""
    if isinstance(stream, Iterator):
        pieces = await call_in_thread(lambda: list(islice(stream, _MOST_PIECES + 1)))
    else:
        pieces = []
        async for piece in stream:
            pieces.append(piece)
            if len(pieces) > _MOST_PIECES:
                break
    if len(pieces) > _MOST_PIECES:
        raise ValueError(f"it yields more than {_MOST_PIECES:,} pieces")
    return pieces


def failed_call(name: str, error: Exception) -> CallError:
    """The failure of an attempt in which the user's function raised."""
    return CallError(
        f"{name} raised {describe_error(error)}", lost=True, is_outage_like=not isinstance(error, _BUGS)
    )
