"""A composed config, validated once into components."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from evalkit.benchmarks import Benchmark
from evalkit.documents import Ingest
from evalkit.engine.settings import ArmSettings, Gate, RunSettings, Scenario, Suite
from evalkit.errors import ConfigError, suggest
from evalkit.models import Model
from evalkit.records import Metric
from evalkit.scoring import Scorer
from evalkit.scoring.checks import Checks
from evalkit.scoring.exact import ContainsAnswer, ExactMatch
from evalkit.scoring.refusals import Refusals
from evalkit.settings import Settings, build, validate
from evalkit.store.files import digest
from evalkit.store.run_folder import Grading
from evalkit.store.scores import RESERVED_COLUMNS
from evalkit.systems import System
from evalkit.systems.base import ModelUses, Role
from evalkit.systems.direct import Direct

_MODELS = ("model", "native_model", "vision_model", "judge_model")
_SYSTEMS = ("system", "baseline_system", "reranker")
_PLAIN: dict[str, type[Settings]] = {
    "suite": Suite,
    "scenario": Scenario,
    "ingest": Ingest,
    "run": RunSettings,
    "gate": Gate,
}
SECTIONS = ("suite", "benchmark", "scenario", "ingest", *_MODELS, *_SYSTEMS, "judge", "run", "gate")
FINGERPRINTS = "fingerprints"  # in a record: those of the data that its run had
_JUDGE_SETTINGS = ("temperature", "top_p", "reasoning_effort")
# Keys that no system sees, so that saved replies stay valid when they change.
SCORING_KEYS = (
    *(
        f"benchmark.{key}"
        for key in (
            "scorers",
            "checks",
            "metric",
            "retrieval_metric",
            "cluster",
            "write_back",
            "match_documents",
            "page_offset",
        )
    ),
    *("scenario.scorers", "scenario.compare", "judge"),
    *(f"{section}.page_offset" for section in _SYSTEMS),
)
# Keys that change how a run is carried out, and not what it measures.
_OPERATIONAL = re.compile(
    r"run\.(label|baseline|concurrency|budget_usd|require_ready|rebuild|retry\..*)"
    r"|.*\.(api_key_env|price(\..*)?|ingest_timeout_s|upload_batch|erase_memory|allow_failed_documents)|suite\.benchmarks|gate\..*"
)


@dataclass(frozen=True)
class Arm:
    name: str
    settings: ArmSettings
    system: System


def flatten(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            yield from flatten(item, f"{prefix}.{key}" if prefix else str(key))
    else:
        yield prefix, value


def measured_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flatten(record) if not _OPERATIONAL.fullmatch(key)}


class Experiment:
    def __init__(
        self, config: Mapping[str, Any], bases: Sequence[Path], chosen: Collection[str] = ()
    ) -> None:
        """Relative paths are looked for under each of `bases`; the first is the project's folder.

        `chosen` names the sections that the command line set.
        """
        self.base, self._bases, self._config = bases[0], bases, config
        self._chosen = chosen
        self.recorded_fingerprints: Mapping[str, str] = config.get(FINGERPRINTS) or {}
        if not config.get("benchmark"):
            raise ConfigError(
                "Choose a benchmark, such as +benchmark=demo. `evalkit list benchmark` shows all."
            )
        self._sections: dict[str, Any] = {
            name: validate(cls, config.get(name) or {}, name, bases) for name, cls in _PLAIN.items()
        }
        self.suite: Suite = self._sections["suite"]
        self.scenario: Scenario = self._sections["scenario"]
        self.ingest: Ingest = self._sections["ingest"]
        self.run: RunSettings = self._sections["run"]
        self.benchmark: Benchmark = self._component("benchmark", Benchmark)
        scorers = list(self._scorers())
        # With nothing to score an answer by, as in BEIR, every arm only ranks.
        task = (
            {}
            if self.benchmark.metric or any(scorer.reads_answer for scorer in scorers)
            else {"task": "search"}
        )
        self.arms = [self._arm(name, arm.model_copy(update=task)) for name, arm in self.scenario.arms.items()]
        for names, base in ((_MODELS, Model), (_SYSTEMS, System)):
            for name in filter(config.get, names):
                self._component(name, base)
        if unknown := [name for name in config if name not in (*SECTIONS, *self._sections, FINGERPRINTS)]:
            raise ConfigError(f"Unknown key {unknown[0]}. {suggest(unknown[0], SECTIONS)}")
        self.answers = any(arm.settings.task == "answer" for arm in self.arms)
        self.scorers = [scorer for scorer in scorers if self.answers or not scorer.reads_answer]
        self.metrics: dict[str, Metric] = {}
        for scorer in self.scorers:
            for name in scorer.metrics().keys() & {*self.metrics, *RESERVED_COLUMNS}:
                raise ConfigError(
                    f"The name '{name}' is taken by another metric or column. Rename the check or scorer."
                )
            self.metrics |= scorer.metrics()
        self._add_descriptive_scorers()
        self.primary = self._primary()
        self.primary_scorer = next(scorer for scorer in self.scorers if self.primary in scorer.metrics())
        self.judge_model: Model = self._component("judge_model", Model)
        self.is_judged = any(scorer.uses_judge_model for scorer in self.scorers)
        self.gate: Gate = self._sections["gate"]
        self.gate.check_names(self.metrics, self.scenario.arms)

    def _component(self, name: str, base: type[Settings]) -> Any:
        if name not in self._sections:
            self._sections[name] = self._build(name, base)
        return self._sections[name]

    def _build(self, name: str, base: type[Settings]) -> Any:
        if not self._config.get(name):
            group = base.__name__.lower()
            raise ConfigError(
                f"Scenario {self.scenario.name} needs {name}. Add {name}=NAME; see `evalkit list {group}`."
            )
        return build(base, self._config[name], name, self._bases)

    def _arm(self, name: str, settings: ArmSettings) -> Arm:
        system: System = Direct(context=settings.context, cut_to_chars=settings.cut_to_chars)
        if settings.system:
            self._component(settings.system, System)
            system = self._build(settings.system, System)  # its own copy: a system holds its arm's state
        if not system.can(settings.task):
            raise ConfigError(
                f"Arm {name} must {settings.task}, which {type(system).__name__} cannot. Choose another scenario."
            )
        model, vision, text = (
            self._component(n, Model) for n in (settings.model, "vision_model", self.ingest.text_model)
        )
        system.assign(
            Role(
                settings.task,
                self.suite.name,
                self.ingest,
                model,
                vision,
                text,
                self.benchmark.top_k,
                settings.system or "system",
            )
        )
        return Arm(name, settings, system)

    def _scorers(self) -> Iterator[Scorer]:
        if checks := {name: check for name, check in self.benchmark.checks.items() if check}:
            yield validate(Checks, {"checks": checks}, "benchmark")
        for where, sections in (
            ("benchmark.scorers", self.benchmark.scorers),
            ("scenario.scorers", self.scenario.scorers),
            ("judge", self._config.get("judge") or {}),
        ):
            for name, section in sections.items():
                if section is not None:
                    yield build(Scorer, section, f"{where}.{name}", self._bases)

    def _add_descriptive_scorers(self) -> None:
        """Those that every run gets, except where a check or scorer of the user's has taken the name."""
        added: list[Scorer] = [ContainsAnswer() for s in self.scorers if isinstance(s, ExactMatch)]
        for scorer in [*added, Refusals()] if self.answers and self.metrics else ():
            if self.metrics.keys().isdisjoint(scorer.metrics()):
                self.scorers.append(scorer)
                self.metrics |= scorer.metrics()

    def _primary(self) -> str:
        key = "metric" if self.answers else "retrieval_metric"
        if not self.metrics:
            raise ConfigError(
                f"Benchmark {self.benchmark.name} has no scorer for scenario {self.scenario.name}."
            )
        name = getattr(self.benchmark, key) or next(iter(self.metrics))
        if name not in self.metrics:
            raise ConfigError(f"benchmark.{key}: no scorer gives '{name}'. {suggest(name, self.metrics)}")
        if self.metrics[name].ratio or not self.metrics[name].higher_is_better:
            raise ConfigError(
                f"benchmark.{key}: verdicts need a score per case, higher being better; '{name}' is not one."
            )
        return name

    @property
    def pairs(self) -> list[tuple[str, str]]:
        compare = self.scenario.compare
        return list(combinations(self.scenario.arms, 2)) if compare is None else compare

    def models(self, asking: bool = True) -> ModelUses:
        uses = [
            use for arm in self.arms if asking for use in arm.system.ingest_models() + arm.system.models()
        ]
        return uses + [(self.judge_model, set())] * self.is_judged

    def preflight(self, asking: bool = True) -> None:
        """Everything that can be checked with no network and no dataset, API keys included."""
        for arm in self.arms if asking else ():
            arm.system.preflight()
        for model, _ in self.models(asking):
            model.preflight()

    def warnings(self) -> list[str]:
        values = dict(flatten(self.record()))
        return [
            expectation.warn
            for expectation in self.scenario.defeated_by
            if values.get(expectation.key)
            == (values.get(expectation.same_as) if expectation.same_as else expectation.equals)
        ]

    def _used_sections(self) -> set[str]:
        models = [model for model, _ in self.models()]
        used = {name for name in _MODELS if any(self._sections.get(name) is model for model in models)}
        for arm in self.arms:
            system = arm.system
            used |= {arm.settings.system or ""}
            if system.uses_model and arm.settings.task == "answer":
                used.add(arm.settings.model)
            if system.needs_corpus():
                used.add("ingest")
            if system.reads_corpus:
                used |= {"vision_model"} if self.ingest.vision else set()
                used |= {self.ingest.text_model} if self.ingest.summarize else set()
        return used

    def unused_sections(self) -> list[str]:
        """Those that the user chose and no arm uses. Two have no default, so to be there is to be chosen."""
        chosen = {*self._chosen, "baseline_system", "reranker"} - self._used_sections()
        return [name for name in ("ingest", *_MODELS, *_SYSTEMS) if name in chosen and self._config.get(name)]

    def grading(self) -> Grading:
        scorer, judge = self.primary_scorer, self.judge_model
        settings = scorer.model_dump(
            mode="json", exclude_defaults=True, context={"base": self.base}, fallback=str
        )
        rules = digest(type(scorer).__name__, settings)[:12]
        if not scorer.uses_judge_model:
            return Grading(rules)
        sampling = judge.model_dump(include=set(_JUDGE_SETTINGS), exclude_none=True)
        return Grading(rules, ", ".join([judge.name, *(f"{key}={value}" for key, value in sampling.items())]))

    def settings_of(self, arm: Arm) -> dict[str, Any]:
        """The keys that shape one arm, under the same names whichever sections they come from."""
        record, settings, system = self.record(), arm.settings, arm.system
        shaping: dict[str, Any] = {}
        if settings.context != "none" or not settings.system:
            shaping["context"] = settings.context
        if settings.cut_to_chars:
            shaping["cut_to_chars"] = settings.cut_to_chars
        if settings.system:
            shaping["system"] = record[settings.system]
        if system.reads_corpus:
            shaping["ingest"] = record["ingest"]
            shaping |= {"vision_model": record["vision_model"]} if self.ingest.vision else {}
        if system.uses_model and system.role.task == "answer":
            shaping["model"] = record[settings.model]
        return measured_keys(shaping)

    def record(self) -> dict[str, Any]:
        """The resolved experiment, defaults filled in and paths relative to the project's folder."""
        record = {}
        for name in dict.fromkeys((*SECTIONS, *self._sections)):
            if name in self._sections:
                target = {
                    key: value for key, value in (self._config.get(name) or {}).items() if key == "_target_"
                }
                record[name] = target | self._sections[name].model_dump(
                    mode="json", context={"base": self.base}
                )
        record |= {"judge": self._config["judge"]} if self._config.get("judge") else {}
        record["run"]["rebuild"] = False  # an order for this once, which a resume must not repeat
        return record
