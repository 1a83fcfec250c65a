"""The settings that a tuning races: those of its sweep that are valid, and the user's current one."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from evalkit.config.factors import Factor, typed_value
from evalkit.config.invocation import experiment_of
from evalkit.config.overrides import key_of
from evalkit.config.space import Choice, Space
from evalkit.engine.conditions import unused_sections
from evalkit.engine.experiment import MODEL_SECTIONS, SYSTEM_SECTIONS, Experiment
from evalkit.engine.notes import Notes
from evalkit.errors import ConfigError, some, suggest
from evalkit.settings import Effect
from evalkit.store.tune_folder import Values
from evalkit.systems.live import Live
from evalkit.workflows.run import refuse_likely_secrets

_SHARED_SECTIONS = ("suite", "benchmark", "judge", "judge_model", "run", "tune", "gate", "hydra")
# These shape what a system is sent, and neither which cases there are nor how they are scored.
_TUNABLE = tuple(f"benchmark.{key}" for key in ("prompt", "top_k", "short_answers", "documents", "suffixes"))
_ABSENT = object()


class Setting(NamedTuple):
    """A value for each factor, and the trial that runs it."""

    values: Values
    trial: Experiment


def _is_shared(key: str) -> bool:
    return key.replace("/", ".").partition(".")[0] in _SHARED_SECTIONS and key not in _TUNABLE


def _not_tunable(key: str) -> ConfigError:
    return ConfigError(
        f"{key} cannot be tuned: every setting must meet the same cases, scored and run alike. Give it one value."
    )


def _tuned_arm(experiment: Experiment, wanted: str | None) -> str:
    arms = experiment.scenario.arms
    if wanted and wanted not in arms:
        raise ConfigError(f"tune.arm: the scenario has no arm '{wanted}'. {suggest(wanted, arms)}")
    return wanted or experiment.scenario.arm_under_test


def _as_trial(space: Space, experiment: Experiment) -> Experiment:
    options = space.options
    trial = {"arm": _tuned_arm(experiment, options.arm), "held_out": options.held_out, "seed": options.seed}
    found = experiment_of(
        experiment.config() | {"trial": trial}, space.invocation.bases, experiment.overrides
    )
    refuse_likely_secrets(found)
    found.preflight()
    return found


def _typed(choice: Choice) -> str:
    return " ".join(f"{key}={value}" for key, value in choice.items())


def listed_settings(space: Space, notes: Notes) -> list[Setting]:
    """The sweep's settings. A combination that is not valid is left out and named; a value that never is, refused."""
    if not space.factors:
        raise ConfigError("There is nothing to tune. Give a key several values, as in system.top_k=1,3,5.")
    for factor in (factor for factor in space.factors if _is_shared(factor.key)):
        raise _not_tunable(factor.key)
    choices, settings, refused = space.choices(), [], []
    for choice in choices:
        try:
            trial = _as_trial(space, space.compose(choice)[0])
        except ConfigError as error:
            refused.append((choice, error))
            if len(refused) > len(choices) / 2:
                raise refused[0][1] from None
        else:
            settings.append(Setting({key: typed_value(text) for key, text in choice.items()}, trial))
    uses = Counter(item for choice in choices for item in choice.items())
    refusals = Counter(item for choice, _ in refused for item in choice.items())
    for choice, refusal in refused:
        if any(refusals[item] == uses[item] > (2 if space.is_sampled else 0) for item in choice.items()):
            raise refusal
    if refused:
        examples = some((f"({_typed(choice)})" for choice, _ in refused), 5)
        notes.caution(
            f"{len(refused):,} settings are not valid, and are left out: {examples}. {refused[0][1]}"
        )
    for caution in space.invocation.cautions:
        notes.caution(caution)
    if space.is_sampled:
        size = "has an interval" if space.size is None else f"has {space.size:,} settings"
        notes.caution(
            f"The sweep {size}, so {len(choices):,} were sampled, and the best may not be among them. "
            "tune.max_settings is their number."
        )
    return settings


def _value_in(experiment: Experiment, factor: Factor, options: dict[str, str | None]) -> Any:
    if factor.is_group:
        return options[factor.key]
    value: Any = experiment.record()
    for part in factor.key.split("."):
        value = value.get(part, _ABSENT) if isinstance(value, dict) else _ABSENT
    section, _, key = factor.key.partition(".")
    for arm in experiment.arms if value in (None, _ABSENT) else ():
        if arm.settings.system == section:
            return arm.system.values_when_unset().get(key, value)
    return value


