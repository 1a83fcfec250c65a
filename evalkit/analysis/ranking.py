"""The arms of a run, or the rows of a leaderboard, in order, each with how it stands against the first."""

from dataclasses import dataclass, field
from typing import Literal

from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.samples import Figure
from evalkit.analysis.summary import Summary
from evalkit.analysis.sweep_summary import Leaderboard
from evalkit.analysis.tradeoffs import Candidate, standings
from evalkit.analysis.usage import Latency
from evalkit.records import Metric

Relation = Literal["first", "baseline", "better", "worse", "tied", "mixed", "withheld", "untested"]


@dataclass(frozen=True)
class Ranked:
    """One arm or row."""

    name: str
    description: str
    figure: Candidate
    standing: float | None  # the score that it is ranked by
    latency_s: Latency | None
    factors: dict[str, object]  # the settings that tell a leaderboard's rows apart
    figures: dict[str, Figure]  # on every metric


@dataclass(frozen=True)
class Ranking:
    """Arms or rows, best first, with their tests."""

    metric: str
    share: bool
    rows: list[Ranked]
    comparisons: list[Comparison]
    pareto_front: list[str]
    baseline: str | None = None
    # Further metrics, the most telling first.
    others: dict[str, Metric] = field(default_factory=dict)
    has_shared_rows: bool = False  # some row stands for several jobs

    @property
    def reference(self) -> str:
        """The row that the others are said to stand against."""
        return self.baseline or self.rows[0].name

    def against_reference(self, name: str) -> Comparison | None:
        return next((c for c in self.comparisons if {c.a, c.b} == {name, self.reference}), None)

    def relation(self, name: str) -> Relation:
        """How a row stands against the reference. It is `mixed` if that depends on how failures are counted."""
        if name == self.reference:
            return "baseline" if self.baseline else "first"
        found = self.against_reference(name)
        if found is None or not found.n:
            return "untested"
        if found.winner:
            return "better" if found.winner == name else "worse"
        if found.is_withheld_as_unfair:
            return "withheld"
        return "mixed" if found.depends_on_failures else "tied"

    def having(self, relation: Relation) -> list[str]:
        return [row.name for row in self.rows if self.relation(row.name) == relation]


def rank_arms(summary: Summary) -> Ranking:
    """A run's arms, in the order that a leaderboard would give them."""
    metric = summary.primary_metric
    candidates = {name: arm.candidate(metric) for name, arm in summary.arms.items()}
    standing = standings(candidates, summary.metrics[metric].lowest)
    rows = [
        Ranked(name, arm.description, candidates[name], standing[name], arm.latency_s, {}, arm.metrics)
        for name, arm in summary.arms.items()
    ]
    rows.sort(key=lambda row: (row.standing is None, -(row.standing or 0)))
    rates: dict[str, Metric] = {name: summary.metrics[name] for name in summary.other_slices}
    return Ranking(
        metric, summary.primary_is_share, rows, summary.comparisons, summary.pareto_front, others=rates
    )


def rank_rows(board: Leaderboard) -> Ranking:
    rows = [
        Ranked(name, row.description, row, row.standing, row.latency_s, row.factors, row.metrics)
        for name, row in board.rows.items()
    ]
    values = {
        name: {row.figures[name].value for row in rows if name in row.figures} for name in board.metrics
    }
    names = [name for name in board.metrics if name != board.metric and values[name] - {None}]
    names.sort(key=lambda name: (board.metrics[name].descriptive, len(values[name]) == 1))
    names = [name for name in board.other_slices if name in names] or names
    others: dict[str, Metric] = {name: board.metrics[name] for name in names}
    is_shared = any(len(row.jobs) > 1 for row in board.rows.values())
    return Ranking(
        board.metric,
        board.share,
        rows,
        board.comparisons,
        board.pareto_front,
        board.baseline,
        others,
        is_shared,
    )
