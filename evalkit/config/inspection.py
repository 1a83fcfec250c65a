"""Hydra's ways to look at a config without running it: `--cfg`, `--info` and `--hydra-help`. They print no secret."""

import copy
import io
import logging
import os
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from evalkit.config.command import Command
from evalkit.config.hydra_internals import to_yaml
from evalkit.config.invocation import Invocation
from evalkit.config.overrides import is_for_hydra
from evalkit.config.records import record_text
from evalkit.errors import ConfigError, suggest
from evalkit.secrets import redact
from evalkit.secrets.masking import MARK
from evalkit.secrets.recognition import is_secret_name, written_secrets

_ENV_INTERPOLATION = re.compile(r"oc\.env:\s*['\"]?(\w+)")
_HELP_TEMPLATES = ("help", "hydra_help")  # Hydra's `--cfg hydra` leaves them out too


class _Mask:
    """Hides the secrets that some configs hold or read from the environment, however short they are."""

    def __init__(self, *configs: Any) -> None:
        variables = filter(is_secret_name, _ENV_INTERPOLATION.findall(str(configs)))
        secrets = {*written_secrets(list(configs)), *(os.environ.get(name, "").strip() for name in variables)}
        longest_first = sorted(filter(None, secrets), key=len, reverse=True)
        self._pattern = "|".join(rf"(?<![A-Za-z0-9]){re.escape(s)}(?![A-Za-z0-9])" for s in longest_first)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self, value))
        text = redact(str(value))
        text = re.sub(self._pattern, MARK, text) if self._pattern else text
        return value if text == str(value) else text


def _compose_one(command: Command, flag: str) -> DictConfig:
    with command.composer.explained():
        if any(override.is_sweep_override() for override in command.composer.hydra.parse(command.overrides)):
            raise ConfigError(
                f"{flag} shows one job, and this is a sweep. A bare --cfg, with -m, prints each job."
            )
    return command.composer.compose(command.overrides, False)


def _package_of(config: dict[str, Any], package: str | None) -> Any:
    """The part of a config at a dotted key."""
    node: Any = config
    for name in package.split(".") if package not in (None, "_global_") else ():
        if isinstance(node, list):
            node = {str(position): item for position, item in enumerate(node)}
        if not isinstance(node, dict) or name not in node:
            names = node if isinstance(node, dict) else ()
            raise ConfigError(
                f"The package '{package}' is not in the config. {suggest(name, map(str, names))} "
                "A key that no file sets is shown only by a bare --cfg."
            )
        node = node[name]
    return node


def _as_yaml(node: Any, package: str | None) -> str:
    if not isinstance(node, dict | list):
        return f"{'null' if node is None else node}\n"
    header = "" if package in (None, "_global_") else f"# @package {package}\n"
    return header + to_yaml(node)


def records_text(invocation: Invocation, package: str | None) -> str:
    """The validated experiment of each job, with every default filled in."""
    records = [job.experiment.record() for job in invocation.jobs]
    mask = _Mask(*records)
    if package in (None, "_global_"):
        return "---\n".join(record_text(mask(record)) for record in records)
    return "---\n".join(_as_yaml(mask(_package_of(record, package)), package) for record in records)


def config_text(command: Command, part: str, package: str | None, resolve: bool) -> str:
    """Hydra's `--cfg`: the `job` part of the composed config, the `hydra` part, or `all`. It is not validated."""
    config = _compose_one(command, f"--cfg {part}")
    written: Any = OmegaConf.to_container(config)
    names = [name for name in written if part in ("all", "hydra" if name == "hydra" else "job")]
    shown = copy.deepcopy({name: written[name] for name in names})
    _package_of(shown, package)
    if resolve:
        # Only what is shown, since another part may refer to a benchmark that is not chosen yet.
        with command.composer.explained():
            _resolve(config, names if package in (None, "_global_") else [str(package)])
        resolved: Any = OmegaConf.to_container(config)
        shown = {name: resolved[name] for name in names}
    for name in _HELP_TEMPLATES if part == "hydra" else ():
        del shown["hydra"][name]
    return _as_yaml(_Mask(written, shown)(_package_of(shown, package)), package)


def _resolve(config: DictConfig, keys: list[str]) -> None:
    """Resolve the interpolations under these keys, in place. `${hydra:...}` works as it does in a job."""
    earlier = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(config)
    OmegaConf.set_readonly(config.hydra, False)
    try:
        for key in keys:
            node = OmegaConf.select(config, key, default="???")
            if OmegaConf.is_config(node):
                OmegaConf.resolve(node)
            else:
                OmegaConf.update(config, key, node)
    finally:
        HydraConfig.instance().cfg = earlier


def info_text(command: Command, topic: str) -> str:
    """Hydra's `--info`."""
    written = OmegaConf.to_container(_compose_one(command, "--info"))
    composer = command.composer
    with composer.explained():
        text = _printed_by(lambda: composer.hydra.print_info(topic, composer.primary, command.overrides))
    return _Mask(written)(text)


def hydra_help_text(command: Command) -> str:
    """Hydra's `--hydra-help`."""
    with command.composer.explained():
        overrides = list(filter(is_for_hydra, command.overrides))
        return _printed_by(lambda: command.composer.hydra.print_hydra_help(overrides))


def _printed_by(function: Callable[[], None]) -> str:
    """What a function of Hydra's prints or logs. The root logger is left as it was."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    root.handlers = []
    try:
        with redirect_stdout(io.StringIO()) as printed:
            function()
    finally:
        root.handlers = handlers
        root.setLevel(level)
    return printed.getvalue()
