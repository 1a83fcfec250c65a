"""Who answers: chat models over HTTP, and an offline baseline."""

from evalkit.models.base import Model, Prompt
from evalkit.models.chat import OpenAICompatible
from evalkit.models.extractive import Extractive
from evalkit.models.openrouter import OpenRouter

__all__ = ["Extractive", "Model", "OpenAICompatible", "OpenRouter", "Prompt"]
