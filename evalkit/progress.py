"""Progress bars and notices, on standard error."""

import re
import sys
from typing import Any

from tqdm import tqdm

from evalkit.secrets import redact

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that nobody's text can drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def bar(description: str, total: float | None, unit: str, **options: Any) -> tqdm:
    """A progress bar that also suits a log file."""
    live = sys.stderr.isatty()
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
    tqdm.write(printable(redact(text)), file=sys.stderr)
