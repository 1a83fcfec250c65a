"""A JSON Schema for config files as people write them, so that an editor can complete and check them.

A file is only one layer of an experiment. So no key is required, `_target_` may be left to a group's option,
and any value may be an interpolation or `???`.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from evalkit.config.compose import SHIPPED
from evalkit.config.descriptions import describe
from evalkit.config.overrides import GROUPS, PACKAGES
from evalkit.config.sections import KINDS, PLAIN_SECTIONS, shipped_classes
from evalkit.config.validation import FINGERPRINTS
from evalkit.config.yaml_limits import check_limits
from evalkit.errors import ConfigError, suggest
from evalkit.scoring.checks import Check
from evalkit.settings import Settings

Schema = dict[str, Any]

_NULL: Schema = {"type": "null"}
_PLACEHOLDER: Schema = {"type": "string", "pattern": r"\$\{|^\?\?\?$"}
_DEFAULTS: Schema = {
    "description": "Hydra's defaults list: the options that this file builds on, or chooses for other groups.",
    "type": "array",
    "items": {"type": ["string", "object"]},
}
_KIND_OF_SECTION = {"benchmark": "benchmark", "system": "system", "reranker": "system", "model": "model"}
_KIND_OF_SECTION |= PACKAGES


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _value(*schemas: Schema) -> Schema:
    """A value that fits one of the schemas, or that Hydra fills in later."""
    return {"anyOf": [*schemas, _reference("placeholder")]}


def _by_name(*schemas: Schema) -> Schema:
    """A mapping under names of the user's choice, in which null removes an entry."""
    return {"type": "object", "additionalProperties": _value(*schemas, _NULL)}


# These fields are plain mappings to pydantic, and are validated later.
_LATER_VALIDATED = {
    "checks": _by_name(_reference(Check.__name__)),
    "scorers": _by_name(_reference("scorer"), {"type": "string"}),
}


class _AsWritten(GenerateJsonSchema):
    """Pydantic's schema, widened to the short forms that evalkit's validators accept."""

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def list_schema(self, schema: core_schema.ListSchema) -> Schema:
        found = super().list_schema(schema)
        return found | {"items": _value(found["items"])}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> Schema:
        found = super().tuple_schema(schema)
        found["items"] = [_value(item) for item in found.pop("prefixItems")]  # as draft 7 writes it
        return found

    def dict_schema(self, schema: core_schema.DictSchema) -> Schema:
        found = super().dict_schema(schema)
        if isinstance(values := found.get("additionalProperties"), dict):
            found["additionalProperties"] = _value(values)
        return found

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Schema:
        """One item may stand for a list, and a list of names for a mapping."""
        found = super().function_before_schema(schema)
        if found.get("type") == "array":
            return {"anyOf": [found, found["items"], _NULL]}
        if found.get("type") == "object":
            name = found.get("propertyNames", {"type": ["string", "number"]})
            return {"anyOf": [found, {"type": "array", "items": _value(name)}, name, _NULL]}
        return found

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        cls, found = schema["cls"], super().model_schema(schema)
        found.pop("required", None)
        found["description"] = (cls.__doc__ or "").partition("\n")[0]
        for name, field in cls.model_fields.items():
            key = field.alias or name
            own = found["properties"][key]
            default = {"default": own.pop("default")} if "default" in own else {}
            allowed = _value(_LATER_VALIDATED.get(key, own))
            found["properties"][key] = {"description": describe(cls, name) or "", **default, **allowed}
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _class_definitions(classes: Collection[type[Settings]]) -> dict[str, Schema]:
    inputs: Any = [(cls, "validation", TypeAdapter(cls)) for cls in classes]
    _, schema = TypeAdapter.json_schemas(
        inputs, ref_template="#/definitions/{model}", schema_generator=_AsWritten
    )
    return dict(schema["$defs"])


def _any_class(classes: list[Schema], is_open: bool) -> Schema:
    """The keys of all the classes, for a section that does not say which of them it is."""
    variants: dict[str, list[Schema]] = {}
    for key, value in (item for cls in classes for item in cls["properties"].items()):
        if value not in variants.setdefault(key, []):
            variants[key].append(value)
    properties = {
        key: {"description": " Or: ".join(dict.fromkeys(v["description"] for v in values)), "anyOf": values}
        for key, values in variants.items()
    }
    return {"properties": properties, "additionalProperties": is_open}


