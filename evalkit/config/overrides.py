"""Overrides as people type them, rewritten as Hydra wants them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from yaml import YAMLError

from evalkit.benchmarks import Benchmark
from evalkit.engine.settings import Gate, RunSettings
from evalkit.errors import ConfigError, suggest
from evalkit.plugins import describe_value
from evalkit.settings import validate
from evalkit.store.files import readable_name

GROUPS = ("benchmark", "scenario", "ingest", "model", "system", "reranker", "judge", "suite", "experiment")
# Sections that are filled from another section's group.
PACKAGES = {
    "native_model": "model",
    "vision_model": "model",
    "judge_model": "model",
    "baseline_system": "system",
}
_OVERRIDE = re.compile(r"(~|\+{0,2})([^=\s]+)(?:=(.*))?", re.DOTALL)
_PLAIN_VALUE = re.compile(r"[\w./:-]+", re.ASCII)
_SWEEP_FUNCTION = re.compile(r"(?:choice|range|interval|glob|sort|shuffle|tag|int|float)\(.*\)")


def group_key(section: str) -> str:
    """The key by which Hydra picks a section's option, such as `model@judge_model`."""
    return f"{PACKAGES[section]}@{section}" if section in PACKAGES else section


def key_of(override: str) -> str:
    """An override's key, without `+` or `~`."""
    return override.lstrip("+~").partition("=")[0]


def section_of(override: str) -> str:
    """An override's key as a path in the config, without the `group@` that it may start with."""
    return key_of(override).rpartition("@")[2]


def sections_set_by(overrides: Iterable[str]) -> set[str]:
    """The top-level sections in which the overrides set something."""
    return {section_of(item).partition(".")[0] for item in overrides if not item.startswith(("~", "-"))}


def is_for_hydra(override: str) -> bool:
    """True if it sets something of Hydra's own, such as the launcher, and nothing of the experiment."""
    return key_of(override).startswith(("hydra.", "hydra/"))


def deleted_keys(overrides: Iterable[str]) -> list[str]:
    """The keys that `~key` deletes, whatever their value. A sweeper writes that as `~key=null`."""
    deletions = (item for item in overrides if item.startswith("~") and not is_for_hydra(item))
    return [key_of(item) for item in deletions if item.partition("=")[2] in ("", "null")]


def with_force_add(override: str) -> str:
    """Put `++` before a dotted key with no prefix, since most keys have a default and are in no file."""
    key = override.partition("=")[0]
    needs_prefix = "." in key and "@" not in key and key[0] not in "+~" and not is_for_hydra(override)
    return f"++{override}" if needs_prefix else override


def quoted(text: str) -> str:
    """Text as a quoted value in Hydra's grammar, in which backslashes are doubled only before a quote."""
    escaped = re.sub(r"(\\*)('|$)", lambda match: match[1] + match[1] + ("\\'" if match[2] else ""), text)
    return f"'{escaped}'"


def path_value(path: PathLike[str]) -> str:
    """A path as an override's value. It is quoted only if it would otherwise be read as something else."""
    text = fspath(path)
    is_plain = re.fullmatch(r"[\w./-]+", text, re.ASCII) and not re.fullmatch(
        r"[\d_.e-]+|null|true|false|nan|inf", text, re.I
    )
    return text if is_plain else quoted(text.replace("${", "\\${"))


def escape_interpolations(text: str) -> str:
    """Escape each `${`, so that OmegaConf reads the text back as it is."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def literal(value: Any, where: str) -> str:
    """A Python value as an override's, so that the config gets the very same."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, str | PathLike):
        return quoted(escape_interpolations(fspath(value)))
    if isinstance(value, list | tuple):
        return f"[{','.join(literal(item, where) for item in value)}]"
    if isinstance(value, Mapping) and all(re.fullmatch(r"[\w.-]+", str(key), re.ASCII) for key in value):
        return f"{{{','.join(f'{key}:{literal(item, where)}' for key, item in value.items())}}}"
    raise ConfigError(
        f"{where}: a setting is a number, text, a flag, or a list or dict of those, unlike "
        f"{describe_value(value)}. Pass a name instead, and look the object up in your function."
    )


