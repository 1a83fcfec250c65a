"""The summary of a tuning. It serialises to the `report.json` in the tuning's folder."""

from typing import Any, Literal

from msgspec import Struct

from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.factor_effects import Effect
from evalkit.analysis.race import Measures
from evalkit.analysis.tradeoffs import Candidate
from evalkit.errors import DONE, GATE_FAILED, INCOMPLETE
from evalkit.store.tune_folder import Values

BEST, CURRENT = "best", "current"
Verdict = Literal["better", "no_better", "worse", "unchanged", "untested", "none_within_limits"]


class Scored(Candidate, kw_only=True):
    """A setting's figure on some cases, with what can be limited."""

    measures: Measures
    past_limits: list[str]


class SettingRow(Struct):
    """How one setting fared in the search."""

    values: Values
    rounds: int  # how many it ran in
    search: Scored | None  # on all the cases that it was given; None if it has no scores


class Tuning(Struct):
    """What a tuning chose, and what the held-out cases say of it."""

    best: Values | None
    held_out: Scored | None  # the best setting's
    current: Values
    current_held_out: Scored | None
    comparison: Comparison | None  # best − current, on the held-out cases
    verdict: Verdict
    options: dict[str, Any]  # the `tune` section
    best_job: str | None
    current_job: str
    settings: dict[str, SettingRow]  # by job, the furthest first
    factors: list[Effect]
    rounds: list[tuple[int, int]]  # the settings and cases of each that ran
    search_cases: int
    held_out_cases: int
    questions: int  # how many were asked, the held-out ones too
    grid_settings: int  # those of the sweep that were tried
    grid_questions: int  # what a sweep of those would ask
    grid_cost_usd: float | None  # and about what that would cost, from an empty data store


class TuneSummary(Struct):
    """All of a tuning's `report.json`."""

    format: int
    complete: bool
    stopped: str | None
    benchmark: str
    label: str
    primary_metric: str
    share: bool
    tune: Tuning
    spent_usd: float | None
    billed_usd: float
    assumed_usd: float
    cautions: list[str]
    warnings: list[str]

    @property
    def exit_status(self) -> int:
        if not self.complete:
            return INCOMPLETE
        return GATE_FAILED if self.tune.verdict == "none_within_limits" else DONE
