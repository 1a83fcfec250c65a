"""The classes behind each section of an experiment, for the schema and the manual's reference."""

import inspect
from types import ModuleType

from evalkit import benchmarks, models, scoring, systems
from evalkit.documents import Ingest
from evalkit.engine.settings import Gate, RunSettings, Scenario, Suite
from evalkit.engine.tuning import Trial, TuneSettings
from evalkit.generation.settings import GenerateSettings
from evalkit.settings import Component, Settings

PLAIN_SECTIONS: dict[str, type[Settings]] = {
    "run": RunSettings,
    "ingest": Ingest,
    "scenario": Scenario,
    "gate": Gate,
    "tune": TuneSettings,
    "generate": GenerateSettings,
    "suite": Suite,
    "trial": Trial,
}
"""The sections that have no `_target_`."""

_KINDS: dict[str, tuple[ModuleType, type[Component]]] = {
    "benchmark": (benchmarks, benchmarks.Benchmark),
    "system": (systems, systems.System),
    "model": (models, models.Model),
    "scorer": (scoring, scoring.Scorer),
}
KINDS = tuple(_KINDS)
"""The kinds of class that a `_target_` can name."""


def shipped_classes(kind: str) -> dict[str, type[Component]]:
    """evalkit's own classes of one kind, by the `_target_` that names each."""
    package, base = _KINDS[kind]
    exported = {f"{package.__name__}.{name}": getattr(package, name) for name in package.__all__}
    return {target: cls for target, cls in exported.items() if inspect.isclass(cls) and issubclass(cls, base)}
