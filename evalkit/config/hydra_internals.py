"""Every use of Hydra's private modules. Check this file when Hydra's version changes.

Hydra's public API cannot compose a sweep's jobs before launching them, or run without `@hydra.main`.
"""

import copy
from collections.abc import Sequence
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig


class _Repository(ConfigRepository):
    """Hydra copies its repository for each job, only to replace its list of sources, so a shallow copy will do."""

    def __deepcopy__(self, memo: object) -> "_Repository":
        return copy.copy(self)


class HydraRuntime:
    """Hydra, set up to search these config folders in order."""

    def __init__(self, folders: Sequence[Path]) -> None:
        search_path = create_config_search_path(None)
        for folder in reversed(folders):
            search_path.prepend("main", f"file://{folder}")
        loader = ConfigLoaderImpl(search_path)
        loader.repository = _Repository(search_path)
        self._hydra = Hydra("evalkit", loader)

    def compose(self, name: str, overrides: list[str], mode: RunMode) -> DictConfig:
        return self._hydra.compose_config(name, overrides, mode)

    def split_sweep(self, overrides: list[str]) -> list[list[str]]:
        """The overrides of each job of a sweep, in the order in which Hydra's sweeper launches them."""
        return BasicSweeper.split_arguments(self.parse(overrides), None)[0]

    def parse(self, overrides: list[str]) -> list[Override]:
        return OverridesParser.create(self._hydra.config_loader).parse_overrides(overrides)

    def compose_job(self, sweep_config: DictConfig, overrides: list[str]) -> DictConfig:
        """The config of one job of a sweep."""
        return self._hydra.config_loader.load_sweep_config(sweep_config, overrides)

    def context(self, config: DictConfig) -> HydraContext:
        """What launchers and sweepers need: the config loader, and the callbacks that the config names."""
        return HydraContext(self._hydra.config_loader, Callbacks(config))
