"""Settling a sweep's values once, so that they mean the same each time that Hydra reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hydra.core.override_parser.types import Glob, Override
from omegaconf import OmegaConf

from evalkit.config.compose import Composer
from evalkit.config.factors import part_overrides, sample_settings
from evalkit.config.overrides import is_for_hydra, key_of, quoted, section_of
from evalkit.config.validation import validate_experiment
from evalkit.errors import ConfigError, some, suggest
from evalkit.settings import flatten


@dataclass
class SettledSweep:
    """A sweep's overrides, with each `glob` and `shuffle` written out as a list."""

    overrides: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # on the options that a glob left out

    @property
    def for_jobs(self) -> list[str]:
        """Hydra gives each job the overrides of its own config by itself."""
        return [item for item in self.overrides if not is_for_hydra(item)]


def settle_sweep(composer: Composer, overrides: list[str], bases: Sequence[Path]) -> SettledSweep:
    """Also makes an `interval` one of whole numbers, if its key takes no others."""
    with composer.explained():
        parsed = list(zip(overrides, composer.hydra.parse(overrides), strict=True))
    fixed = [text for text, override in parsed if not override.is_sweep_override()]
    settled = SettledSweep()
    for text, override in parsed:
        value = override.value()
        if isinstance(value, Glob):
            options = _matching_options(composer, override, value, fixed)
            usable = _usable_options(composer, text, options, overrides, fixed, settled.cautions)
            text = _as_choice(override, list(map(_bare_if_plain, usable)))
        elif getattr(value, "shuffle", False):
            text = _as_choice(override, list(override.sweep_string_iterator()))
        settled.overrides.append(text)
    if any(override.is_interval_sweep() for _, override in parsed):
        settled.overrides = _with_whole_intervals(composer, settled.overrides, bases)
    return settled


def _as_choice(override: Override, values: list[str]) -> str:
    return f"{override.get_key_element()}=choice({','.join(values)})"


def _bare_if_plain(option: str) -> str:
    is_plain = option[0].isalpha() and option.isascii() and all(c.isalnum() or c in "/-_." for c in option)
    return option if is_plain else quoted(option)


def _matching_options(composer: Composer, override: Override, glob: Glob, fixed: list[str]) -> list[str]:
    """As in a shell, and in Hydra, `*` stays in one folder: `*/*` reaches the options of the subfolders."""
    group = override.key_or_group
    with composer.explained():
        options = composer.hydra.options(group, composer.primary, fixed)
    options = [name for name in options if not name.startswith("_record")]
    if not options:
        raise ConfigError(
            f"glob() chooses among a config group's options, and {group} is no group. List its values."
        )
    matches = [
        name
        for name in options
        if Glob([p for p in glob.include if p.count("/") == name.count("/")], glob.exclude).filter([name])
    ]
    if not matches:
        raise ConfigError(
            f"glob({','.join(glob.include)}) matches no option of {group}. {suggest(glob.include[0], options)}"
        )
    return matches


def _usable_options(
    composer: Composer,
    text: str,
    options: list[str],
    overrides: list[str],
    fixed: list[str],
    cautions: list[str],
) -> list[str]:
    """Those that need no value but what the command gives. A caution names the others."""
    target, given = text.partition("=")[0], set(map(key_of, overrides))
    lacking = {}
    for option in options:
        config = composer.compose([*fixed, f"{target}={quoted(option)}"], True)
        section = section_of(text)
        values = flatten(OmegaConf.to_container(config))
        own = section in config  # an experiment, for one, fills other sections
        missing = [
            key
            for key, value in values
            if value == "???" and key not in given and not key.startswith("hydra.")
            if key.startswith(f"{section}.") or not own
        ]
        if missing:
            lacking[option] = missing
    if lacking:
        needs = some((f"{option} (needs {', '.join(keys)})" for option, keys in lacking.items()), 20)
        if len(lacking) == len(options):
            raise ConfigError(
                f"Every option that {text} matches needs a value: {needs}. Add it to the command."
            )
        cautions.append(f"{text.replace('model@', '')} leaves out {needs}.")
    return [option for option in options if option not in lacking]


def _with_whole_intervals(composer: Composer, overrides: list[str], bases: Sequence[Path]) -> list[str]:
    with composer.explained():
        fixed, factors = part_overrides(composer.hydra.parse(overrides))
    lowest = [*fixed, *sample_settings(factors)[0]]
    try:
        config = composer.resolve(composer.compose(lowest, False), lowest).config
        values = dict(flatten(validate_experiment(config, bases).record()))
    except ConfigError:  # whoever validates the settings says what is wrong
        return overrides
    whole = {f.target for f in factors if f.size is None and type(values.get(f.key)) is int}
    parts = (item.partition("=") for item in overrides)
    return [f"{key}=int({value})" if key in whole else key + equals + value for key, equals, value in parts]
