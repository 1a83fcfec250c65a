"""The RAG system that ships with evalkit, and needs no server."""

from evalkit.systems.embedded.system import Embedded

__all__ = ["Embedded"]
