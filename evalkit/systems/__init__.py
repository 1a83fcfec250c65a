"""What is under test."""

from typing import TYPE_CHECKING

from evalkit.lazy import lazy_exports
from evalkit.systems.base import System, Turn

if TYPE_CHECKING:
    from evalkit.systems.embedded import Embedded
    from evalkit.systems.function import Function
    from evalkit.systems.http import Http
    from evalkit.systems.recorded import Logged, Recorded
    from evalkit.systems.reranker import Reranker
    from evalkit.systems.surfsense import SurfSense

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Embedded": "embedded",
        "Function": "function",
        "Http": "http",
        "Logged": "recorded",
        "Recorded": "recorded",
        "Reranker": "reranker",
        "SurfSense": "surfsense",
    },
)

__all__ = ["Embedded", "Function", "Http", "Logged", "Recorded", "Reranker", "SurfSense", "System", "Turn"]
