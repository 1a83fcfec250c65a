"""One call to a model or a service, described as data."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from msgspec import Struct

from evalkit.calls.http import HttpClient
from evalkit.records import Reply

R = TypeVar("R")

Attempt = Callable[[R, HttpClient], Awaitable[Reply]]
"""Sends a request once, and returns the reply or raises `CallError`. It never retries."""


class Call(Struct, Generic[R], frozen=True, gc=False):
    """A request, with what the session needs to cache, budget and retry it.

    It holds no function and no secret, so it can be saved and sent later.
    """

    server: str  # calls to one server share a concurrency limit and a record of its health
    request: R
    cache: str = ""  # the name of the reply cache that keeps its reply
    key: str | None = None  # a digest of the whole request and the repeat; None if it is never reused
    bound_usd: float = 0.0  # the most that one attempt can cost
    shared_context: str = ""  # names the documents in it that other calls repeat
    stateful: bool = False  # sending it twice would add a turn to a conversation
    bills_failures: bool = False  # a failed attempt may have cost money that the server does not report
