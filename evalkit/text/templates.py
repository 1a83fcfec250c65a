"""Jinja templates from the config. Values are inserted as text and never rendered again."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evalkit.errors import ConfigError, suggest
from evalkit.records import Question

ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True)


@cache
def _compiled(source: str) -> jinja2.Template:
    template = ENVIRONMENT.from_string(source)
    template.globals = dict(template.globals)  # each rendering copies them, which is slow from a ChainMap
    return template


def render(source: str, values: dict[str, Any], where: str) -> str:
    """Fill in a template. A fault raises `ConfigError`, which names the key `where`."""
    try:
        return _compiled(source).render(values)
    except (jinja2.TemplateError, TypeError) as error:
        raise template_error(error, values, where) from None


def template_error(error: Exception, values: dict[str, Any], where: str) -> ConfigError:
    """Explain a template's fault, with the nearest name if it uses an unknown one."""
    hint = ""
    if isinstance(error, jinja2.UndefinedError) and str(error).endswith("is undefined"):
        hint = " " + suggest(str(error).split("'")[1], values)
    return ConfigError(f"The template in {where} does not work: {str(error).rstrip('.')}.{hint}")


def with_required_inputs(question: Question, is_given: Callable[[str], bool]) -> str:
    """The question's text, followed by each required input that a system would not otherwise be told.

    `is_given` says whether it is given a value of this name. The prompt holds all of the inputs.
    """
    if not question.required_inputs or is_given("prompt"):
        return question.text
    inputs = question.inputs or {}
    lacking = (name for name in question.required_inputs if not is_given(name))
    return "\n".join([question.text, *(f"({name.replace('_', ' ')}: {inputs[name]})" for name in lacking)])


def question_values(question: Question) -> dict[str, Any]:
    """The values that a template can name for a question."""
    inputs = question.inputs or {}
    fixed = {"id": question.id, "question": question.text, "options": question.options or {}}
    return {**inputs, **fixed, "inputs": inputs}
