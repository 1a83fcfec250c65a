"""Users' own code: finding it by its name, and turning its faults into config errors."""

import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from evalkit.errors import ConfigError, EvalkitError, suggest
from evalkit.secrets import redact, remember_environment

GIVEN = "<python> "  # starts the name of an object that was handed to the Python API
_given: dict[str, Any] = {}
_packages: set[str] = set()  # those that a config has named, other than evalkit


@contextmanager
def giving(objects: Mapping[str, Any]) -> Iterator[None]:
    """While inside, `import_object` finds these objects by their names, which start with `GIVEN`."""
    before = dict(_given)
    _given.update(objects)
    try:
        yield
    finally:
        for name in objects:
            _given.pop(name, None)
        _given.update(before)


def has_given_objects() -> bool:
    return bool(_given)


def _place(error: BaseException) -> str:
    """The innermost line of a user's package that the error passed through, as words that follow the error."""
    lines = [
        f" ({Path(frame.f_code.co_filename).name}, line {number}, in {frame.f_code.co_qualname})"
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in _packages
    ]
    return lines[-1] if lines else ""


def masked(text: str) -> str:
    """Text from a user's code with its secrets masked, also those that the code has loaded since the start."""
    remember_environment()
    return redact(text)


def describe_value(value: object) -> str:
    """The start of what a user's code returned. It is masked first, since a cut secret would not be known."""
    return masked(repr(value))[:80]


def describe_error(error: BaseException) -> str:
    """Such as `KeyError: 'text' (my_eval.py, line 12, in Brevity.score)`."""
    return masked(f"{type(error).__name__}{f': {error}' if str(error) else ''}{_place(error)}")


@contextmanager
def blaming_plugins() -> Iterator[None]:
    """Turn an exception that came through a user's code into a `ConfigError` that says where."""
    try:
        yield
    except EvalkitError:
        raise
    except (Exception, SystemExit) as error:
        if not _place(error):
            raise
        raise ConfigError(f"Your code raised {describe_error(error)}. Mend it, and run again.") from error


def wrong_result(owner: object, method: str, found: object, wanted: str) -> ConfigError:
    """The error for a plugin's method that returned the wrong kind of value."""
    return ConfigError(
        f"{type(owner).__name__}.{method} must return {wanted}, and gave {describe_value(found)}."
    )


def _takes(method: Any, count: int) -> bool:
    try:
        inspect.signature(method).bind(*range(count))
    except TypeError:
        return False
    return True


def check_methods(cls: type, base: type, names: Iterable[str]) -> None:
    """Refuse a user's class in which one of these methods of its base cannot be called as the base's can."""
    for name in names if not cls.__module__.startswith("evalkit.") else ():
        own, usual = inspect.getattr_static(cls, name), getattr(base, name)
        if own is usual or not inspect.isfunction(own):
            continue
        parameters, is_async = list(inspect.signature(usual).parameters), inspect.iscoroutinefunction(usual)
        # A plain `def` that returns a coroutine will do too.
        fits_kind = inspect.iscoroutinefunction(inspect.unwrap(own)) == is_async or (
            is_async and name in ("answer", "search")
        )
        if not (fits_kind and _takes(own, len(parameters))):
            form = f"{'async def' if is_async else 'def'} {name}({', '.join(parameters)})"
            raise ConfigError(f"{cls.__name__}.{name} must be written as: {form}")


def _module_and_rest(dotted: str) -> tuple[ModuleType, list[str]]:
    """Import as much of the name as is a module. A colon says where that ends."""
    before, colon, after = dotted.partition(":")
    parts = before.split(".")
    module, rest = importlib.import_module(before if colon else parts[0]), parts[1:]
    if colon:
        return module, after.split(".")
    while len(rest) > 1 and hasattr(module, "__path__"):
        name = f"{module.__name__}.{rest[0]}"
        try:
            module, rest = importlib.import_module(name), rest[1:]
        except ModuleNotFoundError as error:
            if error.name != name:  # it is a module, and one of its own imports failed
                raise
            break
    return module, rest


def import_object(dotted: str, where: str, bases: Sequence[Path] = ()) -> Any:
    """Import `module.name`, `module.object.method` or `module:name`. The module may be in the project's folder."""
    if dotted.startswith(GIVEN):
        if dotted not in _given:
            raise ConfigError(
                f"{where} was given from Python ({dotted.removeprefix(GIVEN)}), so this record cannot be replayed "
                "or resumed by a command. Make the same Python call again, or name the code as module.name."
            )
        return _given[dotted]
    sys.path.extend(str(base) for base in bases if str(base) not in sys.path)
    _packages.update({dotted.replace(":", ".").partition(".")[0]} - {"evalkit"})
    try:
        found, names = _module_and_rest(dotted)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        advice = "Mend it" if _place(error) or isinstance(error, SyntaxError) else "Write it as module.name"
        advice += ', without ".py"' if re.search(r"\.py\b", dotted) else ""
        raise ConfigError(f"{where}: cannot import {dotted} ({describe_error(error)}). {advice}.") from None
    if not names:
        raise ConfigError(f"{where}: {dotted} is a module. Write it as module.name.")
    path = found.__name__
    for name in names:
        if not hasattr(found, name):
            public = (item for item in dir(found) if not item.startswith("_"))
            raise ConfigError(f"{where}: {path} has no '{name}'. {suggest(name, public)}")
        found, path = getattr(found, name), f"{path}.{name}"
    return found


def module_of(dotted: str) -> str:
    """The name of the module that `import_object` has found an object in. Empty for one given from Python."""
    return "" if dotted.startswith(GIVEN) else _module_and_rest(dotted)[0].__name__
