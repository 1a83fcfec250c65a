"""Setting a tuning up: its settings, its two parts of the cases, and its rounds. Nothing is spent or written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.benchmarks.dataset import Dataset
from evalkit.calls.sender import KnownServers
from evalkit.config.invocation import Invocation, read_env_file
from evalkit.config.overrides import sections_set_by
from evalkit.config.space import Space, compose_space
from evalkit.engine.experiment import Experiment
from evalkit.engine.job import dataset_for
from evalkit.engine.notes import Notes
from evalkit.engine.tuning import Trial, TuneSettings, question_key
from evalkit.errors import ConfigError
from evalkit.settings import Effect, relative_path
from evalkit.store.run_folder import RunFolder
from evalkit.store.state import State
from evalkit.store.tune_folder import Design, TuneState, read_tune_state
from evalkit.systems import Function, Recorded
from evalkit.systems.mapping import ResponseMapping
from evalkit.text.figures import counted
from evalkit.workflows.opening import reopen_experiment
from evalkit.workflows.tune.settings import Setting, check_alike, check_used, current_setting, listed_settings

_FEWEST_CASES = 30
_FEWEST_ON_A_SIDE = 6  # with fewer, even winning every case can be luck
_ENOUGH_HELD_OUT = 100
_USUAL_DISAGREEMENT = 0.3  # the share of cases on which two settings differ


@dataclass(frozen=True)
class Setup:
    """All that a tuning's rounds work with."""

    directory: Path
    state: TuneState
    trials: dict[str, Experiment]  # by the name of the setting
    dataset: Dataset
    invocation: Invocation  # for its launcher
    known: KnownServers = field(default_factory=KnownServers)

    @property
    def options(self) -> TuneSettings:
        return TuneSettings(**self.state.design.options)

    @property
    def current(self) -> Experiment:
        return self.trials[self.state.design.current]

    def cases(self, **changes: object) -> Dataset:
        """The cases of a trial with these changes, such as `part` or `cases`."""
        assert self.current.trial
        return self.current.trial.model_copy(update=changes).cases_of(self.dataset)


def _check_options(options: TuneSettings, experiment: Experiment) -> None:
    if experiment.generate:
        raise ConfigError("The `generate` keys are for: evalkit generate DOCUMENTS OUT")
    if experiment.run.stop_early or experiment.run.shards > 1:
        raise ConfigError("A tuning chooses its own cases, so drop run.stop_early and run.shards.")
    needs_cost = options.aim == "cheapest" or options.max_cost_per_question_usd is not None
    assert experiment.trial
    arm = next(arm for arm in experiment.arms if arm.name == experiment.trial.arm)
    system = arm.system
    # What a function or a recording holds shows only once it is read.
    lacks_passages = not (
        isinstance(system, Function | Recorded) or arm.settings.parent or system.shows_passages()
    )
    if options.max_context_chars and lacks_passages:
        raise ConfigError(
            f"tune.max_context_chars needs the passages, and the arm {arm.name} shows none. For a service, set "
            "system.passages to their path in the response."
        )
    if needs_cost and isinstance(system, ResponseMapping) and not (system.usage and system.usage.cost_usd):
        raise ConfigError(
            f"This aim needs each reply's cost. Set {arm.settings.system}.usage.cost_usd to its path in the response."
        )


def _check_margin(margin: float, experiment: Experiment, notes: Notes) -> None:
    if margin < 1 or not experiment.metrics[experiment.primary].share:
        return
    advice = "for 2 points, write tune.margin=0.02."
    if not experiment.primary_scorer.is_users_function:
        raise ConfigError(f"tune.margin is a share of 1: {advice}")
    # A function's range shows only once it has scored.
    notes.warn(
        f"tune.margin={margin:g} is in the units of {experiment.primary}. If those run from 0 to 1: {advice}"
    )


def _split(trial: Trial, dataset: Dataset, notes: Notes) -> tuple[int, int]:
    """The numbers of held-out and search cases. Refuses too few, and says what a few can show."""
    parts = trial.split(dataset)
    held_out, search = (len(part.cases) for part in parts)
    if held_out + search < _FEWEST_CASES:
        raise ConfigError(
            f"{counted(held_out + search, 'case')} are too few to choose a setting on some and prove it on others. "
            f"A tuning needs {_FEWEST_CASES}, and hundreds for a small gain. `evalkit generate` writes more; "
            "a sweep (-m) compares the settings on these."
        )
    if min(held_out, search) < _FEWEST_ON_A_SIDE:
        raise ConfigError(
            f"The split leaves too few cases on one side: {held_out:,} held out, and {search:,} for the search. "
            "Change tune.held_out or, if the clusters differ in size, tune.seed."
        )
    if not trial.keeps_clusters_whole(dataset):
        notes.caution(
            f"The cases come from only {counted(len(dataset.clusters(trial.seed)), 'cluster')}, such as documents, "
            "so cases are held out one by one: a gain holds for new questions on these, and not for new documents."
        )
    searched = set(map(question_key, parts[1].cases))
    if seen := sum(question_key(case) in searched for case in parts[0].cases):
        notes.caution(
            f"{seen:,} of the {held_out:,} held-out cases repeat a question of the search's, which flatters the winner."
        )
    if held_out < _ENOUGH_HELD_OUT:
        gap = min(100, round(280 * math.sqrt(_USUAL_DISAGREEMENT / held_out)))
        notes.warn(
            f"{held_out} held-out cases are too few to prove a small gain: on a right-or-wrong metric, one under "
            f"about {gap} points will probably go unseen. Add cases to see more."
        )
    return held_out, search


