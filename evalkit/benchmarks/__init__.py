"""A dataset's files, as cases and documents."""

from evalkit.benchmarks.base import Benchmark
from evalkit.benchmarks.medxpertqa import MedXpertQA
from evalkit.benchmarks.mirage import Mirage
from evalkit.benchmarks.mmlongbench import MMLongBench
from evalkit.benchmarks.table import Demo, Table

__all__ = ["Benchmark", "Demo", "MMLongBench", "MedXpertQA", "Mirage", "Table"]
