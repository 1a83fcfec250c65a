"""The `Summary` of a run. It serialises to `report.json`, and every view is drawn from it."""

from typing import Any

from msgspec import Struct, structs

from evalkit.analysis.audit import Audit
from evalkit.analysis.causes import Diagnosis
from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.judging import JudgeCheck, LabelCheck
from evalkit.analysis.preferences import Preferences
from evalkit.analysis.retrieval import Retrieval
from evalkit.analysis.samples import Figure
from evalkit.analysis.tradeoffs import BreakEven, Candidate
from evalkit.analysis.usage import ArmUsage
from evalkit.errors import DONE, GATE_FAILED, INCOMPLETE, some
from evalkit.records import Metric
from evalkit.store.state import Check, Generation

Slices = dict[str, dict[str, dict[str, Figure]]]
"""One metric's figures, by field, value and arm."""


class ArmSummary(ArmUsage):
    """One arm's counts and figures, with its usage."""

    description: str
    cases: int
    asked: int  # the cases that it was meant to answer
    measured: float  # those that the primary metric applies to, each counted by its share of repeats
    generation: Generation | None
    # These are counts of replies.
    answered: int
    failed: int
    truncated: int
    unparsed: int
    pending: int
    skipped: int
    retryable: int
    unjudged: int
    context_cut: int
    diagnosis: Diagnosis | None
    audit: Audit | None
    judge: JudgeCheck | None
    labels: dict[str, LabelCheck]  # by judged metric, for those with enough labels
    failures: dict[str, int]  # the commonest reasons
    metrics: dict[str, Figure]
    limited_to: str | None  # such as "these 4 documents", if the primary figure holds only for them
    retrieval: Retrieval | None
    facts: dict[str, Any]

    @property
    def is_finished(self) -> bool:
        """True if nothing is left to ask. An arm that was asked, and answered nothing, is not finished."""
        return bool(self.answered or not self.asked) and not self.pending and not self.retryable

    def candidate(self, metric: str) -> Candidate:
        """Its figure on a metric, with what is needed to rank it."""
        return Candidate(
            **structs.asdict(self.metrics[metric]),
            asked=self.asked,
            measured=self.measured,
            failed=self.failed,
            cost_per_question_usd=self.cost_per_question_usd,
            ingest_cost_usd=self.ingest_cost_usd,
        )


class ReportedMetric(Metric, frozen=True, omit_defaults=False):
    """A `Metric` that is written with all of its fields."""


class Provenance(Struct):
    """When the run was made, from what data, and with which versions."""

    started: str
    dataset: dict[str, Any]
    fingerprints: dict[str, str]
    stages: dict[str, dict[str, Any]]
    versions: dict[str, str]
    commit: str | None
    overrides: list[str]


class EarlyStopSavings(Struct):
    """Where a run with `run.stop_early` stopped, and what that saved."""

    settled: bool
    cases: int
    calls_saved: int
    usd_saved: float | None


class Summary(Struct, omit_defaults=True):
    """All of a run's `report.json`."""

    format: int
    complete: bool
    stopped: str | None  # why it stopped before its end
    missing_shards: list[int]
    benchmark: str
    scenario: str
    label: str
    primary_metric: str
    repeats: int
    arms: dict[str, ArmSummary]
    comparisons: list[Comparison]
    not_compared: list[str]  # a note on each pair of arms that is no comparison
    pareto_front: list[str]
    break_even: list[BreakEven]
    slices: Slices  # of the primary metric
    checks: dict[str, Check]
    spent_usd: float | None  # None if a call certainly ran at a cost that nobody reported
    billed_usd: float  # the costs that are known
    assumed_usd: float  # the most that attempts with no reported cost can add
    metrics: dict[str, ReportedMetric]
    provenance: Provenance
    cautions: list[str]  # those of `warnings` that change what a figure means
    warnings: list[str]
    omitted: dict[str, str]  # files that were not read, with the reason
    early_stop: EarlyStopSavings | None = None
    pairwise: Preferences | None = None
    other_slices: dict[str, Slices] = {}  # by metric, for those that are declared as `sliced`

    @property
    def primary_is_share(self) -> bool:
        return self.metrics[self.primary_metric].share

    @property
    def exit_status(self) -> int:
        return exit_status(self.complete, self.checks)

    def problems(self) -> list[str]:
        """The checks that failed, and what the run has yet to do."""
        lines = [f"Check failed: {name}. {c.detail}" for name, c in self.checks.items() if not c.passed]
        if self.missing_shards:
            lines.append(f"INCOMPLETE. Shards missing: {', '.join(map(str, self.missing_shards))}.")
        elif not self.complete:
            pending = sum(arm.pending for arm in self.arms.values())
            retryable = sum(arm.retryable for arm in self.arms.values())
            if pending or retryable:
                cause = f"Not asked yet: {pending:,}. To retry: {retryable:,}."
            else:
                unanswered = [name for name, arm in self.arms.items() if not arm.is_finished]
                cause = f"Every case failed in {some(unanswered)}."
            lines.append(f"INCOMPLETE. {cause} {self.stopped or ''}")
        return lines


def exit_status(complete: bool, checks: dict[str, Check]) -> int:
    """The exit status for a report. Being incomplete outranks a failed check."""
    if not complete:
        return INCOMPLETE
    return DONE if all(check.passed for check in checks.values()) else GATE_FAILED
