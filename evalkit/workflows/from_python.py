"""Python objects in place of config: they become overrides, so that the usual workflows run them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from evalkit.config.invocation import read_env_file
from evalkit.config.overrides import key_of, literal, section_of
from evalkit.errors import ConfigError
from evalkit.plugins import GIVEN, blaming_plugins, describe_value, giving
from evalkit.store.data import Store
from evalkit.store.files import digest, write_file
from evalkit.systems.frameworks import entry_point, model_entry_point

Overrides = Sequence[str] | Mapping[str, Any]


def _name_of(code: Any) -> str:
    code = code.func if isinstance(code, partial) else code
    return str(getattr(code, "__name__", type(code).__name__)).strip("<>")


def _cell(value: Any) -> Any:
    """A value of NumPy's or pandas', or any other that JSON lacks."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__name__ == "float32":  # as it was written, and not with the digits that widening adds
        return float(str(value)) if math.isfinite(value) else None
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _rows_of(cases: Any) -> list[Any]:
    if hasattr(cases, "to_dicts"):  # polars
        return cases.to_dicts()
    if hasattr(cases, "to_dict") and hasattr(cases, "columns"):  # pandas
        table = cases.reset_index() if cases.index.name == "id" and "id" not in cases.columns else cases
        table = table.convert_dtypes()  # one blank cell makes a column of whole numbers fractional
        return table.astype(object).where(table.notna(), None).to_dict("records")
    if isinstance(cases, Mapping) or not isinstance(cases, Iterable):
        raise ConfigError("cases must be a DataFrame, a list of dicts, or the path of a table.")
    return [{"question": row} if isinstance(row, str) else row for row in cases]


def _saved_cases(cases: Any) -> Path:
    """Write the cases into the data store, where a resume or a rescore finds them again."""
    rows = _rows_of(cases)
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise ConfigError('cases must have rows, each such as {"question": "Why?", "answer": "Because."}.')
    try:
        content = msgspec.json.Encoder(enc_hook=_cell).encode_lines([dict(row) for row in rows])
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"cases must hold only text, numbers, lists and dicts: {error}") from None
    path = Store.of_project(Path.cwd()).path("cases", digest(content.decode())[:16], "cases.jsonl")
    if not path.exists():
        write_file(path, content)
    return path


def typed(overrides: Overrides) -> list[str]:
    """Overrides as a command line would have them."""
    if isinstance(overrides, Mapping):
        return [f"{key}={literal(value, key)}" for key, value in overrides.items()]
    if isinstance(overrides, str) or not isinstance(overrides, Iterable):
        raise ConfigError(
            'overrides are a list, such as ["run.concurrency=2"]. Pass a function as system=...'
        )
    return list(overrides)


