"""The sections of an experiment that are not components."""

from collections.abc import Collection
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from evalkit.calls import RetryPolicy
from evalkit.errors import ConfigError, suggest
from evalkit.settings import Names, RunningOnly, ScoringOnly, Settings

CONTEXTS = ("none", "file", "pages", "text", "evidence")


class Suite(Settings):
    """The `suite` section: a named set of benchmarks."""

    name: str
    benchmarks: RunningOnly[Names] = []


class ArmSettings(Settings):
    """One arm of a scenario. `system` and `model` name sections; with no system, the model is given `context`."""

    system: str | None = None
    model: str = "model"
    context: str = "none"
    task: Literal["answer", "search"] = "answer"
    optional: bool = False  # leave it out, with a reason, where it cannot run
    cut_to_chars: int | None = Field(None, ge=1)

    @property
    def parent(self) -> str | None:
        """The arm whose passages it is given. A built-in context wins over an arm of the same name."""
        return None if self.context in CONTEXTS else self.context

    @property
    def is_closed_book(self) -> bool:
        return self.system is None and self.context == "none"

    @model_validator(mode="after")
    def _cuts_only_text(self) -> Self:
        if self.cut_to_chars and self.context != "text":
            raise ValueError("cut_to_chars needs context=text")
        return self


class Expectation(Settings):
    """A setting that defeats a scenario: `warn` is shown if `key` `equals` a value, or is the `same_as` another."""

    key: str
    equals: Any = None
    same_as: str | None = None
    warn: str


class Scenario(Settings):
    """The `scenario` section: the arms, and which pairs of them are compared."""

    name: str
    arms: dict[str, ArmSettings] = Field(min_length=1)
    compare: ScoringOnly[list[tuple[str, str]] | None] = None  # default: every pair
    defeated_by: list[Expectation] = []
    scorers: ScoringOnly[dict[str, dict[str, Any] | str | None]] = {}

    @model_validator(mode="after")
    def _arms_exist(self) -> Self:
        for name in (name for pair in self.compare or () for name in pair):
            if name not in self.arms:
                raise ValueError(f"compare names no arm '{name}'. {suggest(name, self.arms)}")
        for position, (name, arm) in enumerate(self.arms.items()):
            contexts = [*CONTEXTS, *list(self.arms)[:position]]  # an earlier arm gives its passages
            if arm.context not in contexts:
                raise ValueError(
                    f"arms.{name}.context cannot be '{arm.context}'. {suggest(arm.context, contexts)}"
                )
        return self

    def cut_to(self, names: Collection[str]) -> "Scenario":
        """The scenario with only these arms, and those whose passages they are given. It compares none."""
        needed = set(names)
        for name, arm in reversed(self.arms.items()):
            if name in needed and arm.parent:
                needed.add(arm.parent)
        arms = {name: arm for name, arm in self.arms.items() if name in needed}
        # Its own scorers and warnings are about all of its arms together.
        rest: dict[str, Any] = {} if len(arms) == len(self.arms) else {"scorers": {}, "defeated_by": []}
        return self.model_copy(update={"arms": arms, "compare": [], **rest})


class Gate(Settings):
    """Limits for `evalkit compare`. Those that need no baseline also decide a run's own exit status."""

    arms: Names = []  # default: the arms that have a system, or else all
    tolerance: float | None = Field(None, ge=0, le=1)  # the largest drop allowed, significant or not
    failure_tolerance: float = Field(0, ge=0, le=1)  # the largest rise in the share of failures
    coverage_tolerance: float = Field(0, ge=0, le=1)  # the largest fall in the share of cases measured
    floors: dict[str, float] = {}
    ceilings: dict[str, float] = {}
    must_pass: Names = []
    max_cost_per_question_usd: float | None = Field(None, ge=0)
    max_latency_p95_s: float | None = Field(None, gt=0)

    def check_names(self, metrics: Collection[str], arms: Collection[str]) -> None:
        """Refuse a limit on a metric or an arm that the run does not have."""
        for key, known in (("floors", metrics), ("ceilings", metrics), ("arms", arms)):
            for name in getattr(self, key):
                if name not in known:
                    raise ConfigError(f"gate.{key}: the run has no '{name}'. {suggest(name, known)}")


class RunSettings(Settings):
    """The `run` section. docs/configuration.md explains each key."""

    label: RunningOnly[str] = ""
    baseline: RunningOnly[str | None] = (
        None  # the job, arm or JOB/ARM that a sweep's others are compared with
    )
    concurrency: RunningOnly[int] = Field(8, ge=1, le=4096)
    repeats: int = Field(1, ge=1, le=1000)
    budget_usd: RunningOnly[float | None] = Field(None, ge=0)
    release_assumed: RunningOnly[bool] = False
    accept_changes: RunningOnly[bool] = False
    reuse: bool = True
    batch: RunningOnly[bool] = False
    stop_early: bool = False
    stop_margin: float | None = Field(None, gt=0, lt=1)
    require_ready: RunningOnly[bool] = False
    rebuild: RunningOnly[bool] = False
    page_pictures: RunningOnly[int] = Field(200, ge=0)  # the most gold pages to draw for the report
    shard: int | None = Field(None, ge=0)
    shards: int = Field(1, ge=1)
    retry: RunningOnly[RetryPolicy] = RetryPolicy()

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if (self.shard or 0) >= self.shards or (self.shards > 1 and self.shard is None):
            raise ValueError("set run.shards=N together with run.shard, from 0 to N - 1")
        if self.stop_early and self.shards > 1:
            raise ValueError(
                "stop_early must see all cases in one order, so it cannot be sharded; drop one of them"
            )
        if self.stop_early and self.batch:
            raise ValueError(
                "a batch asks every case at once, so stop_early could save nothing; drop one of them"
            )
        if self.stop_margin and not self.stop_early:
            raise ValueError("stop_margin needs run.stop_early=true")
        return self
