"""Validating a composed config into an `Experiment`. Nothing past this point sees a raw config."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from evalkit.benchmarks import Benchmark, Table
from evalkit.config.scorers import configured_scorers, descriptive_scorers, metrics_of, primary_metric
from evalkit.documents import Ingest
from evalkit.engine.experiment import MODEL_SECTIONS, SYSTEM_SECTIONS, Arm, Experiment, Section
from evalkit.engine.settings import ArmSettings, Gate, RunSettings, Scenario, Suite
from evalkit.engine.tuning import Trial, TuneSettings
from evalkit.errors import ConfigError, suggest
from evalkit.generation.settings import GenerateSettings
from evalkit.models import Model
from evalkit.plugins import blaming_plugins
from evalkit.scoring import Pairwise, Scorer
from evalkit.settings import Component, Effect, Settings, build, validate
from evalkit.systems import System
from evalkit.systems.base import Role
from evalkit.systems.direct import Direct
from evalkit.systems.reranking import Rerankable, Reranking

SECTIONS = (
    "suite",
    "benchmark",
    "scenario",
    "ingest",
    *MODEL_SECTIONS,
    *SYSTEM_SECTIONS,
    "judge",
    "generate",
    "tune",
    "trial",
    "run",
    "gate",
)
FINGERPRINTS = "fingerprints"  # the key, in a record, of the fingerprints of its run's data

S = TypeVar("S", bound=Settings)
C = TypeVar("C", bound=Component)


@blaming_plugins()
def validate_experiment(
    config: Mapping[str, Any], bases: Sequence[Path], chosen: Collection[str] = ()
) -> Experiment:
    """Build an experiment, or raise `ConfigError` for the first fault in the config.

    Relative paths are looked for under each of `bases`, of which the first is the project's folder.
    `chosen` names the sections that the command line set.
    """
    if not config.get("benchmark"):
        raise ConfigError("Choose a benchmark, such as +benchmark=demo. `evalkit list benchmark` shows all.")
    sections = _Sections(config, bases)
    scorers = sections.scorers
    # With nothing to score an answer by, as in BEIR, every arm only ranks.
    scores_answers = sections.benchmark.metric or any(scorer.reads_answer for scorer in scorers)
    arms = tuple(
        sections.arm(name, arm if scores_answers else arm.model_copy(update={"task": "search"}))
        for name, arm in sections.scenario.arms.items()
    )
    sections.validate_the_rest()
    has_answers = any(arm.settings.task == "answer" for arm in arms)
    scorers = [scorer for scorer in scorers if has_answers or not scorer.reads_answer]
    if has_answers:
        scorers += descriptive_scorers(scorers)
    metrics = metrics_of(scorers)
    primary = primary_metric(sections.benchmark, sections.scenario, metrics, has_answers)
    judge_model = sections.component("judge_model", Model)
    sections.gate.check_names(metrics, sections.scenario.arms)
    return Experiment(
        project=bases[0],
        suite=sections.suite,
        benchmark=sections.benchmark,
        scenario=sections.scenario,
        ingest=sections.ingest,
        run=sections.run,
        gate=sections.gate,
        judge_model=judge_model,
        arms=arms,
        scorers=tuple(scorers),
        metrics=metrics,
        primary=primary,
        sections=sections.in_record_order(),
        judge=config.get("judge") or {},
        chosen=frozenset(chosen),
        recorded_fingerprints=config.get(FINGERPRINTS) or {},
        generate=sections.generate,
        trial=sections.trial,
    )


class _Sections:
    """Validates each section of a config once, when it is first asked for."""

    def __init__(self, config: Mapping[str, Any], bases: Sequence[Path]) -> None:
        self._config, self._bases = config, bases
        self._validated: dict[str, Settings] = {}
        self.suite = self._plain("suite", Suite)
        self.scenario = self._plain("scenario", Scenario)
        self.ingest = self._plain("ingest", Ingest)
        self.run = self._plain("run", RunSettings)
        self.gate = self._plain("gate", Gate)
        self.generate = self._plain("generate", GenerateSettings) if config.get("generate") else None
        self.benchmark = self.component("benchmark", Benchmark)
        if config.get("tune"):
            self._plain("tune", TuneSettings)
        self.trial = self._plain("trial", Trial) if config.get("trial") else None
        self.scorers = self._scorers()
        if self.trial:  # its record keeps the whole scenario and the gate, for `best.yaml`
            self.scenario, self.gate = self.scenario.cut_to(self._arms_of_trial(self.trial)), Gate()
            self.scorers = self._scorers()
        is_pairwise = any(isinstance(scorer, Pairwise) for scorer in self.scorers)
        if is_pairwise and isinstance(self.benchmark, Table) and "short_answers" not in config["benchmark"]:
            self.benchmark = self._validated["benchmark"] = self.benchmark.model_copy(
                update={"short_answers": False}
            )

    def _scorers(self) -> list[Scorer]:
        return list(
            configured_scorers(self.benchmark, self.scenario, self._config.get("judge") or {}, self._bases)
        )

    def _arms_of_trial(self, trial: Trial) -> list[str]:
        if trial.arm not in self.scenario.arms:
            raise ConfigError(
                f"trial.arm: there is no arm '{trial.arm}'. {suggest(trial.arm, self.scenario.arms)}"
            )
        pairs = (scorer.arms or () for scorer in self.scorers if isinstance(scorer, Pairwise))
        return [trial.arm, *(name for pair in pairs for name in pair)]

    def _plain(self, name: str, cls: type[S]) -> S:
        self._validated[name] = settings = validate(cls, self._config.get(name) or {}, name, self._bases)
        return settings

    def component(self, name: str, base: type[C]) -> C:
        if name not in self._validated:
            self._validated[name] = self._build(name, base)
        return cast(C, self._validated[name])

    def _build(self, name: str, base: type[C]) -> C:
        if not self._config.get(name):
            group = base.__name__.lower()
            raise ConfigError(
                f"Scenario {self.scenario.name} needs {name}. Add {name}=NAME; see `evalkit list {group}`."
            )
        return build(base, self._config[name], name, self._bases)

    def arm(self, name: str, settings: ArmSettings) -> Arm:
        system: System = Direct(context=settings.context, cut_to_chars=settings.cut_to_chars)
        if settings.system:
            self.component(settings.system, System)
            system = self._build(settings.system, System)  # built again, so that no two arms share state
        if not system.can(settings.task):
            raise ConfigError(
                f"Arm {name} must {settings.task}, which {type(system).__name__} cannot. Choose another scenario."
            )
        role = Role(
            task=settings.task,
            suite=self.suite.name,
            ingest=self.ingest,
            model=self.component(settings.model, Model),
            vision_model=self.component("vision_model", Model),
            text_model=self.component(self.ingest.text_model, Model),
            top_k=self.benchmark.top_k,
            section=settings.system or "system",
            reranking=self._reranking(system, settings),
            has_images=self.benchmark.shows_images(),
        )
        return Arm(name, settings, system.with_role(role))

    def _reranking(self, system: System, settings: ArmSettings) -> Reranking | None:
        if not (isinstance(system, Rerankable) and system.rerank):
            return None
        from evalkit.systems import Embedded, Reranker  # slow to import, and most runs rerank nothing

        key, kept = f"{settings.system}.rerank", system.top_k or self.benchmark.top_k
        if settings.task == "answer" and not isinstance(system, Embedded):
            raise ConfigError(
                f"{key}: this system writes its answer before evalkit sees its passages, so reranking them "
                "cannot change it. Score its ranking with scenario=retrieval, or have `model` answer from the "
                "reranked passages with scenario=search-then-answer."
            )
        reranker = self.component("reranker", System) if self._config.get("reranker") else None
        if not isinstance(reranker, Reranker):
            raise ConfigError(f"{key} needs a rerank model. Add reranker=local; see `evalkit list reranker`.")
        fetched = reranker.top_k or kept
        if fetched < kept:
            raise ConfigError(
                f"{key} would keep {kept} passages of only {fetched}. Raise reranker.top_k, or lower "
                f"{settings.system}.top_k."
            )
        return Reranking(reranker, fetched, kept)

    def validate_the_rest(self) -> None:
        """Validate the models and systems that no arm uses, and refuse any section that is unknown."""
        for name in filter(self._config.get, MODEL_SECTIONS):
            self.component(name, Model)
        for name in filter(self._config.get, SYSTEM_SECTIONS):
            self.component(name, System)
        for name in self._config:
            if name not in (*SECTIONS, *self._validated, FINGERPRINTS):
                raise ConfigError(f"Unknown key {name}. {suggest(name, SECTIONS)}")

    def in_record_order(self) -> dict[str, Section]:
        effects = {"gate": Effect.RUNNING, "tune": Effect.RUNNING}
        if all(arm.model != "judge_model" for arm in self.scenario.arms.values()):
            effects["judge_model"] = Effect.SCORING
        return {
            name: Section(
                self._validated[name],
                (self._config.get(name) or {}).get("_target_"),
                effects.get(name, Effect.ASKING),
            )
            for name in dict.fromkeys((*SECTIONS, *self._validated))
            if name in self._validated
        }
