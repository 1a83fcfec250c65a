"""Language models, embedders and rerankers. `providers/` has an adapter for each protocol."""

from typing import TYPE_CHECKING

from evalkit.lazy import lazy_exports
from evalkit.models.base import Model
from evalkit.models.chat import ChatModel
from evalkit.models.request import ModelRequest

if TYPE_CHECKING:
    from evalkit.models.extractive import Extractive
    from evalkit.models.function import FunctionModel
    from evalkit.models.providers.anthropic import Anthropic
    from evalkit.models.providers.bedrock import Bedrock
    from evalkit.models.providers.gemini import Gemini
    from evalkit.models.providers.ollama import Ollama
    from evalkit.models.providers.openai import OpenAICompatible
    from evalkit.models.providers.openai_direct import Azure, OpenAI
    from evalkit.models.providers.openrouter import OpenRouter

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Extractive": "extractive",
        "FunctionModel": "function",
        "Anthropic": "providers.anthropic",
        "Bedrock": "providers.bedrock",
        "Gemini": "providers.gemini",
        "Ollama": "providers.ollama",
        "OpenAICompatible": "providers.openai",
        "Azure": "providers.openai_direct",
        "OpenAI": "providers.openai_direct",
        "OpenRouter": "providers.openrouter",
    },
)

Prompt = ModelRequest  # the name that it was released under

__all__ = [
    "Anthropic",
    "Azure",
    "Bedrock",
    "ChatModel",
    "Extractive",
    "FunctionModel",
    "Gemini",
    "Model",
    "ModelRequest",
    "Ollama",
    "OpenAI",
    "OpenAICompatible",
    "OpenRouter",
    "Prompt",
]
