"""Who answers: chat models over HTTP, and an offline baseline."""

from evalkit.models.base import Model, Prompt
from evalkit.models.chat import OpenAICompatible, OpenRouter
from evalkit.models.extractive import Extractive

__all__ = ["Extractive", "Model", "OpenAICompatible", "OpenRouter", "Prompt"]
