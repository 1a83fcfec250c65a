"""Is this RAG system better than that alternative, by how much, and at what price?"""

from evalkit.api import generate, load, run, tune
from evalkit.errors import ConfigError

__all__ = ["ConfigError", "generate", "load", "run", "tune"]
