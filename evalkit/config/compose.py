"""Composing config groups, a record and overrides into each job's config, with Hydra's errors explained."""

import re
import secrets
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict, read_write
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from evalkit.config.hydra_internals import HydraRuntime
from evalkit.config.overrides import PACKAGES, group_key, key_of, normalise, section_of
from evalkit.config.records import plain_config, read_record
from evalkit.config.validation import FINGERPRINTS
from evalkit.config.yaml_limits import check_limits
from evalkit.errors import ConfigError, missing_extra, suggest
from evalkit.store.files import safe_name

_PACKAGE = Path(__file__).parent.parent
SHIPPED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("benchmark", "scenario", "ingest", "model", "system", "reranker", "judge", "suite", "experiment")
_RECORD = "_record"
RECORD_OVERRIDE = f"experiment={_RECORD}"
_PRIMARY = "_evalkit"  # conf/config.yaml, under a name that a project's own config.yaml cannot hide


@dataclass(frozen=True)
class Composed:
    """The config of one job, resolved and not yet validated."""

    config: dict[str, Any]
    overrides: list[str]
    directory: Path


def folder_name(label: object) -> str:
    """A new run folder's name: the time, the label, and a random part in case two start in one second."""
    parts = [time.strftime("%Y%m%d-%H%M%S"), safe_name(str(label)) if label else "", secrets.token_hex(2)]
    return "-".join(filter(None, parts))


class Composer:
    """Composes configs from the project's `conf/` folder, and then from the one that ships with evalkit."""

    def __init__(self, project: Path) -> None:
        self.folders = [folder for folder in dict.fromkeys([project / "conf", SHIPPED]) if folder.is_dir()]
        for group in GROUPS if project / "conf" != SHIPPED else ():
            for path in (project / "conf" / group).rglob("*.yaml"):
                check_limits(path)
        OmegaConf.register_new_resolver("run_name", folder_name, replace=True, use_cache=True)
        ConfigStore.instance().store(name=_PRIMARY, node=OmegaConf.load(SHIPPED / "config.yaml"))
        self.hydra = HydraRuntime(self.folders)

    def options(self, group: str) -> dict[str, Path]:
        """The file of each of a group's options, by the option's name."""
        return {
            path.relative_to(folder / group).with_suffix("").as_posix(): path
            for folder in reversed(self.folders)
            for path in sorted((folder / group).rglob("*.yaml"))
        }

    def overrides(self, typed: Sequence[str], sweep: bool, record: Path | None = None) -> list[str]:
        """Turn what the user typed, and a record to replay, into overrides that Hydra takes."""
        overrides = [normalise(override, GROUPS, sweep) for override in typed]
        return [*self._as_experiment(record, overrides), *overrides] if record else overrides

    def _as_experiment(self, path: Path, overrides: list[str]) -> list[str]:
        """Register a record as an experiment overlay. It turns every group off, except those chosen anew."""
        replaced = {section_of(override) for override in overrides if "." not in key_of(override)}
        replaced &= {*GROUPS, *PACKAGES}  # any other section stays, for a `~` to delete
        replaced |= {FINGERPRINTS} if "benchmark" in replaced else set()
        node = {name: section for name, section in read_record(path).items() if name not in replaced}
        sections = [name for name in (*GROUPS, *PACKAGES) if name in node]
        node["defaults"] = [*({f"override /{group_key(name)}": None} for name in sections)]
        ConfigStore.instance().store(group="experiment", name=_RECORD, node=node, package="_global_")
        return [RECORD_OVERRIDE]

    def compose(self, overrides: list[str], sweep: bool) -> DictConfig:
        with self.explained():
            return self.hydra.compose(_PRIMARY, overrides, RunMode.MULTIRUN if sweep else RunMode.RUN)

    def resolve(
        self, config: DictConfig, overrides: list[str], sweep_directory: Path | None = None
    ) -> Composed:
        """Resolve one job's interpolations, and work out its folder."""
        with self.explained():
            plain = plain_config(config)
            if not plain.get("benchmark"):
                return Composed(plain, overrides, Path())
            if sweep_directory:
                return Composed(plain, overrides, sweep_directory / str(config.hydra.sweep.subdir))
            return Composed(plain, overrides, Path(config.hydra.run.dir))

    def expand(self, config: DictConfig, overrides: list[str]) -> tuple[Path, list[Composed]]:
        """A sweep's folder, and its jobs as Hydra's sweeper will launch them."""
        with self.explained():
            directory, jobs = Path(config.hydra.sweep.dir), []
            for number, chosen in enumerate(self.hydra.split_sweep(overrides)):
                job = self.hydra.compose_job(config, chosen)
                with read_write(job.hydra), open_dict(job.hydra):
                    job.hydra.job.num = job.hydra.job.id = number
                jobs.append(self.resolve(job, chosen, directory))
            return directory, jobs

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the errors of Hydra and OmegaConf into a `ConfigError` that names the fix."""
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                yield
        except MissingConfigException as error:
            raise self._no_such_option(error) from None
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError, RecursionError) as error:
            text = (
                f"{error}\n{error.__cause__ or ''}".split("\nSee https")[0].split("    full_key")[0].strip()
            )
            if ambiguous := re.search(r"Ambiguous value for argument '\+*(.*)'", text):
                text = f"{ambiguous[1]} has several values. To sweep them, add -m; for a list, write [a,b]."
            elif "Multiple values for" in text or "more than once in the final defaults" in text:
                text += "\nIn a `defaults:` list, choose a group's option with `- override /GROUP: OPTION`."
            elif "Did you mean to override" in text:
                text += (
                    "\nA file that chooses other groups needs `# @package _global_` as its very first line."
                )
            raise ConfigError(text) from None

    def _no_such_option(self, error: MissingConfigException) -> ConfigError:
        group, _, name = (error.missing_cfg_file or "").partition("/")
        if extra := re.fullmatch(r"launcher/(joblib|submitit)(_local|_slurm)?", name):
            return missing_extra(extra[1], f"hydra/{name}")
        if group not in GROUPS:
            return ConfigError(str(error).split("Config search path")[0].strip())
        other = f" For any other OpenRouter model, use model.name={name}." if group == "model" else ""
        return ConfigError(f"There is no {group} '{name}'. {suggest(name, self.options(group))}{other}")
