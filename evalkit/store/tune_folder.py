"""A tuning's folder: `tune.json`, a run folder for each setting, and those of the held-out runs."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from evalkit.errors import DamagedFile
from evalkit.store.files import read_json, write_json
from evalkit.store.state import FORMAT, check_format

BEST = "best.yaml"
_STATE = "tune.json"

Values = dict[str, Any]
"""One setting: a value for each key that is tuned."""


class Design(Struct):
    """What a tuning settles before it spends anything."""

    settings: dict[str, Values]  # by the name of the folder
    current: str
    listed: int  # those that are from the sweep; the current one may be a further one
    space: int | None  # how many settings the sweep has; None if it has an interval
    arm: str
    options: dict[str, Any]  # the `tune` section
    search_cases: int
    held_out_cases: int
    schedule: list[tuple[int, int]]  # the settings and cases of each round
    fingerprints: dict[str, str]  # of the cases


class TuneState(Struct):
    """All of `tune.json`. The part after the design is worked out again, from the runs, by each resume."""

    design: Design
    project: str  # relative to the folder
    notes: list[str]
    cautions: list[str]
    format: int = FORMAT
    rounds: list[list[str]] = []  # the settings that ran in each
    is_decided: bool = False
    winner: str | None = None  # once decided, None means that no setting is within the limits
    problems: dict[str, str] = {}  # by job: why it is incomplete
    stopped: str | None = None


def held_out_job(setting: str) -> str:
    """The folder, within the tuning's, of a setting's run on the held-out cases."""
    return f"held-out-{setting}"


def is_tuning(directory: Path) -> bool:
    return (directory / _STATE).exists()


def write_tune_state(directory: Path, state: TuneState) -> None:
    write_json(directory / _STATE, state)


def read_tune_state(directory: Path) -> TuneState:
    try:
        stored = read_json(directory / _STATE)
        check_format(stored["format"], directory / _STATE)
        return msgspec.convert(stored, TuneState)
    except (DamagedFile, msgspec.ValidationError, KeyError, TypeError):
        raise DamagedFile(
            f"{directory / _STATE} is cut off or damaged. Delete it, and run the tuning's command again with "
            f"hydra.sweep.dir={directory}, which keeps its replies."
        ) from None