def _syntax_error(value: str) -> HydraException | None:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException as error:
        return error
    return None


def _value(value: str, sweep: bool) -> str:
    """Quote what Hydra's grammar cannot take bare, such as accents, braces or a Windows path."""
    if _PLAIN_VALUE.fullmatch(value):  # Hydra's parser is slow
        return value
    error, is_function = _syntax_error(value), _SWEEP_FUNCTION.fullmatch(value)
    is_sentence = "," in value and " " in value and value[0] not in "[{'\"" and not is_function
    if not error and (sweep or not is_sentence):
        return value
    if sweep and is_function:
        reason = str(error).split("\nSee https")[0].replace("\n", " ")
        raise ConfigError(f"Cannot read the sweep {value}: {reason}. To use it as text, put it in quotes.")
    if value.startswith("[") and value.endswith("]"):
        return f"[{','.join(_value(item.strip(), False) for item in value[1:-1].split(','))}]"
    return ",".join(map(quoted, value.split(",") if sweep and "{{" not in value else [value]))


def normalise(override: str, is_group: Callable[[str], bool], sweep: bool) -> str:
    """Rewrite one override for Hydra, so that `+` is optional. An unknown key is left to validation."""
    match = _OVERRIDE.fullmatch(override)
    if not match or override.startswith("-") or (match[3] is None and match[1] != "~"):
        raise ConfigError(f"Cannot read '{override}'. An override is key=value, such as benchmark.limit=20.")
    if (readable := readable_name(override)) != override:
        raise ConfigError(
            f"'{readable}' is not UTF-8, so a run could not record it. Rename the file or folder."
        )
    prefix, key, value = match.groups()
    if prefix == "~":
        return f"~{group_key(key)}" if value is None else f"~{group_key(key)}={value}"
    value = _value(value, sweep)
    if is_for_hydra(override):
        return f"{prefix}{key}={value}"
    group = key.partition("@")[0]
    if "." in group:
        return _dotted(key, value)
    if value.startswith("{"):  # keys of a section, and no option of its group
        return f"++{key}={value}"
    if key in (*GROUPS, *PACKAGES, *map(group_key, PACKAGES)):
        return f"{group_key(key)}={value}"
    if group in GROUPS:
        return f"+{key}={value}"
    if is_group(group):  # the project's own, which its defaults lists may or may not have
        return f"{prefix}{key}={value}"
    keys = [f"run.{name}" for name in RunSettings.model_fields]
    keys += [f"benchmark.{name}" for name in Benchmark.model_fields]
    raise ConfigError(f"There is no config group '{group}'. {suggest(group, [*GROUPS, *PACKAGES, *keys])}")


def _dotted(key: str, value: str) -> str:
    parent, _, name = key.rpartition(".")
    if not key.isascii():
        raise ConfigError(
            f"The command line takes only ASCII keys. Set '{name}' under {parent} in a YAML file."
        )
    if "@" in key:  # a metric's name, which Hydra would take for a package
        return f"++{parent}={{{name}:{value}}}"
    return f"++{key}={value}"


def gate_with(saved: Mapping[str, Any], overrides: Sequence[str]) -> Gate:
    """A run's own `gate` section, with overrides of the form `gate.KEY=VALUE` on top."""
    dotted = [override.lstrip("+") for override in overrides]
    try:
        if not all(override.startswith("gate.") and "=" in override for override in dotted):
            raise ValueError("it takes only gate.KEY=VALUE")
        merged = OmegaConf.merge({"gate": saved}, OmegaConf.from_dotlist(dotted))
    except (ValueError, TypeError, YAMLError) as error:
        raise ConfigError(
            f"compare cannot read its overrides: {error}. An example: gate.tolerance=0.03"
        ) from None
    return validate(Gate, OmegaConf.to_container(merged.gate), "gate")
