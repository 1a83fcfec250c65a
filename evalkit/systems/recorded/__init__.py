"""Replies that were produced elsewhere."""

from evalkit.systems.recorded.logs import Logged
from evalkit.systems.recorded.system import Recorded

__all__ = ["Logged", "Recorded"]
