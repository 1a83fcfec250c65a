"""Telling a secret by its name or its look, and refusing one that is written into a config."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from evalkit.secrets.masking import SHORTEST_SECRET

# Any value under these is refused, however short.
CERTAIN_NAME = re.compile(
    r"authorization|cookie|secret|passw|jwt|credential|api[-_]?key|(?:^|[-_])(?:auth|token|key)$",
    re.IGNORECASE,
)
_LIKELY_NAME = re.compile(
    r"(?:token|authentication|signature|bearer|passphrase|(?:access|auth|private|subscription)key)$"
    r"|(?:^|[-_])(?:pass|pat)$|[-_]pwd$",
    re.IGNORECASE,
)
# These also name plain settings, as in `code=en` or `sortKey: date`.
_POSSIBLE_NAME = re.compile(r"(?:^|[-_])(?:code|sig|pwd|sas|hmac)$|(?:key|auth)$", re.IGNORECASE)
_SELECTS_DATA = re.compile(
    r"(?:tenant|project|space|partition|org|collection|index|customer|dataset)[-_]?key$", re.IGNORECASE
)
_GENERATED = re.compile(r"[\w+/=.~-]{16,}")
_RANDOM_PART = re.compile(r"[A-Za-z0-9]{12,}")
_TEMPLATE = re.compile(r"\{[{%].*?[}%]\}", re.DOTALL)
_REQUEST_PARTS = ("headers", "query", "body", "form", "extra_body", "kwargs")


def is_secret_name(name: str) -> bool:
    """True if a variable, header or field of this name holds a secret."""
    return bool(CERTAIN_NAME.search(name) or _LIKELY_NAME.search(name))


def selects_data(name: str) -> bool:
    """True for a name such as TENANT_KEY, whose value says whose data answers, secret or not."""
    return bool(_SELECTS_DATA.search(name))


def may_hold_secret(name: str, value: str) -> bool:
    """True if the value is a secret by its name, or by a name that can be one and a value that is no word."""
    if len(value) < SHORTEST_SECRET:
        return False
    if is_secret_name(name):
        return True
    if " " in value or selects_data(name) or not _POSSIBLE_NAME.search(name):
        return False
    is_signature = name.lower() in ("code", "sig") and len(value) >= 10 and any(map(str.isdigit, value))
    return is_signature or len(value) >= 16


def looks_generated(value: str) -> bool:
    """True for text such as a key, which has a long run of mixed letters and digits, and is no path."""
    parts = _RANDOM_PART.findall(value) if _GENERATED.fullmatch(value) and value[0] not in "/.~" else ()
    return any(not part.isalpha() and not part.isdigit() for part in parts)


def named_strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each string in a nest of settings, with the key that it stands under."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from named_strings(item, str(name))
    elif isinstance(value, str):
        yield key, value


def _written_values(settings: Any, url: str) -> Iterator[tuple[str, str]]:
    parts = urlsplit(url)
    values = [
        *named_strings(settings),
        *parse_qsl(parts.query),
        ("password", parts.netloc.rpartition("@")[0]),
    ]
    return ((key, text) for key, text in values if text)


def refuse_written_secrets(settings: Any, url: str, advice: str) -> None:
    """Raise ValueError for a value that is certainly a secret, and would be saved with the run."""
    for key, text in _written_values(settings, url):
        if CERTAIN_NAME.search(key) and "{{" not in text:  # a template only names one
            raise ValueError(f"'{key}' would be saved with the run. Put it in .env, and {advice}")


def likely_secrets(section: Any, where: str) -> Iterator[tuple[str, str]]:
    """The section and name of each value that looks like a secret, in the requests that a config describes."""
    if not isinstance(section, dict):
        return
    url = section.get("url") or section.get("base_url") or ""
    for key, text in _written_values([section.get(part) for part in _REQUEST_PARTS], str(url)):
        if "{{" in text:
            beside_templates = re.findall(r"[\w+/.~-]+", _TEMPLATE.sub(" ", text))
            is_secret = is_secret_name(key) and any(len(word) >= 16 for word in beside_templates)
        else:
            is_secret = may_hold_secret(key, text) or text.lower().startswith("bearer ")
        if is_secret:
            yield where, key
    for name in section.keys() - set(_REQUEST_PARTS):
        yield from likely_secrets(section[name], f"{where}.{name}")


def written_secrets(value: Any, key: str = "", in_request: bool = False) -> Iterator[str]:
    """Each value in a config that may be a secret. The config need not be valid, so its keys can be any."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from written_secrets(item, str(name), in_request or name in _REQUEST_PARTS)
        return
    text = str(value)
    if value is None or isinstance(value, bool) or text in ("", "???") or key.endswith("_env"):
        return
    if "://" in text:
        yield from re.findall(r"://([^/@\s]+)@", text)
        for name, item in parse_qsl(text.partition("?")[2]):
            yield from written_secrets(item, name, True)
    is_named = (is_secret_name(key) or may_hold_secret(key, text)) and (in_request or key != "key")
    if is_named or text.lower().startswith("bearer "):
        # A template or an interpolation only names a secret.
        literal = re.sub(r"\$\{.*\}", " ", _TEMPLATE.sub(" ", text))
        yield from (word for word in literal.split() if word.lower() not in ("bearer", "basic", "token"))
