"""The arguments of a command: its overrides, and those of Hydra's flags that shape composition."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evalkit.errors import ConfigError

SWEEP_FLAGS = ("-m", "--multirun")
_RUN_FLAGS = ("-r", "--run")
_FLAGS_WITH_VALUES = {
    "-cd": "--config-dir",
    "-cp": "--config-path",
    "-cn": "--config-name",
}


@dataclass(frozen=True)
class Arguments:
    """What the user typed, or passed from Python."""

    overrides: list[str]
    is_sweep: bool = False
    config_dir: Path | None = None  # searched before the project's own configs
    config_path: Path | None = None  # stands in for the project's `conf/`
    config_name: str | None = None


def split_arguments(words: Sequence[str]) -> Arguments:
    """Part the flags from the overrides. A flag's value follows it, or is joined to it by "="."""
    overrides, values, remaining = [], {}, iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        flag = _FLAGS_WITH_VALUES.get(flag, flag)
        if flag in _FLAGS_WITH_VALUES.values():
            values[flag] = value if equals else next(remaining, "")
            if not values[flag]:
                raise ConfigError(f"{flag} needs a value.")
        elif word not in (*SWEEP_FLAGS, *_RUN_FLAGS):
            overrides.append(word)
    is_sweep = any(flag in words for flag in SWEEP_FLAGS)
    if is_sweep and any(flag in words for flag in _RUN_FLAGS):
        raise ConfigError("--run is one job, and -m is a sweep. Drop one of them.")
    return Arguments(
        overrides,
        is_sweep,
        _folder(values, "--config-dir"),
        _folder(values, "--config-path"),
        values.get("--config-name"),
    )


def _folder(values: dict[str, str], flag: str) -> Path | None:
    if flag not in values:
        return None
    folder = Path(values[flag]).expanduser().absolute()
    if not folder.is_dir():
        raise ConfigError(f"{flag}: {folder} is not a folder. Name one that holds YAML configs.")
    return folder
