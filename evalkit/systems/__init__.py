"""What is under test."""

from evalkit.systems.base import System, Turn
from evalkit.systems.embedded import Embedded
from evalkit.systems.function import Function
from evalkit.systems.http import Http
from evalkit.systems.recorded import Logged, Recorded
from evalkit.systems.reranker import Reranker
from evalkit.systems.surfsense import SurfSense

__all__ = ["Embedded", "Function", "Http", "Logged", "Recorded", "Reranker", "SurfSense", "System", "Turn"]
