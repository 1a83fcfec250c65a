"""`defaults:` lists as people write them, rewritten as Hydra wants them; and evalkit's defaults for plugins."""

from collections.abc import Callable
from typing import Any

from evalkit.config.overrides import GROUPS, PACKAGES, group_key

_MINUTES_IN_AN_HOUR = 60

# They stand in for the plugins' own, so an experiment and the command line still override them.
PLUGIN_DEFAULTS: dict[str, dict[str, Any]] = {
    # submitit's own end a job for good after an hour. A requeued job resumes, so both give it a week in all.
    "hydra/launcher/submitit_slurm": {"timeout_min": 12 * _MINUTES_IN_AN_HOUR, "max_num_timeout": 13},
    "hydra/launcher/submitit_local": {"timeout_min": 7 * 24 * _MINUTES_IN_AN_HOUR},
    # Optuna's own is to minimise, and a primary metric is better when it is higher.
    "hydra/sweeper/optuna": {"direction": "maximize"},
    # With a seed, the same command tries the same settings, whose replies are paid for.
    "hydra/sweeper/sampler/tpe": {"seed": 0},
    "hydra/sweeper/sampler/random": {"seed": 0},
}


def _choice(entry: Any) -> tuple[list[str], str] | None:
    """The keywords and the group of an entry such as `override /model: NAME`. None for any other entry."""
    if not (isinstance(entry, dict) and len(entry) == 1):
        return None
    *keywords, group = str(next(iter(entry))).split(" ")
    return keywords, group


def _section(entry: Any) -> str | None:
    """The section that an entry chooses an option for, if it is one of those that config.yaml lists."""
    choice = _choice(entry)
    name = choice[1].lstrip("/") if choice else ""
    return next((section for section in (*GROUPS, *PACKAGES) if name in (section, group_key(section))), None)


def chooses_every_group(entries: list[Any]) -> bool:
    """True for the list of a config that stands by itself, such as a copy of evalkit's config.yaml."""
    return {*GROUPS, *PACKAGES} <= set(map(_section, entries))


def normalise_defaults(entries: list[Any], config_path: str, is_shipped: Callable[[str], bool]) -> list[Any]:
    """Let `judge_model` and the like stand for `model@judge_model`, in any file.

    A file outside the groups, such as `-cn` names, is laid over evalkit's config.yaml. That has chosen every
    group already, so the file's choices become overrides, and it need not include config.yaml again.
    """
    is_overlay = "/" not in config_path.lstrip("/") and not chooses_every_group(entries)
    kept: list[Any] = []
    overrides: list[Any] = []
    for entry in entries:
        if is_overlay and entry in ("config", "/config") and is_shipped("config"):
            continue
        choice, section = _choice(entry), _section(entry)
        if choice and section and (is_overlay or choice[1].lstrip("/") in PACKAGES):
            keywords, (option,) = choice[0], entry.values()
            keywords = ["override"] if is_overlay else keywords
            entry = {" ".join([*keywords, f"/{group_key(section)}"]): option}
        is_override = bool(choice) and next(iter(entry)).startswith("override ")
        (overrides if is_overlay and is_override else kept).append(entry)
    return [*kept, *overrides]
