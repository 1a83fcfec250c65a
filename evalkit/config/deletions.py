"""Checking `~key`. It takes a key that no file sets, so Hydra cannot tell a misspelt one."""

from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf

from evalkit.config.compose import Composer
from evalkit.config.overrides import deleted_keys, is_for_hydra, key_of
from evalkit.engine.experiment import Experiment
from evalkit.errors import ConfigError, suggest
from evalkit.progress import say
from evalkit.settings import flatten


def check_deletions(
    composer: Composer, config: DictConfig, jobs: Sequence[tuple[list[str], Experiment]]
) -> None:
    """Refuse a deleted key that none of the jobs has. Each job is given with its overrides."""
    keys = [key for key in deleted_keys(jobs[0][0]) if not composer.hydra.is_group(key.partition("@")[0])]
    written: dict[str, Any] = {}
    effective: dict[str, Any] = {}
    for overrides, experiment in jobs if keys else ():
        kept = [
            item
            for item in overrides
            if not is_for_hydra(item) and not (item.startswith("~") and key_of(item) in keys)
        ]
        with composer.explained():
            written |= flatten(OmegaConf.to_container(composer.hydra.compose_job(config, kept)))
        effective |= flatten(experiment.record())
    for key in keys:
        if not any(f"{name}.".startswith(f"{key}.") for name in written | effective):
            raise ConfigError(f"~{key}: there is no such key. {suggest(key, written | effective)}")
        if effective.get(key) is not None and not any(key_of(item) == key for item in kept):
            say(f"Without {key}, its default applies: {effective[key]}. For no value, write {key}=null.")
