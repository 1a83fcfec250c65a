"""What is under test."""

from evalkit.systems.base import System, Turn
from evalkit.systems.embedded import Embedded

__all__ = ["Embedded", "System", "Turn"]
