"""Classing a provider's error as one to retry, to give up on for its case, or to stop the run for."""

import re
from collections.abc import Sequence
from typing import Any

from evalkit.calls import CallError, Response
from evalkit.calls.rejections import stops_the_run
from evalkit.calls.retry import Action, action_for, retry_after, wait_in_body
from evalkit.records import Usage

# By OpenRouter's `error_type`, which says more than the words do.
_ACTIONS: dict[str, Action] = {
    "authentication": "stop",
    "payment_required": "stop",
    "token_limit_exceeded": "stop",  # its cap on the tokens that the credit left can buy
    "context_length_exceeded": "fail",
    "content_policy_violation": "fail",
    "refusal": "fail",
    "payload_too_large": "fail",
    "rate_limit_exceeded": "retry",
    "provider_overloaded": "retry",
    "provider_unavailable": "retry",
    "timeout": "retry",
}
_GUARDRAIL_KEYS = {"reasons", "flagged_input", "patterns"}


ErrorTable = Sequence[tuple[str, Action]]
"""A provider's own rules, which come before the general ones: a pattern for `STATUS LABELS: WORDS`, and its action."""


def rejection(response: Response, table: ErrorTable = (), usage: Usage | None = None) -> CallError:
    """The failed attempt that a response with an error status stands for."""
    try:
        body = response.json()
    except CallError:
        body = None
    if isinstance(body, list) and body:  # as on Gemini's compatible route
        body = body[0]
    fields = body if isinstance(body, dict) else {}
    error = fields.get("error")
    if kind := response.headers.get("x-amzn-errortype"):
        error = {"message": fields.get("message") or response.text, "type": kind.partition(":")[0]}
    return provider_error(error or response.text, response, usage, table)


def provider_error(
    error: Any, response: Response, usage: Usage | None = None, table: ErrorTable = ()
) -> CallError:
    """The failed attempt that a response's `error` object, or its text, stands for."""
    error = error if isinstance(error, dict) else {"message": error}
    code, metadata, availability = (
        error.get("code"),
        _mapping(error, "metadata"),
        _mapping(error, "availability"),
    )
    status = code if isinstance(code, int) and code >= 400 else response.status
    words = f"{error.get('message') or error} {metadata.get('raw') or ''}"
    details = [item for item in error.get("details") or () if isinstance(item, dict)]  # Google's
    labels = [code, error.get("type"), error.get("status"), *(detail.get("reason") for detail in details)]
    action = _ACTIONS.get(metadata.get("error_type", "")) or (
        action_for(status) if status >= 300 else "retry"
    )
    is_guarded = status == 403 and bool(_GUARDRAIL_KEYS & metadata.keys())
    label = " ".join(map(str, filter(None, labels)))
    listed = (action for pattern, action in table if re.search(pattern, f"{status} {label}: {words}"))
    if own_action := next(listed, None):
        action = own_action
    elif not is_guarded and stops_the_run(status, f"{label} {words}"):
        action = "stop"
    elif status == 429 and "PerDay" in str(details):
        action, words = "stop", f"The day's quota is used up, so resume tomorrow. {words}"
    elif status == 429 and "request too large" in words.lower():  # no wait makes room for it
        action = "fail"
    elif availability.get("retryable"):
        action = "retry"
    elif availability.get("retryable") is False and action == "retry":
        action = "fail"
    if is_guarded:
        words = f"Blocked by a guardrail. {words}"
    wait = retry_after(response.headers) or wait_in_body(str(error))
    return CallError(f"HTTP {status}: {words}", action, status=status, retry_after=wait, usage=usage)


def _mapping(error: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := error.get(key), dict) else {}
