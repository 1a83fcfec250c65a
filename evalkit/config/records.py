"""Experiment records: resolved configs as YAML, with no secret in them."""

import pickle
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from evalkit.config.hydra_internals import to_yaml
from evalkit.config.overrides import escape_interpolations
from evalkit.config.validation import FINGERPRINTS, validate_experiment
from evalkit.config.yaml_limits import check_limits
from evalkit.engine.experiment import Experiment
from evalkit.errors import ConfigError
from evalkit.settings import flatten
from evalkit.store.files import write_file
from evalkit.store.run_folder import RunFolder
from evalkit.store.state import FORMAT, check_format

FIRST_SUFFIXES = [".pdf", ".md", ".markdown", ".txt"]  # the documents that the first release read
_SECRET_VARIABLE = re.compile(r"\$\{oc\.env:\s*(\w*(?:KEY|TOKEN|SECRET|PASSWORD|JWT)\w*)", re.IGNORECASE)


def _given(value: Any) -> Any:
    """Leave out `???`, so that validation names the key as missing."""
    return (
        {key: _given(item) for key, item in value.items() if item != "???"}
        if isinstance(value, dict)
        else value
    )


def plain_config(config: DictConfig, only: str | None = None) -> dict[str, Any]:
    """Resolve a config, or `only` one section, into plain values. Refuses an interpolation that would copy a secret into it."""
    plain = {}
    for name in map(str, config):
        if name == "hydra" or only not in (None, name):
            continue
        if not OmegaConf.is_config(section := config[name]):
            plain[name] = section
            continue
        for key, value in flatten(OmegaConf.to_container(section), name):
            if secret := _SECRET_VARIABLE.search(str(value)):
                raise ConfigError(
                    f"{key} would copy {secret[1]} into experiment.yaml. Name the variable instead: "
                    f"api_key_env: {secret[1]}, or {{{{ env.{secret[1]} }}}} in a request."
                )
        plain[name] = _given(OmegaConf.to_container(section, resolve=True))
    return plain


def _literal(value: Any) -> Any:
    """Escape text that looks like an interpolation, so that it stays text when the record is read back."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    return escape_interpolations(value) if isinstance(value, str) else value


@lru_cache(maxsize=256)
def _section_text(pickled: bytes) -> str:
    return to_yaml(pickle.loads(pickled))


def record_text(record: dict[str, Any]) -> str:
    """A record as YAML."""
    # PyYAML is slow, a run writes its record twice, and a sweep's jobs share most of their sections.
    sections = {"format": FORMAT, **_literal(record)}
    return "".join(_section_text(pickle.dumps({name: section})) for name, section in sections.items())


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Write `experiment.yaml`."""
    write_file(path, record_text(record))


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file, as OmegaConf reads it, with nothing resolved."""
    try:
        content = OmegaConf.to_container(OmegaConf.load(path))
    except (YAMLError, OmegaConfBaseException, ValueError, OSError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise ConfigError(f"{path} is a list. A config is a mapping, such as `benchmark: ...`.")
    return cast(dict[str, Any], content)


def read_record_file(path: Path) -> dict[str, Any]:
    """The content of a run's record, or of a sweep's."""
    if not path.is_file():
        raise ConfigError(
            f"{path} is not a file. An experiment record is the experiment.yaml of a run folder."
        )
    check_limits(path)
    content = read_yaml(path)
    check_format(content.get("format", FORMAT), path)
    return content


def as_record(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """One experiment's sections, as this release means them. Raises `ConfigError` if they are no record."""
    if "defaults" in content or not isinstance(content.get("benchmark"), dict):
        raise ConfigError(
            f"{path} is not an experiment record, as a run's experiment.yaml is. "
            "A file with `defaults:` goes in conf/experiment/, and runs by +experiment=NAME."
        )
    # With no format, no release wrote it, so what it leaves out has today's default.
    return _upgraded(content, path) if content.pop("format", None) else content


def read_record(path: Path) -> dict[str, Any]:
    """Read a run's record, without resolving its sections."""
    return as_record(read_record_file(path), path)


def read_experiment(path: Path, bases: Sequence[Path]) -> Experiment:
    """The experiment in a record, with no overrides. Its paths are looked for under `bases`."""
    return validate_experiment(resolved_record(path), bases)


def resolved_record(path: Path) -> dict[str, Any]:
    """A record's sections, as plain values."""
    return plain_config(OmegaConf.create(read_record(path)))


def _upgraded(record: dict[str, Any], path: Path) -> dict[str, Any]:
    """Fill in what an earlier release left unsaid, so that its record means what it meant then."""
    benchmark, folder = record["benchmark"], RunFolder(path.parent)
    earlier_behaviour: dict[str, dict[str, Any]] = {
        "evalkit.benchmarks.Table": {
            "short_answers": not benchmark.get("checks"),
            "suffixes": FIRST_SUFFIXES,
        },
        "evalkit.benchmarks.MMLongBench": {"keep_wrong_pdf": True},
        "evalkit.benchmarks.MedXpertQA": {"layout": 1},
    }
    for key, value in earlier_behaviour.get(str(benchmark.get("_target_")), {}).items():
        benchmark.setdefault(key, value)
    if FINGERPRINTS not in record and path == folder.experiment and folder.state.exists():
        with suppress(ConfigError):  # a replay is the remedy for a damaged state
            record[FINGERPRINTS] = folder.read_state().fingerprints
    return record