def _case_fingerprints(dataset: Dataset) -> dict[str, str]:
    """Those that no setting can change. Each trial's folder looks after its prompts and documents."""
    return {part: found for part, found in dataset.fingerprints().items() if part in ("cases", "quotes")}


def _distinct(settings: list[Setting]) -> list[Setting]:
    return [
        setting
        for n, setting in enumerate(settings)
        if setting.values not in (s.values for s in settings[:n])
    ]


def set_up(space: Space) -> Setup:
    """Raises `ConfigError` for all that can be seen without a run."""
    from evalkit.stats.racing import questions_in, schedule

    notes, options = Notes(State()), space.options
    listed = _distinct(listed_settings(space, notes))
    current = current_setting(space, notes)
    settings = _distinct([*listed, current])
    if len(settings) < 2:
        raise ConfigError("There is only one setting, which is your current one. Give a key several values.")
    check_alike(settings)
    for setting in settings:
        _check_options(options, setting.trial)
    experiment, directory = current.trial, space.invocation.sweep_directory
    assert experiment.trial and directory
    _check_margin(options.allowed_gap, experiment, notes)
    if left_out := [
        name for name in experiment.record()["scenario"]["arms"] if name not in experiment.scenario.arms
    ]:
        notes.warn(
            f"The arm {experiment.trial.arm} is tuned, so {', '.join(left_out)} is not run. tune.arm chooses it."
        )
    check_used(space.factors, [setting.trial for setting in listed], notes)
    dataset = dataset_for(experiment)
    held_out, search = _split(experiment.trial, dataset, notes)
    whole = len(listed) * (held_out + search)
    rounds = schedule(len(settings), search, held_out)
    if questions_in(rounds) + 2 * held_out > 0.75 * whole:
        notes.warn(
            "With so few settings or cases, a tuning saves little over a sweep. It still proves its choice."
        )
    design = Design(
        settings={str(number): setting.values for number, setting in enumerate(settings)},
        current=str([setting.values for setting in settings].index(current.values)),
        listed=len(listed),
        space=space.size,
        arm=experiment.trial.arm,
        options=options.model_dump(),
        search_cases=search,
        held_out_cases=held_out,
        schedule=[(found.settings, found.cases) for found in rounds],
        fingerprints=_case_fingerprints(dataset),
    )
    said = notes.state
    state = TuneState(
        design,
        relative_path(experiment.project, directory.resolve()),
        [note for note in said.notes if note not in said.cautions],
        said.cautions,
    )
    trials = {name: setting.trial for name, setting in zip(design.settings, settings, strict=True)}
    return Setup(directory, state, trials, dataset, space.invocation)


def reopen_setup(directory: Path, overrides: Sequence[str]) -> Setup:
    """The tuning in a folder. The overrides may change only how it runs, which includes its launcher."""
    state = read_tune_state(directory)
    trials = {
        name: reopen_experiment(RunFolder(directory / name), overrides) for name in state.design.settings
    }
    folder, experiment = RunFolder(directory / state.design.current), trials[state.design.current]
    saved = reopen_experiment(folder, ()).keys_with_at_least(Effect.SCORING)
    if saved != experiment.keys_with_at_least(Effect.SCORING) or {"tune", "trial"} & sections_set_by(
        overrides
    ):
        raise ConfigError(
            "A resume may change only how a tuning runs, such as its budget or its launcher. For any other change, "
            "tune again in a new folder: model replies that are already paid for are reused there."
        )
    for trial in trials.values():
        trial.preflight()
    dataset = dataset_for(experiment)
    if _case_fingerprints(dataset) != state.design.fingerprints:
        raise ConfigError(
            f"The questions or their gold changed after {directory} was started. Restore them, or tune again."
        )
    read_env_file(experiment.project)
    invocation = compose_space(overrides, folder.experiment, [experiment.project, Path.cwd()]).invocation
    return Setup(directory, state, trials, dataset, invocation)
