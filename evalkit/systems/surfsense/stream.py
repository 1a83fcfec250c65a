"""Reading a chat turn's stream. Failures arrive inside the 200."""

import re
from dataclasses import dataclass, field
from typing import Any

from evalkit.calls import CallError, Response
from evalkit.calls.faults import Action
from evalkit.calls.wire import parse_json
from evalkit.records import Usage
from evalkit.text.reasoning import without_reasoning

_ACTIONS: dict[str, Action] = {
    "MODEL_AUTH_FAILED": "stop",
    "MODEL_NOT_FOUND": "stop",
    "PREMIUM_QUOTA_EXHAUSTED": "stop",
    "MODEL_CONTEXT_LIMIT": "fail",
    "MODEL_DOES_NOT_SUPPORT_IMAGE_INPUT": "fail",
}
# The older server has no error code for these.
_FATAL = re.compile(r"AuthenticationError|Failed to load LLM config")
_CITATION = re.compile(r"[\[【]\s*citation:([^\]】]*)[\]】]")


@dataclass
class Streamed:
    blocks: dict[str, str] = field(default_factory=dict)  # remarks before tool calls, then the answer
    message_id: int | None = None
    usage: Usage = field(default_factory=Usage)
    models: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(block for block in self.blocks.values() if block.strip())


def _error(event: dict[str, Any]) -> CallError:
    code = event.get("errorCode", "")
    words = " ".join(event.get(key) or "" for key in ("errorText", "message", "diagnostic"))
    action = _ACTIONS.get(code, "stop" if _FATAL.search(words) else "retry")
    return CallError(
        f"{code}: {words}", action, status=429 if code == "RATE_LIMITED" else None, maybe_billed=True
    )


def read_stream(response: Response) -> Streamed:
    streamed, ended = Streamed(), False
    for _, data in response.events():
        if ended := data == "[DONE]":
            break
        event = parse_json(data)
        match event.get("type"):
            case "text-delta":
                streamed.blocks[event["id"]] = streamed.blocks.get(event["id"], "") + event["delta"]
            case "data-assistant-message-id":
                streamed.message_id = event["data"]["message_id"]
            case "data-token-usage":
                used = event["data"]
                cost = used.get("cost_micros")  # a model with no price reports 0
                streamed.usage = Usage(
                    used.get("prompt_tokens"),
                    used.get("completion_tokens"),
                    None,
                    cost / 1e6 if cost else None,
                )
                streamed.models = list(used.get("usage") or ())
            case "error":
                raise _error(event)
            case "data-interrupt-request":
                raise CallError("The agent paused for a person's approval.", maybe_billed=True)
    if not ended:
        raise CallError("The stream ended before the turn did.", maybe_billed=True)
    if not streamed.text:
        raise CallError("The reply is empty.", usage=streamed.usage)
    return streamed


def stored_text(messages: list[dict[str, Any]], message_id: int | None) -> str:
    parts = (part for message in messages if message["id"] == message_id for part in message["content"])
    return "\n\n".join(part["text"] for part in parts if part.get("type") == "text")


def cited_chunks(text: str) -> list[int]:
    """Chunk ids only: URLs, `doc-7` and run ids are not the corpus's."""
    labels = (
        label.strip()
        for inside in _CITATION.findall(without_reasoning(text).replace("\u200b", ""))
        for label in inside.split(",")
    )
    numbers = (label.removeprefix("citation:").strip() for label in labels)
    return list(dict.fromkeys(int(number) for number in numbers if re.fullmatch(r"[0-9]{1,9}", number)))
