"""Every use of the private modules of Hydra and OmegaConf. Check this file when their versions change.

Hydra's public API cannot compose a sweep's jobs before launching them, or run without `@hydra.main`.
"""

import copy
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository, IConfigRepository
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.default_element import ResultDefault
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.plugins.config_source import ConfigResult
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf._utils import get_omega_conf_dumper

from evalkit.config.defaults_lists import PLUGIN_DEFAULTS, normalise_defaults
from evalkit.config.overrides import deleted_keys, with_force_add


def to_yaml(content: Any) -> str:
    """What `OmegaConf.to_yaml` gives for plain values, without the slow step of making a config of them."""
    return yaml.dump(content, Dumper=get_omega_conf_dumper(), allow_unicode=True, sort_keys=False)


class _Repository(ConfigRepository):
    """Loads config files, with evalkit's shorthands in their defaults lists and its defaults for plugins."""

    def __deepcopy__(self, memo: object) -> "_Repository":
        # Hydra copies its repository for each job, only to replace its list of sources.
        return copy.copy(self)

    def load_config(self, config_path: str) -> ConfigResult | None:
        loaded = super().load_config(config_path)
        if loaded and config_path in PLUGIN_DEFAULTS:
            loaded.config = OmegaConf.merge(loaded.config, PLUGIN_DEFAULTS[config_path])
        return loaded

    def _extract_defaults_list(self, config_path: str, cfg: Any) -> ListConfig:
        defaults = super()._extract_defaults_list(config_path, cfg)
        written = OmegaConf.to_container(defaults)
        assert isinstance(written, list)
        entries = normalise_defaults(written, config_path, self._is_shipped_config)
        return defaults if entries == written else OmegaConf.create(entries)

    def _is_shipped_config(self, name: str) -> bool:
        """True if the name leads to evalkit's own config.yaml, which is in the last of the main folders."""
        shipped = [source for source in self.sources if source.provider == "main"][-1]
        return self._find_object_source(name, ObjectType.CONFIG) is shipped


class _Loader(ConfigLoaderImpl):
    """Composes as Hydra does, but for three things that Hydra refuses.

    `~key` takes a key that no file sets, `group=null` turns a group off, and a sweeper may set any key.
    """

    _to_delete: Sequence[str] = ()

    def load_configuration(
        self, config_name: str | None, overrides: list[str], *arguments: Any, **options: Any
    ) -> DictConfig:
        overrides = list(map(self._with_null_as_deletion, overrides))
        self._to_delete = deleted_keys(overrides)
        return super().load_configuration(config_name, overrides, *arguments, **options)

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        return super().load_sweep_config(master_config, list(map(with_force_add, sweep_overrides)))

    def _load_single_config(self, default: ResultDefault, repo: IConfigRepository) -> ConfigResult:
        if not default.primary and "/" not in str(default.config_path):
            # The config that `-cn` names. The primary one has taken over its search path.
            loaded: Any = repo.load_config(str(default.config_path))
            (loaded.config.get("hydra") or {}).pop("searchpath", None)
        return super()._load_single_config(default, repo)

    def _with_null_as_deletion(self, override: str) -> str:
        key, _, value = override.lstrip("+").partition("=")
        is_group = value == "null" and self.repository.group_exists(key.partition("@")[0])
        return f"~{key}" if is_group else override

    def _compose_config_from_defaults_list(
        self, defaults: list[ResultDefault], repo: IConfigRepository
    ) -> DictConfig:
        config = super()._compose_config_from_defaults_list(defaults, repo)
        for key in self._to_delete:
            if not repo.group_exists(key.partition("@")[0]) and "@" not in key:
                OmegaConf.update(config, key, "to be deleted", merge=False, force_add=True)
        return config


class HydraRuntime:
    """Hydra, set up to search these config folders in order."""

    def __init__(self, folders: Sequence[Path]) -> None:
        search_path = create_config_search_path(None)
        for folder in reversed(folders):
            search_path.prepend("main", f"file://{folder}")
        self._loader = _Loader(search_path)
        self._loader.repository = _Repository(search_path)
        self._hydra = Hydra("evalkit", self._loader)

    def compose(self, name: str, overrides: list[str], mode: RunMode) -> DictConfig:
        return self._hydra.compose_config(name, overrides, mode)

    def split_sweep(self, overrides: list[str]) -> list[list[str]]:
        """The overrides of each job of a sweep, in the order in which Hydra's sweeper launches them."""
        return BasicSweeper.split_arguments(self.parse(overrides), None)[0]

    def parse(self, overrides: list[str]) -> list[Override]:
        return OverridesParser.create(self._loader).parse_overrides(overrides)

    def compose_job(self, sweep_config: DictConfig, overrides: list[str]) -> DictConfig:
        """The config of one job of a sweep."""
        return self._loader.load_sweep_config(sweep_config, overrides)

    def context(self, config: DictConfig) -> HydraContext:
        """What launchers and sweepers need: the config loader, and the callbacks that the config names."""
        return HydraContext(self._loader, Callbacks(config))

    def is_group(self, name: str) -> bool:
        return self._loader.repository.group_exists(name)

    def groups(self) -> list[str]:
        """Every folder of options, at any depth."""
        return list(self._hydra.list_all_config_groups())

    def options(self, group: str, name: str, overrides: list[str]) -> list[str]:
        """A group's options, with those in its subfolders. The config and overrides may add to the search path."""
        _, repository = self._loader._parse_overrides_and_create_caching_repo(name, overrides)

        def under(folder: str) -> list[str]:
            subfolders = repository.get_group_options(folder, ObjectType.GROUP)
            nested = [f"{sub}/{option}" for sub in subfolders for option in under(f"{folder}/{sub}")]
            return [*repository.get_group_options(folder), *nested]

        return under(group)

    def print_info(self, topic: str, name: str, overrides: list[str]) -> None:
        """Hydra's `--info`. It prints through the root logger, which it sets up anew."""
        self._hydra.show_info(topic, name, overrides)

    def print_hydra_help(self, overrides: list[str]) -> None:
        """Hydra's `--hydra-help`. It sets up the root logger anew."""
        self._hydra.hydra_help(None, get_args_parser(), Namespace(overrides=overrides))

    def completion_plugins(self) -> Mapping[str, Any]:
        """Hydra's plugin for each shell."""
        return {shell: found[0] for shell, found in Hydra.get_shell_to_plugin_map(self._loader).items()}
