"""Checking JSON against an SDK's TypedDicts, with no key that they do not name."""

from collections.abc import Iterator
from functools import cache

from pydantic import ConfigDict, TypeAdapter


@cache
def _adapter(kind):
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True, extra="forbid"))


def _exhaust(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict | list | Iterator):
        for item in value.values() if isinstance(value, dict) else value:
            _exhaust(item)


def check(kind, body):
    _exhaust(_adapter(kind).validate_python([body], extra="forbid"))
