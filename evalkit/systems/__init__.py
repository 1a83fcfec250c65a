"""What is under test."""

from evalkit.systems.base import System, Turn
from evalkit.systems.embedded import Embedded
from evalkit.systems.recorded import Recorded
from evalkit.systems.surfsense import SurfSense

__all__ = ["Embedded", "Recorded", "SurfSense", "System", "Turn"]
