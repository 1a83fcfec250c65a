"""Progress bars and notices, on standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from evalkit.secrets import redact

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BRIEF_DELAY_S = 5
_said: list[set[str]] = []  # inside `briefly`, the last of them has the notices so far


@contextmanager
def briefly(said: set[str]) -> Iterator[None]:
    """For many small jobs: give each notice once, adding it to `said`, and show a bar only for slow work."""
    _said.append(said)
    try:
        yield
    finally:
        _said.pop()


def said() -> set[str]:
    """The notices that have been given inside `briefly`."""
    return _said[-1] if _said else set()


def printable(text: str) -> str:
    """Spell out control characters, so that nobody's text can drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def bar(description: str, total: float | None, unit: str, **options: Any) -> tqdm:
    """A progress bar that also suits a log file."""
    live = sys.stderr.isatty()
    if _said:
        options |= {"delay": _BRIEF_DELAY_S, "leave": False}
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        mininterval=0.2 if live else 10,  # a log file gets a line now and then
        dynamic_ncols=live,
        **options,
    )


def status_bar(description: str, total: float, unit: str, **options: Any) -> tqdm:
    """A progress bar whose postfix stands before the bar, so that a narrow terminal cuts the bar first."""
    layout = "{desc}: {n_fmt}/{total_fmt} [{elapsed}<{remaining}{postfix}] {bar}"
    return bar(description, total, unit, bar_format=layout, **options)


def say(text: str) -> None:
    """Print a notice on standard error, without breaking a progress bar."""
    if text not in said():
        said().add(text)
        tqdm.write(printable(redact(text)), file=sys.stderr)
