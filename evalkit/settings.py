"""Validated settings, what each of them affects, and components built from `_target_`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import ErrorDetails

from evalkit.errors import ConfigError, suggest
from evalkit.plugins import check_methods, import_object


class Settings(BaseModel):
    """A config section, validated. It is frozen, and an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True, allow_inf_nan=False
    )


class Component(Settings):
    """Settings with behaviour. `_target_` in the config names the class."""


S = TypeVar("S", bound=Settings)
T = TypeVar("T")
# Those that the manual has users write, in a benchmark, a system or a scorer.
_EXTENDED_METHODS = {"cases", "corpus", "answer", "search", "prepare", "close", "metrics", "score"}


class Effect(IntEnum):
    """The most that a change to a setting can alter. A field is `ASKING` unless its type says less."""

    RUNNING = 0  # only how the work is carried out, so it may change on resume
    SCORING = 1  # the scores but no reply, so it may change on rescore
    ASKING = 2  # what a system is asked or answers, so a change needs a new run


RunningOnly = Annotated[T, Effect.RUNNING]
"""The type of a field that changes no reply and no score, as in `timeout_s: RunningOnly[float] = 30`."""

ScoringOnly = Annotated[T, Effect.SCORING]
"""The type of a field that no system sees, so that saved replies stay valid when it changes."""


def _effect_of(cls: type[BaseModel], name: str) -> Effect:
    """A subclass that only gives a field a new default keeps the effect that its base declared."""
    fields = (base.model_fields.get(name) for base in cls.__mro__ if issubclass(base, Settings))
    declared = (item for field in fields if field for item in field.metadata if isinstance(item, Effect))
    return next(declared, Effect.ASKING)


def fields_below(settings: BaseModel, effect: Effect) -> dict[str, Any]:
    """The fields, at any depth, that have less than this effect, as the `exclude` of `model_dump`."""
    excluded: dict[str, Any] = {}
    for name in type(settings).model_fields:
        if _effect_of(type(settings), name) < effect:
            excluded[name] = True
        elif isinstance(value := getattr(settings, name), BaseModel):
            excluded[name] = fields_below(value, effect)
    return excluded


def flatten(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in a nest of mappings, with its dotted key."""
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            yield from flatten(item, f"{prefix}.{key}" if prefix else str(key))
    else:
        yield prefix, value


def relative_path(path: Path, base: Path) -> str:
    """The path from `base`, with forward slashes."""
    try:
        return Path(os.path.relpath(path, base)).as_posix()
    except ValueError:  # another drive
        return path.as_posix()


def _locate(path: Path, info: ValidationInfo) -> Path:
    bases = info.context["bases"] if info.context else [Path.cwd()]
    candidates = [Path(os.path.normpath(base / path.expanduser())) for base in bases]
    return next((candidate for candidate in candidates if candidate.exists()), candidates[0])


def _portable(path: Path, info: SerializationInfo) -> str:
    return relative_path(path, info.context["base"]) if info.context else path.as_posix()


def as_list(value: Any) -> Any:
    """A list as it is, None as an empty list, and any other value as a list of one."""
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


UserPath = Annotated[Path, AfterValidator(_locate), PlainSerializer(_portable)]
"""Absolute in memory, relative in an experiment record."""

Names = Annotated[list[str], BeforeValidator(as_list)]
"""One name or a list of them."""


def validate(cls: type[S], data: Any, where: str, bases: Sequence[Path] = ()) -> S:
    """Validate the section at key `where`, or raise `ConfigError`. Paths are looked for under `bases`."""
    try:
        return cls.model_validate(data, context={"bases": bases or [Path.cwd()]})
    except ValidationError as error:
        raise ConfigError("\n".join(_explain(cls, where, item) for item in error.errors())) from None


def build(base: type[S], section: Any, where: str, bases: Sequence[Path] = ()) -> S:
    """Import the subclass of `base` that a section's `_target_` names, and validate the section as one."""
    if not isinstance(section, Mapping) or "_target_" not in section:
        raise ConfigError(f"{where} has no _target_. Name its class, or extend an option with `defaults:`.")
    cls = import_object(str(section["_target_"]), f"{where}._target_", bases)
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise ConfigError(f"{where}._target_: {section['_target_']} must be a subclass of {base.__name__}.")
    check_methods(cls, base, _EXTENDED_METHODS & vars(base).keys())
    try:
        return validate(
            cls, {key: value for key, value in section.items() if key != "_target_"}, where, bases
        )
    except TypeError:
        if cls.__init__ is base.__init__:
            raise
        raise ConfigError(
            f"{where}: {cls.__name__} cannot have an __init__ of its own. Declare each setting as a field, such as "
            "`limit: int = 3`."
        ) from None


def models_in(annotation: Any) -> list[type[BaseModel]]:
    """The settings classes in a field's type."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in models_in(argument)]


def _explain(cls: type[BaseModel], where: str, error: ErrorDetails) -> str:
    location = [str(part) for part in error["loc"] if "[" not in str(part)]
    key = ".".join(filter(None, [where, *location]))
    if error["type"] == "extra_forbidden":
        for part in location[:-1]:
            if part in cls.model_fields:
                cls = next(iter(models_in(cls.model_fields[part].annotation)), cls)
        return f"Unknown key {key}. {suggest(location[-1], (f.alias or name for name, f in cls.model_fields.items()))}"
    if error["type"] == "missing" or error["input"] in (None, "???"):
        return f"{key} is required. Add {key}=... to the command, or set it in the YAML file."
    return f"{key}: {error['msg'].removeprefix('Value error, ').rstrip('.')}."
