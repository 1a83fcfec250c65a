"""A server shaped like OpenRouter's recorded traffic."""

import re

from tests.support.servers import Answer, Server

KEY = "sk-or-planted-0123456789abcdef"
_SEES_ALL = ["text", "image", "file"]


def _listing(name, takes, prompt, completion, parameters):
    return {
        "id": name,
        "context_length": 1_000_000,
        "architecture": {"input_modalities": takes},
        "pricing": {"prompt": prompt, "completion": completion},
        "supported_parameters": parameters,
    }


CATALOGUE = [
    _listing(
        "anthropic/claude-sonnet-5.6",
        _SEES_ALL,
        "0.000003",
        "0.000015",
        ["max_tokens", "temperature", "top_p", "seed"],
    ),
    _listing(
        "anthropic/claude-sonnet-4.5",
        _SEES_ALL,
        "0.000003",
        "0.000015",
        ["max_tokens", "temperature", "top_p", "seed"],
    ),
    _listing("anthropic/claude-opus-4.7", _SEES_ALL, "0.000005", "0.000025", ["max_completion_tokens"]),
    _listing("openai/gpt-5.4-mini", _SEES_ALL, "0.00000075", "0.0000045", ["max_completion_tokens"]),
    _listing("openai/gpt-6.1-sol", _SEES_ALL, "0.000002", "0.00001", ["max_completion_tokens"]),
    _listing("openai/gpt-5", _SEES_ALL, "0.00000125", "0.00001", ["max_completion_tokens"]),
    _listing("small/text-only", ["text"], "0.0000001", "0.0000001", ["max_tokens", "temperature"]),
    _listing("openrouter/auto", _SEES_ALL, "-1", "-1", ["max_tokens", "temperature"]),
]


def parts(body):
    content = body["messages"][-1]["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(body):
    return "\n".join(part["text"] for part in parts(body) if part["type"] == "text")


def kinds(body):
    return {part["type"] for part in parts(body)}


def completion(text, cost=0.001, finish="stop", provider="Anthropic", model="served-model"):
    return {
        "id": "gen-1",
        "model": model,
        "provider": provider,
        "choices": [{"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "cost": cost, "is_byok": False},
    }


class Router(Server):
    """Set `reply` to a function of the request's JSON that gives text, or a whole response."""

    def __init__(self):
        super().__init__(self._route)
        self.catalogue = CATALOGUE
        self.reply = lambda body: "Answer: A"

    def _route(self, request):
        if request.path == "/models":
            return {"data": self.catalogue}
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return Answer(
                {"error": {"code": 401, "message": f"No auth for {request.headers['Authorization']}"}}, 401
            )
        reply = self.reply(request.json)
        return completion(reply) if isinstance(reply, str) else reply

    @property
    def chats(self):
        return [request.json for request in self.requests if request.path == "/chat/completions"]


def number_of(body):
    """Which of `questions(n)` a request asks."""
    return int(re.search(r"Question (\d+)\?", text_of(body))[1])
