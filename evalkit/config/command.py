"""Reading a command: its flags, its overrides, and the record that they apply to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evalkit.config.arguments import split_arguments
from evalkit.config.compose import Composer
from evalkit.config.sweep_records import Replay, read_replay
from evalkit.errors import ConfigError


@dataclass(frozen=True)
class Command:
    """A command's arguments, as Hydra takes them."""

    composer: Composer
    overrides: list[str]
    is_sweep: bool
    bases: list[Path]
    replay: Replay


def read_command(
    words: Sequence[str], record: Path | None = None, bases: Sequence[Path] = (), sweep: bool = False
) -> Command:
    """`words` are overrides and Hydra's flags, such as `-m`. With a `record`, they apply on top of it."""
    arguments, bases = split_arguments(words), list(bases) or [Path.cwd()]
    composer = Composer(bases[0], arguments)
    if record and arguments.config_name:
        raise ConfigError("A record and --config-name each give the whole experiment. Drop one of them.")
    if composer.named_record:
        record, bases = composer.named_record, [*bases, composer.named_record.parent]
    overrides = composer.overrides(arguments.overrides, sweep or arguments.is_sweep)
    replay = Replay([])
    if record:
        with composer.explained():
            sweeps_more = any(override.is_sweep_override() for override in composer.hydra.parse(overrides))
        replay = read_replay(record, keeps_folders=not sweeps_more)
        overrides = composer.with_records(replay.records, overrides)
    return Command(composer, overrides, sweep or arguments.is_sweep or replay.is_sweep, bases, replay)
