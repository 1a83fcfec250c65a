"""Overrides as people type them, rewritten as Hydra wants them."""

import re
from collections.abc import Collection, Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from evalkit.errors import ConfigError, suggest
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
    return f"{PACKAGES[section]}@{section}" if section in PACKAGES else section


def key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def section_of(override: str) -> str:
    return key_of(override).rpartition("@")[2]


def sections_set_by(overrides: Iterable[str]) -> set[str]:
    return {section_of(override).partition(".")[0] for override in overrides if not override.startswith("~")}


def quoted(text: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + ("\\'" if m[2] else ""), text) + "'"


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
    """`+` is optional everywhere. Unknown keys are left to validation, which knows the nearest name."""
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
        from evalkit.benchmarks import Benchmark
        from evalkit.engine.settings import RunSettings

        keys = [f"run.{name}" for name in RunSettings.model_fields] + [
            f"benchmark.{n}" for n in Benchmark.model_fields
        ]
        raise ConfigError(f"There is no config group '{key}'. {suggest(key, [*groups, *PACKAGES, *keys])}")
    return f"{group_key(key)}={value}"
