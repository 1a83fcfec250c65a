"""What `warm` and `status` print."""

from evalkit.engine.experiment import Experiment
from evalkit.systems.base import Readiness
from evalkit.text.figures import money
from evalkit.views.blocks import Block, Heading, Lines, Table


def warmed_blocks(spent_usd: float, unready: list[Readiness]) -> list[Block]:
    problems = [f"NOT READY: {part.part}: {part.detail}." for part in unready]
    return [Lines([*(problems or ["Ready."]), f"evalkit's own model calls cost {money(spent_usd)}."])]


def status_blocks(experiment: Experiment, parts: list[Readiness]) -> list[Block]:
    rows = [[part.part, "ready" if part.ready else "NOT READY", part.detail] for part in parts]
    return [
        Heading(f"{experiment.benchmark.name} · {experiment.ingest.name}"),
        Table(["part", "state", "detail"], rows),
    ]
