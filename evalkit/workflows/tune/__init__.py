"""`evalkit tune`: racing a sweep's settings, and scoring the winner on cases that the search never saw.

`setup` settles what is run, `plan` prices it, `race` runs it through the sweep's own jobs, and `tuning_report` writes it up.
"""

from collections.abc import Sequence
from pathlib import Path

from evalkit import progress
from evalkit.config.arguments import SWEEP_FLAGS
from evalkit.config.invocation import read_env_file
from evalkit.config.space import compose_space
from evalkit.engine.plan import Plan
from evalkit.errors import ConfigError
from evalkit.store.run_folder import RunFolder
from evalkit.store.sweep_folder import is_sweep
from evalkit.store.tune_folder import is_tuning, read_tune_state
from evalkit.workflows.result import RunResult
from evalkit.workflows.run import record_and_bases
from evalkit.workflows.tune.setup import Setup, reopen_setup, set_up


def _set_up(arguments: Sequence[str]) -> Setup:
    """A first argument with no "=" is a record, which the overrides apply to."""
    read_env_file()
    words = [item for item in arguments if item not in SWEEP_FLAGS]
    has_record = bool(words) and "=" not in words[0] and not words[0].startswith(("~", "-"))
    record, bases = record_and_bases(Path(words.pop(0)) if has_record else None)
    return set_up(compose_space(words, record, bases))


def plan_tuning(arguments: Sequence[str]) -> tuple[Plan, list[str]]:
    """What each round would cost, and some sentences on the tuning as a whole. It spends nothing."""
    from evalkit.workflows.tune.plan import plan

    with progress.briefly(set()):
        return plan(_set_up(arguments))


def tune(arguments: Sequence[str]) -> RunResult:
    """Find the best of the settings that the overrides sweep. In a folder that has this tuning, go on with it."""
    with progress.briefly(set()):
        setup = _set_up(arguments)
        # They need heavy packages, which a config error should not wait for.
        from evalkit.workflows.tune.plan import show_plan
        from evalkit.workflows.tune.race import run_race

        _check_folder(setup)
        show_plan(setup)
        return run_race(setup)


def resume_tuning(directory: Path, overrides: Sequence[str]) -> RunResult:
    """Go through the rounds again. What they have answered is kept, and what failed is asked again."""
    from evalkit.workflows.tune.race import run_race

    with progress.briefly(set()):
        return run_race(reopen_setup(directory, overrides))


def _check_folder(setup: Setup) -> None:
    directory = setup.directory
    if not is_tuning(directory):
        is_other_sweep = is_sweep(directory) and not RunFolder(directory / "0").read_state().trial
        if is_other_sweep or RunFolder(directory).state.exists():
            raise ConfigError(f"{directory} holds a run or a sweep. Use a new folder.")
        return
    earlier = read_tune_state(directory)
    if earlier.design != setup.state.design:
        raise ConfigError(
            f"{directory} holds a different tuning. Use a new folder: model replies that are already paid for "
            "are reused there."
        )
    is_live = any(arm.system.may_have_changed() for trial in setup.trials.values() for arm in trial.arms)
    if is_live and earlier.is_decided and not (earlier.stopped or earlier.problems):
        raise ConfigError(
            f"{directory} holds a finished tuning, and the system may have changed since. Use a new folder."
        )
