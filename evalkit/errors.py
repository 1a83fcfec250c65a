"""Errors that reach the user as a message and an exit status, never as a traceback."""

import difflib
import errno
from collections.abc import Iterable

DONE, GATE_FAILED, BAD_INPUT, INCOMPLETE = 0, 1, 2, 3


class EvalkitError(Exception):
    """The base of the errors that are shown as a message. `status` is the exit status."""

    status = BAD_INPUT


class ConfigError(EvalkitError):
    """Bad config or input. The message names the fix."""


class DamagedFile(ConfigError):
    """A file that evalkit wrote is not whole, as after a power cut or a broken copy."""


class Stopped(EvalkitError):
    """The run cannot go on now, and can be resumed."""

    status = INCOMPLETE


class Caution(str):
    """The text of a warning that changes what the figures mean. Reports show it beside the verdict."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid name, or all of them when none is near."""
    names = sorted(set(valid))
    near = difflib.get_close_matches(name, names, n=1) or [n for n in names if name.lower() in n.lower()]
    if near:
        return f"Did you mean '{near[0]}'?"
    listed = [*names[:25], "..."] if len(names) > 25 else names
    return f"Choose from: {', '.join(listed)}." if names else ""


def some(names: Iterable[str], most: int = 3) -> str:
    """The first few names, for a message."""
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def missing_extra(extra: str, purpose: str) -> ConfigError:
    """The error for a feature whose optional dependencies are not installed."""
    return ConfigError(
        f"{purpose} needs the '{extra}' extra. In evalkit's checkout, run: pip install \".[{extra}]\""
    )


def file_problem(error: OSError) -> str:
    """An operating system's error as a sentence, with its cause and its fix where they are known."""
    place = error.filename or "a file"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"Cannot write {place}: {error.strerror}. The disk or its quota is full, so free some space."
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        cause = (
            "is on a read-only file system"
            if error.errno == errno.EROFS
            else "is read-only, or closed to this user"
        )
        return (
            f"Cannot use {place}: it {cause} ({error.strerror}). Allow access to it, or choose another place: "
            "EVAL_DATA_DIR for the data store, and hydra.run.dir or hydra.sweep.dir for results."
        )
    return f"Cannot read or write a file: {error}."
