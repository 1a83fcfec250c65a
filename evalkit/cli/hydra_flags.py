"""Hydra's own flags. All but `--cfg` and `--multirun` must be written in full, or in Hydra's short form."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from evalkit.errors import ConfigError

Decorator = Callable[[Any], Any]
_CONFIG_WORDS = "evalkit.config_flags"  # a key in click's `context.meta`
_PARTS = ("job", "hydra", "all", "record")
_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
_BARE_VALUES = {"--cfg": "record", "-c": "record", "--info": "all", "-i": "all"}
_CONFIG_FLAGS = {
    ("--config-dir", "-cd"): ("DIR", "Look for configs in this folder first."),
    ("--config-path", "-cp"): ("DIR", "Look for configs in this folder, in place of conf/."),
    ("--config-name", "-cn"): ("NAME", "Start from NAME.yaml, in one of the config folders."),
}
CONFIG_FLAG_NAMES = [name for names in _CONFIG_FLAGS for name in names]


class HydraOption(click.Option):
    """An option that cannot be shortened, so that the start of one of evalkit's own flags stays unambiguous."""


def _all_of(decorators: list[Decorator]) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _keep_flag(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta.setdefault(_CONFIG_WORDS, []).append(f"{option.opts[0]}={value}")


def _with_kept_flags(
    context: click.Context, _: click.Parameter, overrides: tuple[str, ...]
) -> tuple[str, ...]:
    return (*overrides, *context.meta.get(_CONFIG_WORDS, ()))


# The flags that say where the configs are travel with the overrides, as they do from Python.
overrides_argument = _all_of(
    [
        click.argument("overrides", nargs=-1, callback=_with_kept_flags),
        *(
            click.option(
                *names,
                cls=HydraOption,
                metavar=metavar,
                help=text,
                is_eager=True,
                expose_value=False,
                callback=_keep_flag,
            )
            for names, (metavar, text) in _CONFIG_FLAGS.items()
        ),
    ]
)


def with_bare_values(arguments: list[str]) -> list[str]:
    """Give `--cfg` and `--info` their value where none follows, so that neither takes an override for one."""
    filled = []
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        filled.append(argument)
        is_word = re.fullmatch(r"[a-z][a-z-]*", following) and not Path(following).exists()
        if argument in _BARE_VALUES and not (is_word or following in (*_PARTS, *_TOPICS)):
            filled.append(_BARE_VALUES[argument])
    return filled


@dataclass(frozen=True)
class Look:
    """The flags that ask for something to be printed in place of a run."""

    cfg: str | None
    package: str | None
    resolve: bool
    info: str | None
    hydra_help: bool
    shell_completion: bool
    only_run: bool

    def check(self) -> None:
        modes = (self.cfg, self.info, self.hydra_help, self.shell_completion, self.only_run)
        if sum(map(bool, modes)) > 1:
            raise ConfigError("Give only one of --run, --cfg, --info, --hydra-help and --shell-completion.")
        if (self.package or self.resolve) and not self.cfg:
            raise ConfigError("--package and --resolve say what --cfg prints. Add --cfg job.")

    def text(self, arguments: list[str], record: Path | None) -> str | None:
        """What to print, or None if the experiment is to be run."""
        if not (self.cfg or self.info or self.hydra_help):
            return None
        from evalkit.workflows import inspection

        if self.cfg:
            return inspection.config_text(arguments, record, self.cfg, self.package, self.resolve)
        if self.info:
            return inspection.info_text(arguments, record, self.info)
        return inspection.hydra_help_text(arguments)


def _flag(*names: str, **options: Any) -> Decorator:
    return click.option(*names, cls=HydraOption, **options)


def look_flags(command: Callable[..., int]) -> Any:
    """Add the flags of `Look` to a command, which gets them as its argument `look`."""

    @wraps(command)
    def with_look(**values: Any) -> int:
        look = Look(**{name: values.pop(name) for name in Look.__annotations__})
        look.check()
        return command(look=look, **values)

    return _all_of(
        [
            click.option(
                "--cfg",
                "-c",
                type=click.Choice(_PARTS),
                help="Print the config, and do not run. With no value, the record: every key, validated.",
            ),
            _flag("--package", "-p", metavar="KEY", help="With --cfg, print only this part."),
            _flag("--resolve", is_flag=True, help="With --cfg, resolve interpolations."),
            _flag(
                "--info",
                "-i",
                type=click.Choice(_TOPICS),
                help="Print how Hydra composes it. With no value, all.",
            ),
            _flag("--hydra-help", is_flag=True, help="Print Hydra's own help."),
            _flag("--run", "-r", "only_run", is_flag=True, help="Run one job, which is the default."),
            _flag(
                "--shell-completion",
                "-sc",
                is_flag=True,
                help="With install=SHELL, print a script for tab completion.",
            ),
        ]
    )(with_look)
