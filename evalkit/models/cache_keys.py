"""The keys that replies are stored under. A change to any of them makes users pay again."""

from typing import Any

from evalkit.models.request import ModelRequest, Source
from evalkit.store.files import digest

# A key covers every other setting, so that a new one misses the cache by default.
_CANNOT_CHANGE_A_REPLY = {
    "base_url",
    "api_key_env",
    "price",
    "modalities",
    "prompt_cache",
    "context_tokens",
    "batch_size",
}


def cache_name(url: str, settings: dict[str, Any]) -> str:
    """The name of the reply cache of one model, at one address, with these settings."""
    return digest(url, {key: value for key, value in settings.items() if key not in _CANNOT_CHANGE_A_REPLY})


def request_identity(request: ModelRequest) -> Any:
    """The parts of a request that reach the model."""
    context = [
        {"label": item.label, "text": item.text}
        if isinstance(item, Source)
        else (item.name, item.fingerprint)
        for item in request.context
    ]
    identity = request.text, context, request.history
    return (*identity, request.system) if request.system else identity


def reply_key(cache: str, request: ModelRequest, repeat: int) -> str:
    """The key of a request's reply. Each repeat has its own."""
    return digest(cache, request_identity(request), repeat)
