"""Raised, lowered and struck-out text, marked so that digits do not run together: 10 to the 6 is not 106."""

import re

# The ends of raised and of lowered text, and a fraction's. Unicode keeps these for a program's own use.
_UP, _UP_END, _DOWN, _DOWN_END, _EDGE = _MARKS = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3", "\ufdd4"
_MARK = re.compile(f"[{''.join(_MARKS)}]+")
_POWER = re.compile(rf"(?<=[\d)]){_DOWN_END}?{_UP}(?=[-−+]?\d|[a-z]{_UP_END})")
_BETWEEN_DIGITS = re.compile(rf"(?<=\d){_MARK.pattern}(?=\d)")


def styled(text: str, *, raised: bool = False, lowered: bool = False, struck: bool = False) -> str:
    """A run of text with marks for its style. Pass the joined runs through `resolved`."""
    if not text.strip():
        return text
    if raised or lowered:
        text = f"{_UP}{text}{_UP_END}" if raised else f"{_DOWN}{text}{_DOWN_END}"
    return f"~~{text}~~" if struck else text


def resolved(text: str) -> str:
    """The text with a caret before each power, and a space where two numbers would touch."""
    text = text.replace("~~~~", "").replace(_UP_END + _UP, "").replace(_DOWN_END + _DOWN, "")
    return _MARK.sub("", _BETWEEN_DIGITS.sub(" ", _POWER.sub("^", text)))


def fraction(numerator: str, denominator: str) -> str:
    top, bottom = (
        part if part.isalnum() else f"({part})" for part in (numerator.strip(), denominator.strip())
    )
    return f"{_EDGE}{top}/{bottom}{_EDGE}"
