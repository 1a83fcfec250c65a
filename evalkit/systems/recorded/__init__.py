"""Replies that were produced elsewhere."""

from evalkit.systems.recorded.system import Recorded

__all__ = ["Recorded"]
