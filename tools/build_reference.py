"""Writes the manual's reference, docs/reference/, from the code: `python -m tools.build_reference`."""

import contextlib
import inspect
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
import yaml
from pydantic.fields import FieldInfo

from evalkit.benchmarks import Benchmark
from evalkit.cli.commands import DEFAULT_COMMAND, evalkit
from evalkit.config.compose import SHIPPED
from evalkit.config.descriptions import describe
from evalkit.config.sections import PLAIN_SECTIONS, shipped_classes
from evalkit.models import ChatModel, Model
from evalkit.scoring import Judge, Scorer
from evalkit.scoring.checks import Check
from evalkit.scoring.function import FunctionMetric
from evalkit.settings import Settings
from evalkit.systems import System
from evalkit.workflows.listing import list_options

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
_NOTICE = "<!-- Made from the code by `python -m tools.build_reference`. Edit the code, not this page. -->"
_TYPE_NAMES = {str: "text", int: "integer", float: "number", bool: "true or false", Path: "path", Any: "any"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_GROUP_PURPOSES = {
    "benchmark": "The questions, their documents and the scorers. Choose one with `+benchmark=NAME`.",
    "scenario": "The arms of the run, and which of them are compared. See [comparing](../compare.md).",
    "ingest": "How documents become text. See [document formats](../formats.md).",
    "model": "The language model. `native_model`, `vision_model` and `judge_model` take the same options.",
    "system": "What is under test. `baseline_system` takes the same options. See [systems](../systems.md).",
    "reranker": "The model that reorders passages. See [reranking](../systems.md#reranking).",
    "judge": "Metrics that a model grades. See [the judge](../judge.md).",
    "suite": "A named set of benchmarks. Chosen without a benchmark, it runs all of them.",
    "experiment": "A saved choice of any of the above. Choose one with `+experiment=NAME`.",
}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _type_name(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_name(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (Union, UnionType):
        return " or ".join(_type_name(item) for item in arguments if item is not NoneType)
    if origin is list:
        return "list" if _section_class(annotation) else f"list ({_type_name(arguments[0])})"
    if origin is tuple:
        return "pair"
    return _TYPE_NAMES.get(annotation, "mapping")


def _type_and_bounds(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(rule, name):,}"
        for rule in field.metadata
        for name, sign in _BOUNDS.items()
        if hasattr(rule, name)
    ]
    return ", ".join([_type_name(field.annotation), *bounds])


def _section_class(annotation: Any) -> type[Settings] | None:
    """The settings that a field holds, alone or in a list or mapping."""
    if inspect.isclass(annotation) and issubclass(annotation, Settings):
        return annotation
    return next(filter(None, map(_section_class, get_args(annotation))), None)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or isinstance(field.default, Settings) or field.default in (None, "", [], {}):
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def _key_rows(cls: type[Settings], prefix: str) -> Iterator[tuple[str, ...]]:
    for name, field in cls.model_fields.items():
        key = f"{prefix}{field.alias or name}"
        yield f"`{key}`", _type_and_bounds(field), _default(field), describe(cls, name) or ""
        inner = _section_class(field.annotation)
        if inner and not issubclass(cls, inner):  # `system.search` has the keys of `system` again
            between = {dict: ".NAME.", list: "[]."}.get(get_origin(field.annotation), ".")
            yield from _key_rows(inner, key + between)


def _keys(
    title: str, cls: type[Settings], prefix: str, intro: str = "", base: type[Settings] = Settings
) -> str:
    """A heading and a table of a class's keys, without those that are the same in `base`."""
    shared = set(_key_rows(base, prefix))
    rows = [row for row in _key_rows(cls, prefix) if row not in shared]
    table = _table(["Key", "Type", "Default", "Meaning"], rows) if rows else "It has no keys of its own."
    return "\n\n".join(filter(None, [title, intro, table]))


def _summary(cls: type) -> str:
    return " ".join((cls.__doc__ or "").split("\n\n")[0].split())


def _options_with(target: str, groups: Sequence[str]) -> list[str]:
    """The overrides that choose a shipped option which names this class."""
    return [
        f"`{group}={path.relative_to(SHIPPED / group).with_suffix('').as_posix()}`"
        for group in groups
        for path in sorted((SHIPPED / group).rglob("*.yaml"))
        if target in yaml.safe_dump(yaml.safe_load(path.read_bytes())).split()
    ]


def _classes(kind: str, groups: Sequence[str], base: type[Settings]) -> Iterator[str]:
    for target, cls in shipped_classes(kind).items():
        if cls in (base, Model, Scorer, Judge):  # these are there to be extended
            continue
        options = _options_with(target, groups)
        chosen = (
            f" It is used by {', '.join(options[:3])}{' and others' if options[3:] else ''}."
            if options
            else ""
        )
        prefix = "" if kind == "scorer" else "reranker." if cls.__name__ == "Reranker" else f"{kind}."
        shared = base if issubclass(cls, base) else Settings
        yield _keys(f"### {cls.__name__}", cls, prefix, f"`{target}`: {_summary(cls)}{chosen}", shared)


def keys_page() -> Iterator[str]:
    yield "# Config keys"
    yield (
        "Set a key in a command, as in `run.concurrency=4`, or in a YAML file. The defaults below are those of the "
        "code, and [an option](options.md) that you choose may set others, including keys marked as required. "
        "A blank default means unset or empty. Most lists also take a single value. "
        "[Configuration](../configuration.md) explains how the layers combine."
    )
    names = [name for name in PLAIN_SECTIONS if name != "trial"]
    yield " · ".join(
        f"[{name}](#{name})" for name in ("benchmark", "checks", "system", "model", "scorers", *names)
    )
    yield _keys(
        "## benchmark", Benchmark, "benchmark.", "Every benchmark takes these keys, and then its own."
    )
    yield from _classes("benchmark", ["benchmark"], Benchmark)
    yield _keys("## checks", Check, "", "These go under `benchmark.checks.NAME`. See [checks](../checks.md).")
    intro = "Every system takes these keys, and then its own. `baseline_system` takes the same."
    yield _keys("## system", System, "system.", intro)
    yield from _classes("system", ["system", "reranker"], System)
    intro = (
        "Every model behind an API takes these keys, and then its own. "
        "`native_model`, `vision_model` and `judge_model` take the same."
    )
    yield _keys("## model", ChatModel, "model.", intro)
    yield from _classes("model", ["model"], ChatModel)
    yield "## scorers"
    yield "A scorer's keys go under `benchmark.scorers.NAME`, `scenario.scorers.NAME` or, for a judge, `judge.NAME`."
    intro = (
        "A `_target_` that names [a function of yours](../metrics.md#your-own-metric) stands for `function`."
    )
    yield _keys("### Your function", FunctionMetric, "", intro)
    yield from _classes("scorer", ["judge", "benchmark", "scenario"], Scorer)
    for name in names:
        yield _keys(f"## {name}", PLAIN_SECTIONS[name], f"{name}.")
    yield _keys(
        "## trial", PLAIN_SECTIONS["trial"], "trial.", "`evalkit tune` writes these into its jobs' records."
    )


def options_page() -> Iterator[str]:
    yield "# Config groups and their options"
    yield (
        "An experiment takes one option from each group, as in `scenario=single`. `evalkit list` prints these "
        "tables, with the options in your project's `conf/` folder added."
    )
    with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
        groups = list_options()
    for group, options in groups.items():
        yield f"## {group}"
        yield _GROUP_PURPOSES[group]
        rows = [(f"[`{name}`](../../conf/{group}/{name}.yaml)", text) for name, text in options.items()]
        yield _table(["Option", "What it is"], rows)


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield "This is what `evalkit --help` and `evalkit COMMAND --help` print."
    program = click.Context(evalkit, info_name="evalkit", terminal_width=110, **evalkit.context_settings)
    yield f"```text\n{evalkit.get_help(program)}\n```"
    for name, command in evalkit.commands.items():
        if not command.hidden:
            yield "## With no command" if name == DEFAULT_COMMAND else f"## {name}"
            yield f"```text\n{command.get_help(click.Context(command, program, info_name=name))}\n```"


def pages() -> dict[Path, str]:
    """The text of each page, by its path."""
    parts = {"keys.md": keys_page(), "options.md": options_page(), "commands.md": commands_page()}
    return {FOLDER / name: "\n\n".join([_NOTICE, *blocks]) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
