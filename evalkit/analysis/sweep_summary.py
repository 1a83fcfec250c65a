"""The summary of several runs, such as a sweep's jobs. It serialises to their shared `report.json`."""

from typing import Any

from msgspec import Struct

from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.samples import Figure
from evalkit.analysis.summary import ReportedMetric, Slices, exit_status
from evalkit.analysis.tradeoffs import BreakEven, Candidate
from evalkit.analysis.usage import Latency
from evalkit.store.state import Check, Generation


class Row(Candidate):
    """A row of a leaderboard: one arm, with the jobs that share its answers."""

    jobs: list[str]
    factors: dict[str, Any]  # the settings that tell the rows apart
    description: str
    pending: int
    truncated: int
    generation: Generation | None
    reasoning_tokens: int | None
    standing: float | None  # the score that it is ranked by
    metrics: dict[str, Figure]
    latency_s: Latency | None


class Leaderboard(Struct):
    """The arms that were scored alike on the same cases, best first."""

    benchmark: str
    cases: int
    fingerprint: str
    metric: str
    judge: str | None
    share: bool
    rows: dict[str, Row]  # by JOB/ARM
    comparisons: list[Comparison]
    not_compared: list[str]
    pareto_front: list[str]
    break_even: list[BreakEven]
    metrics: dict[str, ReportedMetric]
    slices: Slices  # the primary metric by field, value and row
    baseline: str | None  # the one row that the others are compared with, if there is one
    other_slices: dict[str, Slices] = {}  # by metric, for those that are declared as `sliced`


class JobStatus(Struct):
    """Where a job's run is, and what is wrong with it. One that has no scores has no `folder`."""

    folder: str | None
    complete: bool
    problem: str | None
    overrides: list[str] = []  # those that not every job has


class SweepSummary(Struct):
    """All of the `report.json` over several runs."""

    format: int
    complete: bool
    jobs: dict[str, JobStatus]
    leaderboards: list[Leaderboard]
    comparisons: list[Comparison]  # those of all the leaderboards, corrected as one family
    checks: dict[str, Check]
    cautions: list[str]
    spent_usd: float | None  # None if a call certainly ran at a cost that nobody reported
    billed_usd: float  # the costs that are known
    assumed_usd: float  # the most that attempts with no reported cost can add
    warnings: list[str]
    baseline: str | None = None  # as the user named it

    @property
    def exit_status(self) -> int:
        return exit_status(self.complete, self.checks)
