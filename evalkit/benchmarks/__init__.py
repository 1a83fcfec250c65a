"""A dataset's files, as cases and documents."""

from typing import TYPE_CHECKING

from evalkit.benchmarks.base import Benchmark, corpus_of
from evalkit.lazy import lazy_exports

if TYPE_CHECKING:
    from evalkit.benchmarks.beir import Beir
    from evalkit.benchmarks.crag import Crag
    from evalkit.benchmarks.cure import Cure
    from evalkit.benchmarks.demo import Demo
    from evalkit.benchmarks.frames import Frames
    from evalkit.benchmarks.logs import Logs
    from evalkit.benchmarks.medxpertqa import MedXpertQA
    from evalkit.benchmarks.mirage import Mirage
    from evalkit.benchmarks.mmlongbench import MMLongBench
    from evalkit.benchmarks.squad import Squad
    from evalkit.benchmarks.table import Table

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Beir": "beir",
        "Crag": "crag",
        "Cure": "cure",
        "Demo": "demo",
        "Frames": "frames",
        "Logs": "logs",
        "MedXpertQA": "medxpertqa",
        "Mirage": "mirage",
        "MMLongBench": "mmlongbench",
        "Squad": "squad",
        "Table": "table",
    },
)

__all__ = [
    "Beir",
    "Benchmark",
    "Crag",
    "Cure",
    "Demo",
    "Frames",
    "Logs",
    "MMLongBench",
    "MedXpertQA",
    "Mirage",
    "Squad",
    "Table",
    "corpus_of",
]
