"""How a response says that its reply ended, in the words of any of the usual APIs."""

import re
from typing import Any

from evalkit.text.cells import as_flag, header_key

_REASON_KEYS = {"finishreason", "nativefinishreason", "stopreason", "donereason"}
_CAP_REASONS = {"length", "maxtokens", "maxoutputtokens", "modellength", "modelcontextwindowexceeded"}
_WHOLE_REASONS = re.compile(
    r"stop\w*|eos\w*|end\w*|tool(?:calls?|use)|functioncall|complete\w*|finish\w*|done|normal|success|null|none|"
)
_BLOCKED_REASONS = re.compile(
    r"contentfilter|safety|recitation|prohibited|blocklist|spii|refusal|guardrail|sensitive"
)
_ENCLOSING_KEYS = {"choices", "candidates", "delta", "response", "responsemetadata"}


def reports_truncation(response: Any) -> bool:
    """`response` is a completion, a message, a table's row, or a stream's list of events."""
    if isinstance(response, list):
        return any(map(reports_truncation, response))
    if not isinstance(response, dict):
        return False
    return any(_says_truncated(header_key(str(key)), value) for key, value in response.items())


def _says_truncated(key: str, value: Any) -> bool:
    if key in _REASON_KEYS:
        return header_key(str(value)) in _CAP_REASONS
    if key == "incompletedetails" and isinstance(value, dict):
        return _says_truncated("finishreason", value.get("reason"))
    if key == "truncated":
        return bool(as_flag(value))
    return key in _ENCLOSING_KEYS and reports_truncation(value)


def finish_reasons(response: Any) -> list[Any]:
    """Each finish reason that a response states, null ones included."""
    if isinstance(response, list):
        return [reason for item in response for reason in finish_reasons(item)]
    found = []
    for key, value in response.items() if isinstance(response, dict) else ():
        if header_key(str(key)) in _REASON_KEYS:
            found.append(value)
        elif header_key(str(key)) in _ENCLOSING_KEYS:
            found += finish_reasons(value)
    return found


def blocked_reason(response: Any) -> str | None:
    """The finish reason that says a filter ended the reply, if one does. Gemini adds its own words to it."""
    reasons = map(str, filter(None, finish_reasons(response)))
    return next((reason for reason in reasons if _BLOCKED_REASONS.search(header_key(reason))), None)


def is_known_end(reason: Any) -> bool:
    """True if the reason says that the reply is whole, or that its token cap cut it off."""
    folded = header_key(str(reason))
    return folded in _CAP_REASONS or bool(_WHOLE_REASONS.fullmatch(folded))
