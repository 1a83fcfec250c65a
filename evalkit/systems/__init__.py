"""What is under test."""

from evalkit.systems.base import System, Turn
from evalkit.systems.embedded import Embedded
from evalkit.systems.recorded import Recorded

__all__ = ["Embedded", "Recorded", "System", "Turn"]
