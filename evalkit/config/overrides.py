"""Overrides as people type them, rewritten as Hydra wants them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from yaml import YAMLError

from evalkit.benchmarks import Benchmark
from evalkit.engine.settings import Gate, RunSettings
from evalkit.errors import ConfigError, suggest
from evalkit.settings import validate
from evalkit.store.files import readable_name

# Sections that are filled from another section's group.
PACKAGES = {
    "native_model": "model",
    "vision_model": "model",
    "judge_model": "model",
    "baseline_system": "system",
}
_OVERRIDE = re.compile(r"(~|\+{0,2})([^=\s]+)(?:=(.*))?", re.DOTALL)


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
    return {section_of(override).partition(".")[0] for override in overrides if not override.startswith("~")}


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
        f"{where}: a setting is a number, text, a flag, or a list or dict of those, unlike {repr(value)[:60]}. "
        "Pass a name instead, and look the object up in your function."
    )


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    return True


def _value(value: str, sweep: bool) -> str:
    """Quote what Hydra's grammar cannot take bare, such as accents, braces or a Windows path."""
    if _parses(value) and (sweep or "," not in value or " " not in value or value[0] in "[{'\""):
        return value
    if value.startswith("[") and value.endswith("]"):
        return f"[{','.join(_value(item.strip(), False) for item in value[1:-1].split(','))}]"
    return ",".join(map(quoted, value.split(",") if sweep and "{{" not in value else [value]))


def normalise(override: str, groups: Collection[str], sweep: bool) -> str:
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
        return override
    value = _value(value, sweep)
    if key.startswith(("hydra.", "hydra/")):
        return f"{prefix}{key}={value}"
    if "." in key:
        if not key.isascii():
            parent, _, name = key.rpartition(".")
            raise ConfigError(
                f"The command line takes only ASCII keys. Set '{name}' under {parent} in a YAML file."
            )
        if "@" in key:  # a metric's name, which Hydra would take for a package
            parent, _, name = key.rpartition(".")
            return f"++{parent}={{{name}:{value}}}"
        return f"++{key}={value}"
    if "@" in key and key not in map(group_key, PACKAGES):
        return f"+{key}={value}"
    if "@" not in key and key not in (*groups, *PACKAGES):
        keys = [f"run.{name}" for name in RunSettings.model_fields]
        keys += [f"benchmark.{name}" for name in Benchmark.model_fields]
        raise ConfigError(f"There is no config group '{key}'. {suggest(key, [*groups, *PACKAGES, *keys])}")
    return f"{group_key(key)}={value}"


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
