"""Secrets come from the environment, and are removed from anything that a server echoes."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from evalkit.errors import ConfigError

SECRET_NAME = re.compile(
    r"authorization|cookie|secret|passw|jwt|credential|api[-_]?key|(?:^|[-_])(?:auth|token|key)$",
    re.IGNORECASE,
)
_SHORTEST = 8  # masking a shorter value would damage ordinary text
_spellings: set[str] = set()


def remember(secret: str) -> str:
    """Register a secret for `redact`, and return it."""
    if len(secret) >= _SHORTEST:
        _spellings.update((secret, quote(secret, safe=""), json.dumps(secret)[1:-1]))
    return secret


def read_secret(variable: str, purpose: str) -> str:
    """Read and register a secret. Raises `ConfigError` if its variable is not set."""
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


def named_strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each string in a nest of settings, with the key that it stands under."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from named_strings(item, str(name))
    elif isinstance(value, str):
        yield key, value


def refuse_written_secrets(settings: Any, url: str, advice: str) -> None:
    """Raise ValueError for a secret that would be saved with the run. A template only names one."""
    parts = urlsplit(url)
    for key, text in [
        *named_strings(settings),
        *parse_qsl(parts.query),
        ("password", parts.netloc.rpartition("@")[0]),
    ]:
        if text and SECRET_NAME.search(key) and "{{" not in text:
            raise ValueError(f"'{key}' would be saved with the run. Put it in .env, and {advice}")


def redact(text: str) -> str:
    """Replace each registered secret in the text."""
    for secret in _spellings:
        text = text.replace(secret, "[redacted]")
    return text
