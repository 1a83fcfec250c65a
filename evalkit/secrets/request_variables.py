"""The environment variables that a request's templates name, and which of them are secrets."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

from evalkit.secrets.environment import read_secret
from evalkit.secrets.masking import MARK, SHORTEST_SECRET, remember
from evalkit.secrets.recognition import (
    CERTAIN_NAME,
    is_secret_name,
    looks_generated,
    may_hold_secret,
    named_strings,
    selects_data,
)

VARIABLE = re.compile(r"""\benv(?:\.|\[["'])(\w+)""")
_URL_VARIABLE = re.compile(r"[?&]([\w-]+)=\{\{\s*env\.(\w+)")


class RequestVariables:
    """The variables behind each `{{ env.NAME }}` in a URL and a nest of templates. `purpose` is for messages."""

    def __init__(self, url: str, templates: Any, purpose: str) -> None:
        self._url, self._purpose = url, purpose
        # Each with the header or field that it fills.
        self._named = [
            (name, key) for key, text in named_strings([url, templates]) for name in VARIABLE.findall(text)
        ]

    @cached_property
    def values(self) -> dict[str, str]:
        """By name. Secrets among them are masked in all output. Raises `ConfigError` if one is not set."""
        found = {}
        in_url = {name: key for key, name in _URL_VARIABLE.findall(self._url)}
        for name, key in self._named:
            value = os.environ.get(name, "")
            if not value or is_secret_name(name) or is_secret_name(key):
                value = read_secret(name, self._purpose)
            elif may_hold_secret(key or in_url.get(name, ""), value) or looks_generated(value):
                remember(value, name)
            found[name] = value
        return found

    def fingerprinted(self, headers: Collection[str], as_in_format_1: bool = False) -> dict[str, str]:
        """The values as cache keys hold them: a credential is left out, since a new token is no new build.

        Format 1's release also left out any of the `headers` that was not a plain word, such as a tenant's id.
        """
        found = dict(self.values)
        for name, key in self._named:
            value = self.values[name]
            was_left_out = (
                CERTAIN_NAME.search(name)
                or CERTAIN_NAME.search(key)
                or (key in headers and not value.isalpha())
            )
            is_credential = (is_secret_name(name) or is_secret_name(key)) and not (
                selects_data(name) or selects_data(key)
            )
            if was_left_out and (is_credential or as_in_format_1) and len(value.strip()) >= SHORTEST_SECRET:
                found[name] = MARK
        return found