@dataclass
class Given:
    """Collects the objects of one call, and the overrides that name them."""

    own: list[str]  # the user's overrides, which win over those for the objects
    objects: dict[str, Any] = field(default_factory=dict)
    before: list[str] = field(default_factory=list)

    def _named(self, code: Any, what: str) -> str:
        if not callable(code):
            raise ConfigError(
                f"{what} must be a function or a method, such as engine.query, and is {describe_value(code)}."
            )
        name = GIVEN + _name_of(code)
        while self.objects.setdefault(name, code) is not code:
            name += "_"
        return literal(name, what)

    def _sets(self, *keys: str) -> bool:
        return not set(keys).isdisjoint(map(section_of, self.own))

    def cases(self, cases: Any, documents: str | PathLike[str] | None) -> None:
        if cases is not None:
            path = Path(cases) if isinstance(cases, str | PathLike) else _saved_cases(cases)
            self.before += [] if self._sets("benchmark") else ["benchmark=table"]
            self.before.append(f"benchmark.path={literal(path, 'cases')}")
        if documents is not None:
            self.before.append(f"benchmark.documents={literal(Path(documents), 'documents')}")

    def systems(self, system: Any, baseline_system: Any) -> None:
        for section, code in (("system", system), ("baseline_system", baseline_system)):
            if code is not None:
                self.before += [
                    f"{section}=function",
                    f"{section}.function={self._named(entry_point(code), section)}",
                ]
        if (system is not None or baseline_system is not None) and not self._sets("scenario"):
            self.before.append(f"scenario={'single' if baseline_system is None else 'versus'}")
        # A framework names a file by its whole path.
        if system is not None and "benchmark=table" in self.before:
            self.before.append("benchmark.match_documents=name")

    def models(self, **by_section: Any) -> None:
        for section, model in by_section.items():
            if isinstance(model, str):
                self.before.append(f"{section}={model}")
            elif model is not None:
                name = self._named(model_entry_point(model), section)
                self.before += [f"{section}=function", f"{section}.function={name}"]
                self.before.append(f"{section}.name={literal(_name_of(model), section)}")

    def metrics(self, metrics: Any) -> None:
        """The first is the primary one, unless the overrides name another."""
        if callable(metrics):
            metrics = [metrics]
        named = (
            metrics.items()
            if isinstance(metrics, Mapping)
            else [(_name_of(code), code) for code in metrics or ()]
        )
        names = [name for name, _ in named]
        for name, code in named:
            if name == "lambda" or names.count(name) > 1 or not (name.isascii() and name.isidentifier()):
                name = self._unused_name(name, isinstance(metrics, Mapping))
            section = f"{{_target_:{self._named(code, 'A metric')},name:{literal(name, 'metrics')}}}"
            self.before.append(f"benchmark.scorers.python_{name}={section}")
            if not any(item.startswith("benchmark.metric=") for item in self.before):
                self.before += [f"benchmark.{key}={name}" for key in ("metric", "retrieval_metric")]

    def _unused_name(self, name: str, is_users_choice: bool) -> str:
        if is_users_choice:
            raise ConfigError(f"A metric's name may have only ASCII letters, digits and _, unlike '{name}'.")
        return f"metric_{1 + sum(item.startswith('benchmark.scorers.') for item in self.before)}"

    def arguments(self) -> list[str]:
        chosen = set(map(key_of, self.own))
        return [*(item for item in self.before if key_of(item) not in chosen), *self.own]

    @contextmanager
    def in_use(self) -> Iterator[list[str]]:
        """Give the command's arguments. The objects can be found only while inside."""
        launchers = {item for item in self.own if item.startswith("hydra/launcher=")}
        if self.objects and launchers - {"hydra/launcher=basic"}:
            raise ConfigError(
                "A launcher's workers cannot be handed Python objects. Name them instead, as in "
                "system=function system.function=module.name."
            )
        with giving(self.objects), blaming_plugins():
            yield self.arguments()


def given_with(
    overrides: Overrides,
    system: Any = None,
    cases: Any = None,
    metrics: Any = (),
    documents: str | PathLike[str] | None = None,
    baseline_system: Any = None,
    model: Any = None,
    judge_model: Any = None,
) -> Given:
    """Collect the arguments of a call such as `evalkit.run`."""
    read_env_file()  # it may name the data store
    given = Given(typed(overrides))
    given.cases(cases, documents)
    given.systems(system, baseline_system)
    given.models(model=model, judge_model=judge_model)
    given.metrics(metrics)
    return given


def swept(space: Mapping[str, Any], is_function: bool) -> list[str]:
    """A search space as a sweep's overrides. With a function as the system, a bare name is one of its parameters."""
    overrides = []
    for name, values in space.items():
        key = f"system.kwargs.{name}" if is_function and "." not in name else name
        if isinstance(values, range):
            text = f"range({values.start},{values.stop},{values.step})"
        elif isinstance(values, str):  # Hydra's own syntax, such as interval(0,1)
            text = values
        elif isinstance(values, Iterable) and (listed := [literal(value, key) for value in values]):
            text = ",".join(listed)
        else:
            raise ConfigError(f"space['{name}'] must list the values to try, as in [1, 3, 5].")
        overrides.append(f"{key}={text}")
    return overrides
