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
from yaml import YAMLError, safe_load

from evalkit.config.arguments import Arguments
from evalkit.config.defaults_lists import chooses_every_group
from evalkit.config.hydra_internals import HydraRuntime
from evalkit.config.overrides import GROUPS, PACKAGES, group_key, key_of, normalise, section_of
from evalkit.config.records import plain_config, read_yaml
from evalkit.config.validation import FINGERPRINTS
from evalkit.config.yaml_limits import check_limits
from evalkit.errors import ConfigError, missing_extra, suggest
from evalkit.store.files import safe_name

_PACKAGE = Path(__file__).parent.parent
SHIPPED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_RECORD = "_record"
RECORD_OVERRIDE = f"experiment={_RECORD}"  # the jobs of a sweep's record have a number after it
_PRIMARY = "_evalkit"  # conf/config.yaml, under a name that a project's own config.yaml cannot hide
_PLUGIN_OPTION = re.compile(r"(?:launcher|sweeper)/(joblib|submitit|optuna)(?:_local|_slurm)?")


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
    """Composes configs from the project's `conf/` folder, and then from the one that ships with evalkit.

    The `arguments` may name other folders, and a config to start from.
    """

    def __init__(self, project: Path, arguments: Arguments | None = None) -> None:
        arguments = arguments or Arguments([])
        own = [arguments.config_dir, arguments.config_path or project / "conf"]
        own_folders = [path for path in dict.fromkeys(own) if path and path != SHIPPED and path.is_dir()]
        for path in (path for folder in own_folders for g in GROUPS for path in (folder / g).rglob("*.yaml")):
            check_limits(path)
        self.folders = [*own_folders, SHIPPED]
        self.named_record: Path | None = None  # the file that `-cn` names, if that is a record
        self.primary = _PRIMARY
        OmegaConf.register_new_resolver("run_name", folder_name, replace=True, use_cache=True)
        shipped = safe_load((SHIPPED / "config.yaml").read_bytes())
        if arguments.config_name:
            self._start_from(arguments.config_name.removesuffix(".yaml"), shipped)
        ConfigStore.instance().store(name=_PRIMARY, node=shipped)
        self.hydra = HydraRuntime(self.folders)

    def _start_from(self, name: str, shipped: dict[str, Any]) -> None:
        """Take up the config that `-cn` names. Unless it stands by itself, it goes into the shipped one."""
        path = next((path for folder in self.folders if (path := folder / f"{name}.yaml").is_file()), None)
        if path is None:
            names = [found.stem for folder in self.folders for found in folder.glob("*.yaml")]
            raise ConfigError(
                f"There is no config '{name}' in {' or '.join(map(str, self.folders))}. Name its folder "
                f"with --config-dir. {suggest(name, names)}"
            )
        check_limits(path)
        content = read_yaml(path)
        defaults, benchmark, hydra = (content.get(key) for key in ("defaults", "benchmark", "hydra"))
        is_whole = "format" in content or (isinstance(benchmark, dict) and "_target_" in benchmark)
        if defaults is None and is_whole:
            self.named_record = path
        elif isinstance(defaults, list) and chooses_every_group(defaults):
            self.primary = name
        else:  # just before the experiment, which therefore wins over it
            shipped["defaults"].insert(shipped["defaults"].index({"experiment": None}), f"{name}@_global_")
            if (
                isinstance(hydra, dict) and "searchpath" in hydra
            ):  # Hydra reads it from the primary config alone
                shipped["hydra"]["searchpath"] = hydra["searchpath"]

    def options(self, group: str) -> dict[str, Path]:
        """The file of each of a group's options, by the option's name."""
        return {
            path.relative_to(folder / group).with_suffix("").as_posix(): path
            for folder in reversed(self.folders)
            for path in sorted((folder / group).rglob("*.yaml"))
        }

    def overrides(self, typed: Sequence[str], sweep: bool) -> list[str]:
        """Turn what the user typed into overrides that Hydra takes."""
        return [normalise(override, self.hydra.is_group, sweep) for override in typed]

    def with_records(self, records: Sequence[dict[str, Any]], overrides: list[str]) -> list[str]:
        """The overrides that replay the records, with these on top. Several records make a sweep."""
        names = [f"{_RECORD}{number or ''}" for number in range(len(records))]
        for name, record in zip(names, records, strict=True):
            _store_as_experiment(name, record, overrides)
        return [f"experiment={','.join(names)}", *overrides]

    def with_declared(self, config: DictConfig, overrides: list[str]) -> list[str]:
        """Add those that a config lists under `hydra.sweeper.params`. The command line wins for a key."""
        params = config.hydra.sweeper.get("params") or {}
        declared = self.overrides([f"{key}={values}" for key, values in params.items()], True)
        typed = {key_of(item): item for item in overrides if not item.startswith("~")}
        merged = [typed.get(key_of(item), item) for item in declared]
        return [*merged, *(item for item in overrides if item not in merged)]

    def compose(self, overrides: list[str], sweep: bool) -> DictConfig:
        with self.explained():
            return self.hydra.compose(self.primary, overrides, RunMode.MULTIRUN if sweep else RunMode.RUN)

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

    def resolve_jobs(self, config: DictConfig, jobs: list[list[str]], first: int = 0) -> list[Composed]:
        """Compose the jobs of a sweep from the overrides of each, and number them as a launcher will."""
        composed = []
        with self.explained():
            for number, chosen in enumerate(jobs, first):
                job = self.hydra.compose_job(config, chosen)
                with read_write(job.hydra), open_dict(job.hydra):
                    job.hydra.job.num = job.hydra.job.id = number
                composed.append(self.resolve(job, chosen, Path(config.hydra.sweep.dir)))
        return composed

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
            elif "key 'benchmark.name' not found" in text:
                text += "\nChoose a benchmark, such as +benchmark=demo."
            elif "requires --multirun" in text:
                text = f"{text.replace('++', '')}. Add -m."
            elif "Multiple values for" in text or "more than once in the final defaults" in text:
                text += "\nIn a `defaults:` list, choose a group's option with `- override /GROUP: OPTION`."
            elif "Did you mean to override" in text:
                text += (
                    "\nA file that chooses other groups needs `# @package _global_` as its very first line."
                )
            raise ConfigError(text) from None

    def _no_such_option(self, error: MissingConfigException) -> ConfigError:
        group, _, name = (error.missing_cfg_file or "").partition("/")
        if extra := _PLUGIN_OPTION.fullmatch(name):
            return missing_extra(extra[1], f"hydra/{name}")
        if group not in GROUPS:
            return ConfigError(str(error).split("Config search path")[0].strip())
        other = f" For any other OpenRouter model, use model.name={name}." if group == "model" else ""
        return ConfigError(f"There is no {group} '{name}'. {suggest(name, self.options(group))}{other}")


def _store_as_experiment(name: str, record: dict[str, Any], overrides: list[str]) -> None:
    """Register a record as an experiment overlay. It turns every group off, except those chosen anew."""
    replaced = {section_of(item) for item in overrides if "." not in key_of(item) and item[:2] != "++"}
    replaced &= {*GROUPS, *PACKAGES}  # any other section stays, for a `~` to delete
    replaced |= {FINGERPRINTS} if "benchmark" in replaced else set()
    node = {key: section for key, section in record.items() if key not in replaced}
    sections = [key for key in (*GROUPS, *PACKAGES) if key in node]
    node["defaults"] = [{f"override /{group_key(key)}": None} for key in sections]
    ConfigStore.instance().store(group="experiment", name=name, node=node, package="_global_")