def _component(kind: str, definitions: dict[str, Schema], is_open: bool) -> Schema:
    """A section with the keys of the class that its `_target_` names. A user's own class may have any."""
    classes = {target: cls.__name__ for target, cls in shipped_classes(kind).items()}
    # evalkit.systems.Htp is a misspelling, but evalkit.systems.http.Http is a class's full name.
    other_class = {"type": "string", "not": {"pattern": r"^evalkit\.\w+\.\w+$"}}
    target = {
        "description": f"The class of this {kind}: one of evalkit's, or your own as `module:Class`.",
        "anyOf": [{"enum": list(classes)}, other_class],
    }
    rules = [
        {
            "if": {"required": ["_target_"], "properties": {"_target_": {"const": name}}},
            "then": _reference(cls),
        }
        for name, cls in classes.items()
    ]
    any_class = _any_class([definitions[cls] for cls in classes.values()], is_open)
    rules.append({"if": {"not": {"required": ["_target_"]}}, "then": any_class})
    for cls in classes.values():
        definitions[cls]["properties"]["_target_"] = {}
    return {"type": "object", "properties": {"_target_": target}, "allOf": rules}


def _sections() -> dict[str, Schema]:
    """The schema of each section of an experiment, by its name."""
    return {
        **{name: _reference(kind) for name, kind in _KIND_OF_SECTION.items()},
        **{name: _reference(cls.__name__) for name, cls in PLAIN_SECTIONS.items()},
        "judge": _LATER_VALIDATED["scorers"],
    }


def _experiment() -> Schema:
    own_section = {
        "type": "object",
        "required": ["_target_"],
        "properties": {"_target_": {"not": {"pattern": r"^evalkit\.benchmarks\."}}},
    }
    return {
        "type": "object",
        "properties": {
            **{name: _value(section, _NULL) for name, section in _sections().items()},
            "defaults": _DEFAULTS,
            "hydra": {"description": "Hydra's own settings, such as `run.dir`.", "type": "object"},
            "format": {"description": "The version of a record's format.", "type": "integer"},
            "sweep": {"description": "In a sweep's record, what each job sets for itself.", "type": "object"},
            FINGERPRINTS: {
                "description": "In a record, the fingerprints of its run's data.",
                "type": "object",
            },
        },
        # An arm may name a further model or system, in a section of its own.
        "patternProperties": {f"_{kind}$": _value(_reference(kind), _NULL) for kind in ("model", "system")},
        "additionalProperties": own_section,
    }


def _top_of_file(group: str, definitions: dict[str, Schema]) -> Schema:
    """The schema of a file in a group's folder. It lets the classes that can stand at its top hold `defaults`."""
    if group in ("experiment", "benchmark"):  # a benchmark's file chooses other groups, as an experiment does
        return _experiment()
    if group == "judge":
        return _sections()[group] | {"properties": {"defaults": _DEFAULTS}}
    kind = _KIND_OF_SECTION.get(group)
    for cls in shipped_classes(kind).values() if kind else [PLAIN_SECTIONS[group]]:
        definitions[cls.__name__]["properties"]["defaults"] = _DEFAULTS
    if group == "scenario":  # some scenarios choose other groups too
        return {"anyOf": [_sections()[group], _experiment()]}
    return {"allOf": [_sections()[group]]}


def _kinds_with_plugins(project: Path) -> set[str]:
    """The kinds for which an option in the project's `conf/` names a class of the user's. No code is imported."""
    found: set[str] = set()
    if project / "conf" == SHIPPED:
        return found
    for group in GROUPS:
        for path in (project / "conf" / group).rglob("*.yaml"):
            check_limits(path)
            try:
                content = yaml.safe_load(path.read_bytes())
            except yaml.YAMLError as error:
                raise ConfigError(f"{path} is not valid YAML: {error}") from None
            found |= _plugin_kinds(content, _KIND_OF_SECTION.get(group, "scorer"))
    return found


def _plugin_kinds(section: Any, kind: str) -> set[str]:
    if not isinstance(section, dict):
        return set()
    found = set() if str(section.get("_target_", "evalkit.")).startswith("evalkit.") else {kind}
    for key, value in section.items():
        found |= _plugin_kinds(value, _KIND_OF_SECTION.get(key, "scorer"))
    return found


def config_schema(project: Path, group: str = "experiment") -> Schema:
    """The schema of the files in one group's folder, such as `conf/system/`. That of experiments fits records too.

    Where the project has a class of its own, a section with no `_target_` may be that class, and have any key.
    """
    if group not in GROUPS:
        raise ConfigError(f"There is no config group '{group}'. {suggest(group, GROUPS)}")
    components = [cls for kind in KINDS for cls in shipped_classes(kind).values()]
    definitions = _class_definitions([*PLAIN_SECTIONS.values(), Check, *components])
    top = _top_of_file(group, definitions)
    open_kinds = _kinds_with_plugins(project)
    for kind in KINDS:
        definitions[kind] = _component(kind, definitions, kind in open_kinds)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"An evalkit {group}",
        **top,
        "definitions": definitions | {"placeholder": _PLACEHOLDER},
    }
