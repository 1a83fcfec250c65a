"""`gate.json`: the baseline and limits that a run was last held against, so that its page can show the gate.

The gate is worked out again for each page, and so keeps up with a resume or a rescore.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from evalkit.analysis.baseline import Baseline, baseline_of
from evalkit.analysis.gate import GateResult, evaluate_gate
from evalkit.engine.settings import Gate
from evalkit.errors import ConfigError
from evalkit.settings import relative_path
from evalkit.store.files import readable_name, write_file
from evalkit.store.run_folder import Run, RunFolder

_FILE = "gate.json"


class _Saved(msgspec.Struct):
    source: str  # the baseline's file or folder, from the run's folder
    limits: dict[str, Any]
    baseline: Baseline
    details: list[str]  # what each rule said then


@dataclass(frozen=True)
class LastGate:
    """A run against its baseline."""

    name: str  # of the baseline's file or folder
    result: GateResult
    baseline: Baseline
    baseline_run: Run | None  # if the baseline is a folder that is still there, with the same scores
    has_changed: bool  # since `evalkit compare` gave its result


def save_gate(run: Run, source: Path, baseline: Baseline, gate: Gate, result: GateResult) -> None:
    """Record what the run was held against."""
    place = readable_name(relative_path(source.resolve(), run.path.resolve()))
    saved = _Saved(place, gate.model_dump(mode="json"), baseline, _details(result))
    write_file(run.path / _FILE, msgspec.json.encode(saved))


def _details(result: GateResult) -> list[str]:
    return [rule.detail for rule in result.rules]


def last_gate(run: Run) -> LastGate | None:
    """None if the run has met no gate. Raises `ConfigError` if it can no longer be held against its baseline."""
    try:
        saved = msgspec.json.decode((run.path / _FILE).read_bytes(), type=_Saved)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError:
        raise ConfigError(f"{_FILE} is damaged. Run `evalkit compare` again.") from None
    source, baseline_run = (run.path / saved.source).resolve(), None
    with suppress(ConfigError):
        if source.is_dir() and baseline_of(found := RunFolder(source).read()) == saved.baseline:
            baseline_run = found
    result = evaluate_gate(saved.baseline, run, Gate(**saved.limits))
    return LastGate(
        readable_name(source.name), result, saved.baseline, baseline_run, _details(result) != saved.details
    )
