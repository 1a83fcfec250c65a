"""An experiment: a composed config, validated into frozen components."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from evalkit.benchmarks import Benchmark
from evalkit.documents import Ingest
from evalkit.engine.settings import ArmSettings, Gate, RunSettings, Scenario, Suite
from evalkit.engine.tuning import Trial
from evalkit.errors import ConfigError
from evalkit.generation.settings import GenerateSettings
from evalkit.models import Model
from evalkit.records import Metric
from evalkit.scoring import Scorer
from evalkit.settings import Effect, Settings, fields_below, flatten
from evalkit.store.files import digest
from evalkit.store.state import Grading
from evalkit.systems import System
from evalkit.systems.base import ModelUses

MODEL_SECTIONS = ("model", "native_model", "vision_model", "judge_model")
SYSTEM_SECTIONS = ("system", "baseline_system", "reranker")
_JUDGE_SETTINGS = {"temperature", "top_p", "reasoning_effort"}


@dataclass(frozen=True)
class Arm:
    """One of the alternatives that an experiment compares."""

    name: str
    settings: ArmSettings
    system: System


@dataclass(frozen=True)
class Section:
    """One top-level section of the config."""

    settings: Settings
    target: str | None = None  # its `_target_`, if it is a component
    effect: Effect = Effect.ASKING  # the most that any of its fields has


@dataclass(frozen=True)
class Experiment:
    """All that a run needs to know, checked. `config.validation` builds it, and nothing changes it.

    Each setting has an `Effect`. `keys_with_at_least` lists them by it, and resume and rescore follow from that.
    """

    project: Path  # the folder that relative paths start from
    suite: Suite
    benchmark: Benchmark
    scenario: Scenario
    ingest: Ingest
    run: RunSettings
    gate: Gate
    judge_model: Model
    arms: tuple[Arm, ...]
    scorers: tuple[Scorer, ...]
    metrics: Mapping[str, Metric]
    primary: str  # the metric that verdicts are about
    sections: Mapping[str, Section]  # by name, in the order of a record
    judge: Mapping[str, Any]  # the `judge` section, whose scorers are among `scorers`
    chosen: frozenset[str]  # the sections that the command line set
    recorded_fingerprints: Mapping[str, str]  # for a replay: those of the data that the record's run had
    generate: GenerateSettings | None = None  # only `evalkit generate` has it
    overrides: tuple[str, ...] = ()  # those of the command that composed it
    trial: Trial | None = None  # only a job of `evalkit tune` has it

    @property
    def primary_scorer(self) -> Scorer:
        return next(scorer for scorer in self.scorers if self.primary in scorer.metrics())

    @property
    def is_judged(self) -> bool:
        return any(scorer.uses_judge_model for scorer in self.scorers)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The pairs of arms to compare."""
        if rivals := self.metrics[self.primary].rivals:
            return [rivals]
        compare = self.scenario.compare
        return list(combinations(self.scenario.arms, 2)) if compare is None else compare

    def models(self, asking: bool = True) -> ModelUses:
        """The models that a run calls. Without `asking`, as in a rescore, that is only the judge."""
        arms = self.arms if asking else ()
        uses = [use for arm in arms for use in arm.system.ingest_models() + arm.system.models()]
        return [*uses, (self.judge_model, set())] if self.is_judged else uses

    def preflight(self, asking: bool = True) -> None:
        """Check all that can be checked with no network and no dataset, API keys included."""
        for arm in self.arms if asking else ():
            arm.system.preflight()
            if reranking := arm.system.role.reranking:
                reranking.model.preflight()
        self.check_batching(asking)
        for model, _ in self.models(asking):
            try:
                model.preflight()
            except ConfigError as error:
                section = self._section_of(model)
                if section == "model" or section in self.chosen or "model" not in self.chosen:
                    raise
                raise ConfigError(
                    f"{error} It is this run's {section}, which model= does not change; choose it with {section}=..."
                ) from None

    def check_batching(self, asking: bool = True) -> None:
        """Under `run.batch`, refuse a language model that cannot be called in batches."""
        for model, _ in self.models(asking) if self.run.batch else ():
            if model.generates and not model.batch_api():
                raise model.no_batches(self._section_of(model))

    def all_models(self) -> dict[str, Model]:
        """The model of each section that has one, whether or not the run calls it."""
        return {name: s.settings for name, s in self.sections.items() if isinstance(s.settings, Model)}

    def _section_of(self, model: Model) -> str:
        return next((name for name, found in self.all_models().items() if found is model), "model")

    def grading(self) -> Grading:
        """What gives the primary metric its values, so that runs graded otherwise are not compared."""
        scorer, judge = self.primary_scorer, self.judge_model
        settings = scorer.model_dump(
            mode="json", exclude_defaults=True, context={"base": self.project}, fallback=str
        )
        rules = digest(type(scorer).__name__, settings)[:12]
        if not scorer.uses_judge_model:
            return Grading(rules)
        sampling = judge.model_dump(include=_JUDGE_SETTINGS, exclude_none=True)
        return Grading(rules, ", ".join([judge.name, *(f"{key}={value}" for key, value in sampling.items())]))

    def record(self) -> dict[str, Any]:
        """The content of `experiment.yaml`: defaults filled in, and paths relative to the project."""
        record = self._dump(Effect.RUNNING)
        # These are orders for this once, which a resume must not repeat.
        record["run"] |= dict.fromkeys(("rebuild", "release_assumed", "accept_changes"), False)
        return record

    def config(self) -> dict[str, Any]:
        """A config that validates to this experiment again. Unlike a record, it keeps the orders for this once."""
        return self.record() | {"run": self.run.model_dump(mode="json")}

    def going_on(self) -> "Experiment":
        """The experiment for a later pass of the same command, which has rebuilt and released already."""
        return replace(self, run=self.run.model_copy(update={"rebuild": False, "release_assumed": False}))

    def keys_with_at_least(self, effect: Effect) -> dict[str, Any]:
        """The values, by dotted key, of the settings that have this effect or a greater one."""
        return dict(flatten(self._dump(effect)))

    def keys_of(self, arm: Arm) -> dict[str, Any]:
        """The settings that shape one arm's scores, named alike whichever sections they come from."""
        record, settings, system = self._dump(Effect.SCORING), arm.settings, arm.system
        shaping: dict[str, Any] = {}
        if settings.context != "none" or not settings.system:
            shaping["context"] = settings.context
        if settings.cut_to_chars:
            shaping["cut_to_chars"] = settings.cut_to_chars
        if settings.system:
            shaping["system"] = record[settings.system]
        if system.role.reranking:
            shaping["reranker"] = record["reranker"]
        if system.reads_corpus:
            shaping["ingest"] = record["ingest"]
            if self.ingest.vision:
                shaping["vision_model"] = record["vision_model"]
        if system.uses_model and system.role.task == "answer":
            shaping["model"] = record[settings.model]
        return dict(flatten(shaping))

    def _dump(self, effect: Effect) -> dict[str, Any]:
        record = {}
        for name, section in self.sections.items():
            if section.effect >= effect:
                values = section.settings.model_dump(
                    mode="json",
                    exclude=fields_below(section.settings, effect),
                    context={"base": self.project},
                )
                record[name] = {"_target_": section.target, **values} if section.target else values
        if self.judge and effect <= Effect.SCORING:
            record["judge"] = dict(self.judge)
        return record
