"""Secrets come from the environment, and are removed from anything that a server echoes."""

import json
import os
from urllib.parse import quote

from evalkit.errors import ConfigError

_SHORTEST = 8  # masking a shorter value would damage ordinary text
_spellings: set[str] = set()


def remember(secret: str) -> str:
    if len(secret) >= _SHORTEST:
        _spellings.update((secret, quote(secret, safe=""), json.dumps(secret)[1:-1]))
    return secret


def read_secret(variable: str, purpose: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise ConfigError(f"{purpose} needs {variable}. Set it in the environment or in .env.")
    return remember(value)


def read_token(variable: str, purpose: str) -> str:
    """A secret that can be sent in a header."""
    value = read_secret(variable, purpose)
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(f"{variable} holds a line break or a non-ASCII character. Copy it again.")
    return value


def redact(text: str) -> str:
    for secret in _spellings:
        text = text.replace(secret, "[redacted]")
    return text
