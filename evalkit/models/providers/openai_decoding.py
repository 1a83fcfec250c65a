"""Reading the responses of an OpenAI-compatible server, where an error can come inside a 200."""

import sys
from typing import Any

from evalkit.calls import CallError, Response
from evalkit.calls.http import parse_json
from evalkit.calls.streams import DONE, bare_error, ends_inside_an_event, server_events
from evalkit.models.providers.errors import ErrorTable, provider_error, rejection
from evalkit.records import Reply, Usage
from evalkit.text.finish_reasons import blocked_reason, is_known_end, reports_truncation

_STREAM_STARTS = ("data:", ":", "event:", "id:", "retry:")
_FIRST_TOKEN = "evalkit_first_token_s"  # added to the body that a stream is joined into


def _count(value: Any) -> int | None:
    return None if value is None else int(value)


def _label(value: Any) -> str | None:
    return None if value is None else str(value)


def _name(value: Any) -> str | None:
    """A label that most replies repeat, and so can share."""
    return None if value is None else sys.intern(str(value))


def read_usage(body: dict[str, Any]) -> Usage:
    """The tokens and cost that a response reports."""
    usage = body.get("usage") or {}
    cost = usage.get("cost")
    if isinstance(cost, dict):  # as Perplexity gives it
        cost = cost.get("total_cost")
    if usage.get("is_byok"):  # `cost` is then only the router's fee
        upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
        cost = None if upstream is None else upstream + (cost or 0)
    prompt, output = usage.get("prompt_tokens"), usage.get("completion_tokens")
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    if prompt is not None and (unlisted := (usage.get("total_tokens") or 0) - prompt - (output or 0)) > 0:
        # Gemini and xAI bill thinking as output, and leave it out of `completion_tokens`.
        output, reasoning = (output or 0) + unlisted, reasoning or unlisted
    if not prompt and not output:  # some gateways fill in zeros for what they do not know
        prompt = output = None
    details = usage.get("prompt_tokens_details") or {}
    return Usage(
        input_tokens=_count(prompt),
        output_tokens=_count(max(output or 0, reasoning) if reasoning else output),
        cached_tokens=_count(details.get("cached_tokens")),
        cost_usd=None if cost is None else float(cost),
        reasoning_tokens=_count(reasoning),
        cache_write_tokens=_count(
            details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or None
        ),
        search_units=_count(usage.get("search_units") or _billed_units(body).get("search_units")),
    )


def _billed_units(body: dict[str, Any]) -> dict[str, Any]:
    return (body.get("meta") or {}).get("billed_units") or {}


def salvaged_usage(response: Response) -> Usage | None:
    """The usage of a response that cannot be read as a reply, if that much of it can."""
    try:
        return read_usage(response.json())
    except (CallError, TypeError, AttributeError, ValueError):
        return None


def read_body(response: Response, errors: ErrorTable = ()) -> dict[str, Any]:
    """The response's JSON object, joined up if it was streamed. Raises `CallError` if it reports an error."""
    start = response.text.lstrip("\ufeff \r\n")[:10]
    if response.status >= 300:
        raise rejection(response, errors, salvaged_usage(response))
    body = _join_stream(response) if start.startswith(_STREAM_STARTS) else response.json()
    if not isinstance(body, dict):
        raise CallError(f"The reply is not a JSON object: {response.excerpt()!r}", unusable=True)
    if body.get("error"):
        raise provider_error(body["error"], response, read_usage(body), errors)
    return body


def _join_stream(response: Response) -> dict[str, Any]:
    body: dict[str, Any] = {}
    text, finish, ended = "", None, False
    for event in server_events(response):
        ended = event.data == DONE
        if event.name == "error" and not event.data.startswith("{"):
            body["error"] = event.data or "The stream ended with an error."
        if ended or not event.data.startswith("{"):
            continue
        chunk = parse_json(event.data)
        body |= {key: value for key, value in chunk.items() if value is not None}
        if event.name == "error":
            body.setdefault("error", chunk)
        for choice in chunk.get("choices") or []:
            if piece := (choice.get("delta") or {}).get("content"):
                body.setdefault(_FIRST_TOKEN, event.arrived_s)
                text += piece
            finish = choice.get("finish_reason") or finish
            if choice.get("error"):
                body["error"] = choice["error"]
    if not ended and (error := bare_error(response)):
        body.setdefault("error", error)
    is_whole = ended or (finish and not ends_inside_an_event(response))
    if not (is_whole or body.get("error")):
        raise CallError("The stream ended before the reply did.", maybe_billed=True, usage=read_usage(body))
    return body | {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


def read_completion(response: Response, cap: int, errors: ErrorTable = ()) -> Reply:
    """Read a chat completion. With no finish reason, a reply that used all of its `cap` counts as cut off."""
    body = read_body(response, errors)
    usage = read_usage(body)
    if not body.get("choices"):
        raise CallError("The reply has no choices.", usage=usage, unusable=True)
    choice = body["choices"][0]
    message, finish = choice.get("message") or {}, choice.get("finish_reason")
    if choice.get("error") or finish == "error":
        raise provider_error(
            choice.get("error") or "The provider ended the reply with an error.", response, usage
        )
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    if (blocked := blocked_reason(choice)) or (message.get("refusal") and not text):
        raise CallError(
            f"Blocked by the provider's filter. {message.get('refusal') or blocked}", "fail", usage=usage
        )
    if not is_known_end(finish):
        raise CallError(
            f"The reply ended for the reason '{finish}', and may not be whole.", usage=usage, unusable=True
        )
    used_its_cap = (usage.output_tokens or 0) >= cap
    truncated = reports_truncation(choice) or (finish is None and used_its_cap)
    parsed = any(note.get("type") == "file" for note in message.get("annotations") or ())
    return Reply(
        text=text,
        usage=usage,
        truncated=truncated,
        model=_name(body.get("model")),
        provider=_name(body.get("provider")),
        request_id=_label(body.get("id")),
        fields={"pdf_parsed": True} if parsed else None,
        first_token_s=body.get(_FIRST_TOKEN),
    )
