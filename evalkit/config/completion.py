"""Tab completion: Hydra's scripts for each shell, and the words that fit the one being typed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_origin

from hydra.plugins.completion_plugin import CompletionPlugin
from omegaconf import OmegaConf

from evalkit.config.command import Command, read_command
from evalkit.config.compose import Composer
from evalkit.config.overrides import GROUPS, PACKAGES
from evalkit.config.sections import PLAIN_SECTIONS
from evalkit.errors import ConfigError, suggest
from evalkit.plugins import import_object
from evalkit.settings import flatten, models_in

# Hydra's script for bash expands each candidate, so one with `$(` in it would be run.
_SAFE_WORD = re.compile(r"[\w+~@=/.,:-]+")


def print_script(action: str, shell: str) -> None:
    """Print the commands that `install` or `uninstall` completion in a shell."""
    plugins = Composer(Path.cwd()).hydra.completion_plugins()
    if shell not in plugins:
        raise ConfigError(f"There is no completion for '{shell}'. {suggest(shell, plugins)}")
    getattr(plugins[shell], action)()


def completions(earlier: Sequence[str], word: str) -> list[str]:
    """The overrides that start with `word`, given the overrides and config flags that were typed before it."""
    bare = word.lstrip("+~")
    prefix, (key, equals, value) = word.removesuffix(bare), bare.partition("=")
    try:
        command = read_command(earlier, sweep=True)
        found = [f"{key}={item}" for item in _values(command, key, value)] if equals else _keys(command, key)
    except ConfigError:
        return []
    return sorted({prefix + item for item in found if item.startswith(bare) and _SAFE_WORD.fullmatch(item)})


def _values(command: Command, key: str, typed: str) -> list[str]:
    hydra, group = command.composer.hydra, PACKAGES.get(key, key.partition("@")[0])
    listed, comma, last = typed.rpartition(",")  # the values of a sweep so far
    if group and hydra.is_group(group):
        values = hydra.options(group, command.composer.primary, command.overrides)
    else:
        paths = CompletionPlugin.complete_files(last if "/" in last else f"./{last}")
        values = [path if last.startswith("./") else path.removeprefix("./") for path in paths]
        values = [f"{path}/" if Path(path).is_dir() else path for path in values] if last else []
    return [listed + comma + value for value in values if not value.startswith("_")]


def _keys(command: Command, typed: str) -> list[str]:
    """Groups, and the keys one level below what is typed."""
    groups = [name for name in command.composer.hydra.groups() if name.split("/")[0] not in GROUPS]
    found = [f"{name}=" for name in (*GROUPS, *PACKAGES, *groups) if name != "hydra"]
    depth = typed.count(".") + 1
    for key in _dotted_keys(command):
        parts = key.split(".")
        found.append(".".join(parts[:depth]) + ("=" if len(parts) == depth else "."))
    return found


def _dotted_keys(command: Command) -> Iterator[str]:
    """Those in the files, and those that the chosen classes have a default for."""
    config: Any = OmegaConf.to_container(command.composer.compose(command.overrides, True))
    classes: dict[str, Any] = dict(PLAIN_SECTIONS)
    for name, section in config.items():
        if isinstance(section, dict) and "_target_" in section:
            with suppress(ConfigError):
                classes[name] = import_object(str(section["_target_"]), name, command.bases)
    yield from (key for key, _ in flatten(config) if "._target_" not in key)
    for name, cls in classes.items():
        yield from _fields(cls, name)


def _fields(cls: Any, prefix: str) -> Iterator[str]:
    for name, field in getattr(cls, "model_fields", {}).items():
        key = f"{prefix}.{field.alias or name}"
        nested = [inner for model in models_in(field.annotation) for inner in _fields(model, key)]
        yield from nested if nested and get_origin(field.annotation) not in (dict, list) else [key]
