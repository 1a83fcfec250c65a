"""An experiment's scorers and metrics, from the sections that name them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalkit.benchmarks import Benchmark
from evalkit.engine.settings import Scenario
from evalkit.errors import ConfigError, suggest
from evalkit.plugins import import_object, wrong_result
from evalkit.records import Metric
from evalkit.scoring import Scorer
from evalkit.scoring.checks import Checks
from evalkit.scoring.exact import ContainsAnswer, ExactMatch
from evalkit.scoring.function import FunctionMetric
from evalkit.scoring.pairwise import PREFERENCE, Pairwise
from evalkit.scoring.refusals import Refusals
from evalkit.settings import build, validate
from evalkit.store.scores import RESERVED_COLUMNS


def _scorer(name: str, section: str | Mapping[str, Any], where: str, bases: Sequence[Path]) -> Scorer:
    """A section is a class's `_target_` with its settings, a function's with those of a metric, or only the name."""
    section = {"_target_": section} if isinstance(section, str) else section
    if isinstance(section, Mapping) and "_target_" in section:
        target = str(section["_target_"])
        if not isinstance(import_object(target, f"{where}._target_", bases), type):
            settings = {key: value for key, value in section.items() if key != "_target_"}
            return validate(FunctionMetric, {"name": name, **settings, "function": target}, where)
    return build(Scorer, section, where, bases)


def _with_its_arms(scorer: Pairwise, scenario: Scenario) -> Pairwise:
    """Unless they are set: the only two arms that answer. The one under test is the last that has a system."""
    answering = [name for name, arm in scenario.arms.items() if arm.task == "answer"]
    for name in (name for name in scorer.arms or () if name not in answering):
        raise ConfigError(f"judge.pairwise.arms: no arm '{name}' answers. {suggest(name, answering)}")
    pair = scorer.arms or sorted(answering, key=lambda name: bool(scenario.arms[name].system))[::-1]
    if len(set(pair)) != 2:
        advice = "Name two, as in judge.pairwise.arms=[rag,native]"
        if len(answering) < 2:
            advice = "Choose scenario=versus or head-to-head; for two runs: evalkit compare BASELINE_DIR DIR judge=pairwise"
        raise ConfigError(f"judge=pairwise needs two arms that answer, and has {len(set(pair))}. {advice}")
    return scorer.model_copy(update={"arms": tuple(pair)})


def _function_name(metric: str) -> str:
    return metric.replace(":", ".").rpartition(".")[2]


def _without_replaced(scorers: list[Scorer]) -> list[Scorer]:
    """A user's function that is named `accuracy`, say, takes the place of the built-in scorer of that metric."""
    taken = {scorer.name for scorer in scorers if isinstance(scorer, FunctionMetric)}
    return [s for s in scorers if not (isinstance(s, ExactMatch) and taken & s.metrics().keys())]


def _with_judged_rules(scorers: list[Scorer]) -> list[Scorer]:
    """Join rules to a judge, where they leave some replies to it, as CRAG's do to the judge of correctness."""
    for rules, judge in permutations(scorers, 2):
        if joined := rules.joined_with(judge):
            return [joined if scorer is rules else scorer for scorer in scorers if scorer is not judge]
    return scorers


def configured_scorers(
    benchmark: Benchmark, scenario: Scenario, judge: Mapping[str, Any], bases: Sequence[Path]
) -> Iterator[Scorer]:
    """Those that the checks, the benchmark, the scenario and the judge name."""
    scorers: list[Scorer] = []
    if checks := {name: check for name, check in benchmark.checks.items() if check}:
        scorers.append(validate(Checks, {"checks": checks}, "benchmark"))
    for where, sections in (
        ("benchmark.scorers", benchmark.scorers),
        ("scenario.scorers", scenario.scorers),
        ("judge", judge),
    ):
        named = ((name, section) for name, section in sections.items() if section is not None)
        scorers += [_scorer(name, section, f"{where}.{name}", bases) for name, section in named]
    scorers = _with_judged_rules(scorers)
    for key in ("metric", "retrieval_metric"):
        name = getattr(benchmark, key) or ""
        is_dotted = (
            all(map(str.isidentifier, name.replace(":", ".").split("."))) and _function_name(name) != name
        )
        if is_dotted and name not in metrics_of(_without_replaced(scorers)):
            scorers.append(_scorer(_function_name(name), name, f"benchmark.{key}", bases))
    return (
        _with_its_arms(scorer, scenario) if isinstance(scorer, Pairwise) else scorer
        for scorer in _without_replaced(scorers)
    )


def _declared(scorer: Scorer) -> dict[str, Metric]:
    cls = type(scorer)
    if cls.metrics is Scorer.metrics:
        raise ConfigError(
            f'{cls.__name__} has no `metrics` method. Add one that returns {{"NAME": Metric()}}.'
        )
    if (cls.score, cls.assess) == (Scorer.score, Scorer.assess):
        raise ConfigError(
            f'{cls.__name__} has no `score(self, case, reply)`. Add one that returns {{"NAME": Score(1.0)}}.'
        )
    declared = scorer.metrics()
    if not (isinstance(declared, dict) and all(isinstance(metric, Metric) for metric in declared.values())):
        raise wrong_result(scorer, "metrics", declared, 'a dict such as {"NAME": Metric()}')
    return declared


def metrics_of(scorers: Sequence[Scorer]) -> dict[str, Metric]:
    """Every metric that the scorers declare. No two may have one name."""
    metrics: dict[str, Metric] = {}
    for scorer in scorers:
        for name, metric in _declared(scorer).items():
            if name in metrics or name in RESERVED_COLUMNS:
                raise ConfigError(
                    f"The name '{name}' is taken by another metric or column. Rename the check, scorer or function."
                )
            metrics[name] = replace(metric, judged=True) if name in scorer.labelled_metrics() else metric
    return metrics


def descriptive_scorers(scorers: Sequence[Scorer]) -> list[Scorer]:
    """Those that every run with answers gets, except where one of the user's has taken the metric's name."""
    taken = metrics_of(scorers).keys()
    has_exact_match = any(isinstance(scorer, ExactMatch) for scorer in scorers)
    added: list[Scorer] = [ContainsAnswer(), Refusals()] if has_exact_match else [Refusals()]
    return [scorer for scorer in added if taken and taken.isdisjoint(scorer.metrics())]


def primary_metric(
    benchmark: Benchmark, scenario: Scenario, metrics: Mapping[str, Metric], has_answers: bool
) -> str:
    """The metric that verdicts are about."""
    if not metrics:
        raise ConfigError(f"Benchmark {benchmark.name} has no scorer for scenario {scenario.name}.")
    key = "metric" if has_answers else "retrieval_metric"
    usual = benchmark.usual_metric() if has_answers else benchmark.usual_retrieval_metric()
    if PREFERENCE in metrics and metrics[PREFERENCE].rivals:
        usual = PREFERENCE
    name = getattr(benchmark, key) or (usual if usual and usual in metrics else next(iter(metrics)))
    name = name if name in metrics or _function_name(name) not in metrics else _function_name(name)
    if name not in metrics:
        raise ConfigError(f"benchmark.{key}: no scorer gives '{name}'. {suggest(name, metrics)}")
    if metrics[name].ratio or not metrics[name].higher_is_better:
        limits = "floors" if metrics[name].higher_is_better else "ceilings"
        raise ConfigError(
            f"benchmark.{key}: verdicts need a score per case, higher being better; '{name}' is not one. "
            f"Choose another; to hold this one to a limit, set gate.{limits}.{name}."
        )
    return name
