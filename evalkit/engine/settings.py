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
    """The suite's name, which names its folder under `outputs/` and its SurfSense spaces."""
    benchmarks: RunningOnly[Names] = []
    """The benchmarks that are swept when the suite is chosen without a benchmark."""


class ArmSettings(Settings):
    """One arm of a scenario. `system` and `model` name sections; with no system, the model is given `context`."""

    system: str | None = None
    """The section whose system serves this arm; with none, the model is handed `context`."""
    model: str = "model"
    """The section whose model answers in this arm."""
    context: str = "none"
    """What the model is handed: `none`, `file`, `pages` (as images), `text`, `evidence`, or an earlier arm's name."""
    task: Literal["answer", "search"] = "answer"
    """Whether the arm answers the question or only ranks passages."""
    optional: bool = False
    """Leave the arm out, with a reason, where it cannot run."""
    cut_to_chars: int | None = Field(None, ge=1)
    """Cut a `text` context to this many characters, and mark the reply, instead of failing when it is too long."""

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
    """The dotted config key to look at."""
    equals: Any = None
    """Warn if the key has this value."""
    same_as: str | None = None
    """Warn if the key has the same value as this other key."""
    warn: str
    """The warning to show."""


class Scenario(Settings):
    """The `scenario` section: the arms, and which pairs of them are compared."""

    name: str
    """The scenario's name, as reports show it."""
    arms: dict[str, ArmSettings] = Field(min_length=1)
    """The ways of answering that the run tries, by name."""
    compare: ScoringOnly[list[tuple[str, str]] | None] = None
    """The pairs of arms to compare; by default, every pair."""
    defeated_by: list[Expectation] = []
    """Settings that would make this comparison pointless, each with its warning."""
    scorers: ScoringOnly[dict[str, dict[str, Any] | str | None]] = {}
    """Scorers that this scenario adds to the benchmark's, by name."""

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

    @property
    def arm_under_test(self) -> str:
        """The last arm with a system. Of arms that hand their passages on in a line, the last."""
        candidates = [name for name, arm in self.arms.items() if arm.system] or list(self.arms)
        last = list(self.arms)[-1]
        return last if self.arms[last].parent in candidates else candidates[-1]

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

    arms: Names = []
    """The arms that the gate checks; by default, those that have a system, or else all."""
    tolerance: float | None = Field(None, ge=0, le=1)
    """The largest drop in the primary metric that passes, significant or not; 0.03 is 3 points."""
    failure_tolerance: float = Field(0, ge=0, le=1)
    """The largest rise in the share of failed calls that passes."""
    coverage_tolerance: float = Field(0, ge=0, le=1)
    """The largest fall that passes in the share of replies that the primary metric applies to."""
    floors: dict[str, float] = {}
    """The lowest value that passes for each named metric, with failures counted as wrong."""
    ceilings: dict[str, float] = {}
    """The highest value that passes for each named metric."""
    must_pass: Names = []
    """The ids of the cases that must be right."""
    max_cost_per_question_usd: float | None = Field(None, ge=0)
    """The highest mean cost of a question that passes, in dollars; an unknown cost fails."""
    max_latency_p95_s: float | None = Field(None, gt=0)
    """The most seconds within which 95% of the replies must arrive; an unknown latency fails."""

    def check_names(self, metrics: Collection[str], arms: Collection[str]) -> None:
        """Refuse a limit on a metric or an arm that the run does not have."""
        for key, known in (("floors", metrics), ("ceilings", metrics), ("arms", arms)):
            for name in getattr(self, key):
                if name not in known:
                    raise ConfigError(f"gate.{key}: the run has no '{name}'. {suggest(name, known)}")


class RunSettings(Settings):
    """The `run` section."""

    label: RunningOnly[str] = ""
    """A word for this run, which goes in the folder's name and the report's title."""
    baseline: RunningOnly[str | None] = None
    """The job, arm or `JOB/ARM` with which a sweep compares all the others."""
    concurrency: RunningOnly[int] = Field(8, ge=1, le=4096)
    """The most calls in flight at once, in each job."""
    repeats: int = Field(1, ge=1, le=1000)
    """How many times each case is asked."""
    budget_usd: RunningOnly[float | None] = Field(None, ge=0)
    """The most dollars that a run, or a whole sweep or tuning, may spend."""
    release_assumed: RunningOnly[bool] = False
    """Stop counting against the budget the earlier attempts whose cost was only assumed."""
    accept_changes: RunningOnly[bool] = False
    """Resume even though a recording, a prompt file, an address or the system's code has changed."""
    reuse: bool = True
    """Reuse the stored reply to an identical request instead of paying for it again."""
    batch: RunningOnly[bool] = False
    """Send model calls through the provider's batch API, at half price and with a wait of up to a day."""
    stop_early: bool = False
    """Stop as soon as every comparison is decided."""
    stop_margin: float | None = Field(None, gt=0, lt=1)
    """With `stop_early`, also count a comparison as decided once its gap is known to be smaller than this."""
    require_ready: RunningOnly[bool] = False
    """Refuse to start unless `evalkit warm` has already done the downloads and the ingest."""
    rebuild: RunningOnly[bool] = False
    """Extract, index or upload the documents again."""
    page_pictures: RunningOnly[int] = Field(200, ge=0)
    """The most gold pages to draw as pictures in `report.html`."""
    shard: int | None = Field(None, ge=0)
    """Which part of the cases this job runs, from 0 to `shards` less 1."""
    shards: int = Field(1, ge=1)
    """The number of parts into which the cases are split."""
    retry: RunningOnly[RetryPolicy] = RetryPolicy()
    """How failed calls are tried again."""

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
