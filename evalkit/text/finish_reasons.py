"""Whether a response says that its token cap cut it off, in the words of any of the usual APIs."""

from functools import lru_cache
from typing import Any

from evalkit.text.cells import as_flag, header_key

_REASON_KEYS = {"finishreason", "nativefinishreason", "stopreason", "donereason"}
_CAP_REASONS = {"length", "maxtokens", "maxoutputtokens", "modellength"}
_ENCLOSING_KEYS = {"choices", "candidates", "delta", "response", "responsemetadata"}
_folded = lru_cache(maxsize=1024)(header_key)  # every reply has the same few keys


def reports_truncation(response: Any) -> bool:
    """`response` is a completion, a message, a table's row, or a stream's list of events."""
    if isinstance(response, list):
        return any(map(reports_truncation, response))
    if not isinstance(response, dict):
        return False
    return any(_says_truncated(_folded(str(key)), value) for key, value in response.items())


def _says_truncated(key: str, value: Any) -> bool:
    if key in _REASON_KEYS:
        return _folded(str(value)) in _CAP_REASONS
    if key == "incompletedetails" and isinstance(value, dict):
        return _says_truncated("finishreason", value.get("reason"))
    if key == "truncated":
        return bool(as_flag(value))
    return key in _ENCLOSING_KEYS and reports_truncation(value)