def _unchosen(space: Space, values: Values, has_experiment: bool) -> Iterator[Factor]:
    """The factors that have no value of the user's: none at all, or a model or system that is only our default."""
    typed = {key_of(override).rpartition("@")[2] for override in space.invocation.overrides}
    for factor in space.factors:
        section, _, key = factor.key.partition(".")
        names_one = section in (*MODEL_SECTIONS, *SYSTEM_SECTIONS[:2]) and key in ("", "name")
        is_listed = isinstance(factor.sweep, list) and values[factor.key] in map(typed_value, factor.sweep)
        is_only_default = names_one and not (has_experiment or is_listed or {section, factor.key} & typed)
        if values[factor.key] is _ABSENT or is_only_default:
            yield factor


def current_setting(space: Space, notes: Notes) -> Setting:
    """What would run without the sweep. A key that then has no value takes the first of its sweep's."""
    first = {factor.key: factor.at(0.0) for factor in space.factors}

    def setting_with(assumed: Choice) -> tuple[Setting, Choice]:
        experiment, options = space.compose(assumed)
        values = {factor.key: _value_in(experiment, factor, options) for factor in space.factors}
        more = {f.key: first[f.key] for f in _unchosen(space, values, bool(options["experiment"]))}
        if more.keys() - assumed.keys():
            return setting_with(assumed | more)
        values |= {key: typed_value(text) for key, text in assumed.items()}
        return Setting(values, _as_trial(space, experiment)), assumed

    try:
        setting, assumed = setting_with({})
    except ConfigError:  # some key is required, so keep only those first values that are needed
        needed = dict(first)
        for key in first:
            try:
                setting_with(fewer := {other: text for other, text in needed.items() if other != key})
            except ConfigError:
                continue
            needed = fewer
        setting, assumed = setting_with(needed)
    if assumed:
        key, text = next(iter(assumed.items()))
        notes.caution(
            f"Your current setting is taken to have {_typed(assumed)}, the first of the values, since you gave "
            f"no other. To name it, give the key once more, with one value: {key}={text}"
        )
    return setting


def check_alike(settings: list[Setting]) -> None:
    """Refuse settings that differ in their cases or their scoring, as two experiments or scenarios can."""
    first, *others = (setting.trial for setting in settings)
    shared = first.keys_with_at_least(Effect.SCORING)
    for trial in others:
        own = trial.keys_with_at_least(Effect.SCORING)
        for key in (key for key in shared | own if _is_shared(key) and shared.get(key) != own.get(key)):
            raise _not_tunable(key)
        if (trial.primary, trial.trial) != (first.primary, first.trial):
            raise ConfigError(
                "The settings differ in their primary metric, or in the name of the arm to tune. Give them one scenario."
            )


def _is_unused(key: str, trial: Experiment) -> bool:
    section, _, name = key.partition(".")
    systems = [arm.system for arm in trial.arms]
    live = [system for system in systems if isinstance(system, Live)]
    if key in ("model", "model.name") and any(system.sends("model") for system in live):
        return False
    if name == "top_k" and section in ("system", "benchmark") and live and not any(s.rerank for s in live):
        return not any(system.sends("top_k") for system in live)
    return section in unused_sections(trial) or all(key in system.unused_settings() for system in systems)


def check_used(factors: list[Factor], trials: list[Experiment], notes: Notes) -> None:
    """Refuse to pay for a factor that reaches no setting's system, and name any other section that none uses."""
    for key in (factor.key for factor in factors if all(_is_unused(factor.key, trial) for trial in trials)):
        raise ConfigError(
            f"{key} would make no difference, since nothing in these runs uses it. A service must have it in its "
            "request, as {{ top_k }} or {{ model }}, and a function as a parameter; a reranker needs system.rerank=true."
        )
    for name in sorted(set.intersection(*(set(unused_sections(trial)) for trial in trials))):
        if all(_is_unused(name, trial) for trial in trials):
            remedy = " To tune it, add system.rerank=false,true." if name == "reranker" else ""
            notes.caution(f"{name} is set, but no setting uses it.{remedy}")
