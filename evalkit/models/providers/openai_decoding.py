"""Reading the responses of an OpenAI-compatible server, where an error can come inside a 200."""

import re
from typing import Any

from evalkit.calls import CallError, Response
from evalkit.calls.http import parse_json
from evalkit.calls.retry import Action, action_for, retry_after
from evalkit.records import Reply, Usage
from evalkit.text.finish_reasons import reports_truncation

_FATAL = re.compile(
    r"insufficient_quota|invalid_api_key|model_not_found|not a valid model|unknown model|invalid model"
    r"|model\b.{0,80}\b(?:not found|does not exist)|key limit exceeded|unsupported[_ ](?:parameter|value)",
    re.IGNORECASE,
)
_MODERATED = re.compile(r"moderat|flagged|policy|guardrail|safety|filter|reasons", re.IGNORECASE)
_ACTIONS: dict[str, Action] = {
    "authentication": "stop",
    "payment_required": "stop",
    "context_length_exceeded": "fail",
    "content_policy_violation": "fail",
    "refusal": "fail",
    "payload_too_large": "fail",
    "rate_limit_exceeded": "retry",
    "provider_overloaded": "retry",
    "provider_unavailable": "retry",
    "timeout": "retry",
}


def _count(value: Any) -> int | None:
    return None if value is None else int(value)


def _label(value: Any) -> str | None:
    return None if value is None else str(value)


def read_usage(body: dict[str, Any]) -> Usage:
    """The tokens and cost that a response reports."""
    usage = body.get("usage") or {}
    cost = usage.get("cost")
    if usage.get("is_byok"):  # `cost` is then only the router's fee
        upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
        cost = None if upstream is None else upstream + (cost or 0)
    output = usage.get("completion_tokens")
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    return Usage(
        input_tokens=_count(usage.get("prompt_tokens")),
        output_tokens=_count(max(output or 0, reasoning) if reasoning else output),
        cached_tokens=_count((usage.get("prompt_tokens_details") or {}).get("cached_tokens")),
        cost_usd=None if cost is None else float(cost),
        reasoning_tokens=_count(reasoning),
    )


def provider_error(error: Any, response: Response, usage: Usage | None = None) -> CallError:
    """Class a response's `error` object as one to retry, to give up on, or to stop the run for."""
    error = error if isinstance(error, dict) else {"message": error}
    code, metadata, availability = (
        error.get("code"),
        error.get("metadata") or {},
        error.get("availability") or {},
    )
    status = code if isinstance(code, int) and code >= 400 else response.status
    words = f"{error.get('message')} {metadata.get('raw') or ''}"
    action = _ACTIONS.get(metadata.get("error_type", "")) or (
        action_for(status) if status >= 300 else "retry"
    )
    if (status < 500 and _FATAL.search(f"{code} {error.get('type')} {words}")) or (
        status == 403 and not _MODERATED.search(str(error))
    ):
        action = "stop"
    elif availability.get("retryable"):
        action = "retry"
    elif availability.get("retryable") is False and action == "retry":
        action = "fail"
    wait = retry_after(response.headers) or availability.get("retry_after")
    return CallError(f"HTTP {status}: {words}", action, status=status, retry_after=wait, usage=usage)


def read_body(response: Response) -> dict[str, Any]:
    """The response's JSON object, joined up if it was streamed. Raises `CallError` if it reports an error."""
    if response.status >= 300 and not response.text.lstrip().startswith("{"):
        raise provider_error(response.text, response)
    streamed = response.text.startswith(("data:", ":"))
    body = _join_stream(response) if streamed else response.json()
    if not isinstance(body, dict):
        raise CallError(f"The reply is not a JSON object: {response.text[:200]!r}")
    if body.get("error"):
        raise provider_error(body["error"], response, read_usage(body))
    if response.status >= 300:
        raise provider_error({"message": response.text}, response)
    return body


def _join_stream(response: Response) -> dict[str, Any]:
    body: dict[str, Any] = {}
    text, finish, ended = "", None, False
    for _, data in response.events():
        if data == "[DONE]":
            ended = True
            break
        chunk = parse_json(data)
        body |= {key: value for key, value in chunk.items() if value is not None}
        for choice in chunk.get("choices") or []:
            text += (choice.get("delta") or {}).get("content") or ""
            finish = choice.get("finish_reason") or finish
            if choice.get("error"):
                body["error"] = choice["error"]
    if not (ended or finish or body.get("error")):
        raise CallError("The stream ended before the reply did.", maybe_billed=True)
    return body | {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


def read_completion(response: Response, cap: int) -> Reply:
    """Read a chat completion. With no finish reason, a reply that used all of its `cap` counts as cut off."""
    body = read_body(response)
    usage = read_usage(body)
    if not body.get("choices"):
        raise CallError("The reply has no choices.", usage=usage)
    choice = body["choices"][0]
    message, finish = choice.get("message") or {}, choice.get("finish_reason")
    if choice.get("error") or finish == "error":
        raise provider_error(
            choice.get("error") or "The provider ended the reply with an error.", response, usage
        )
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    if finish == "content_filter" or (message.get("refusal") and not text):
        raise CallError(
            f"Blocked by the provider's filter. {message.get('refusal') or ''}", "fail", usage=usage
        )
    used_its_cap = (usage.output_tokens or 0) >= cap
    truncated = reports_truncation(choice) or (finish is None and used_its_cap)
    parsed = any(note.get("type") == "file" for note in message.get("annotations") or ())
    return Reply(
        text=text,
        usage=usage,
        truncated=truncated,
        model=_label(body.get("model")),
        provider=_label(body.get("provider")),
        request_id=_label(body.get("id")),
        fields={"pdf_parsed": True} if parsed else None,
    )
