"""A Python function as the system."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, ClassVar

from evalkit.calls import CallError, Estimate, HttpClient
from evalkit.calls.threads import call_in_thread, failed_call
from evalkit.errors import Caution, ConfigError, suggest
from evalkit.plugins import GIVEN, import_object, module_of
from evalkit.records import Failure, Question, Reply
from evalkit.store.source_code import source_fingerprint
from evalkit.systems import frameworks
from evalkit.systems.base import Turn
from evalkit.systems.live import Live
from evalkit.systems.mapping import ResponseMapping, UsagePaths, shape
from evalkit.systems.returned import UNREADABLE_OBJECT, as_json, whole

_VARIADIC = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
_PLAIN = (bool, int, float, str, type(None))


class Function(ResponseMapping, Live):
    """Calls a function with the question, and whatever else its parameters name. It returns text or a response."""

    function: str
    """Your function or method that answers a question, as `module:function`."""
    kwargs: dict[str, Any] = {}
    """Keyword arguments that are passed to the function with every question."""

    uses_model: ClassVar[bool] = False

    @property
    def _name(self) -> str:
        return self.function.removeprefix(GIVEN)

    @cached_property
    def _callable(self) -> Callable[..., Any]:
        key = f"{self.role.section}.function"
        found = frameworks.entry_point(import_object(self.function, key))
        if not callable(found):
            methods = (name for name in dir(type(found)) if not name.startswith("_"))
            raise ConfigError(
                f"{key}: {self._name} is not a function. Name one of its methods. {suggest('query', methods)}"
            )
        return found

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        """Those after the first, which takes the question."""
        try:
            parameters = list(inspect.signature(self._callable).parameters.values())
        except ValueError:  # some built-in functions do not say
            return []
        if not parameters or parameters[0].kind in (
            inspect.Parameter.KEYWORD_ONLY,
            inspect.Parameter.VAR_KEYWORD,
        ):
            raise ConfigError(f"{self._name} must take the question as its first argument.")
        if parameters[0].name == "self":
            raise ConfigError(
                f"{self._name} is a method of a class. Name it on an object, as in module.engine.query."
            )
        return parameters[1:]

    def describe(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self.kwargs.items())
        return f"the function {self._name}{f', with {given}' if given else ''}"

    def source_code(self) -> str | None:
        return source_fingerprint(self._callable, module_of(self.function))

    def shows_passages(self) -> bool:
        return bool(self.passages) or self.role.task == "search"

    def values_when_unset(self) -> dict[str, Any]:
        filled = {"top_k": self.depth, "model": self.role.model.name}
        own = {
            p.name: filled[p.name] if p.name in filled and self.sends(p.name) else p.default
            for p in self._parameters
        }
        return super().values_when_unset() | {
            f"kwargs.{name}": v for name, v in own.items() if isinstance(v, _PLAIN)
        }

    def sends(self, value: str) -> bool:
        parameter = next((p for p in self._parameters if p.name == value and p.kind not in _VARIADIC), None)
        if parameter is None:
            return False
        # An object from Python keeps its own default where the config has only evalkit's.
        is_only_default = value == "model" or (value == "top_k" and self.top_k is None and not self.rerank)
        return not (
            self.function.startswith(GIVEN) and is_only_default and parameter.default is not parameter.empty
        )

    @cached_property
    def _is_known_by_name(self) -> bool:
        """False for an object from Python whose name and source say too little of what it answers."""
        code = self._callable
        is_plain = inspect.isfunction(code) and not code.__closure__ and code.__name__ != "<lambda>"
        return not self.function.startswith(GIVEN) or (is_plain and self.source_code() is not None)

    def _key(self, question: Question, turn: Turn) -> str | None:
        return super()._key(question, turn) if self._is_known_by_name else None

    def may_have_changed(self) -> bool:
        return super().may_have_changed() or not self._is_known_by_name

    async def survey(self) -> Estimate:
        section, warn = self.role.section, self.setup.warn
        if self.version and not self._is_known_by_name:
            warn(
                f"{self._name}'s replies are not reused, despite {section}.version: only a plain function's can be."
            )
        for parameter in (p for p in self._parameters if p.name not in self.kwargs and self.sends(p.name)):
            value = {"model": self.role.model.name, "top_k": None if self.top_k else self.depth}.get(
                parameter.name
            )
            if value and parameter.default not in (parameter.empty, None, value):
                warn(
                    Caution(
                        f"{self._name} is called with {parameter.name}={value!r}, in place of its own default, "
                        f"{parameter.default!r}. To choose, set {section}.kwargs.{parameter.name}."
                    )
                )
        return Estimate()

    def distrusts(self, stored: Reply) -> bool:
        return bool(UNREADABLE_OBJECT.fullmatch(stored.text))  # an earlier release stored a generator's name

    def preflight(self) -> None:
        names = [parameter.name for parameter in self._parameters if parameter.kind not in _VARIADIC]
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in self._parameters):
            for name in (name for name in self.kwargs if name not in names):
                raise ConfigError(
                    f"{self.role.section}.kwargs: {self._name} has no parameter '{name}'. {suggest(name, names)}"
                )

    def _bound(self, values: dict[str, Any]) -> Callable[[], Any]:
        """The function, with the question, its `kwargs`, and the other values that its parameters name."""
        named = {}
        for parameter in (
            p for p in self._parameters if p.kind not in _VARIADIC and p.name not in self.kwargs
        ):
            if parameter.name in values and self.sends(parameter.name):
                named[parameter.name] = values[parameter.name]
            elif parameter.default is parameter.empty:
                raise ConfigError(
                    f"evalkit has nothing for {self._name}'s parameter '{parameter.name}'. Set "
                    f"{self.role.section}.kwargs.{parameter.name}, or rename it. {suggest(parameter.name, values)}"
                )
        return partial(self._callable, values["question"], **named, **deepcopy(self.kwargs))

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        self._bound(self.values(question, turn))  # a parameter that has no value shows before any call
        return await super().estimate(question, turn)

    @cached_property
    def _found_passages_at(self) -> set[str]:
        return set()

    def _mapping_for(self, result: Any, response: Any) -> ResponseMapping:
        """Its paths, with those that are not set filled in from the kind of result."""
        found: dict[str, Any] = {"answer_path": self.answer_path or frameworks.answer_path(result)}
        is_ranking = self.role.task == "search"
        is_a_list = isinstance(result, list | tuple) and not (is_ranking or found["answer_path"])
        if is_a_list and any(map(frameworks.is_document, result)):
            raise ConfigError(
                f"{self._name} returns documents, and no answer. To score them, add scenario=retrieval."
            )
        if not self.passages and (
            path := frameworks.passages_path(result, is_ranking, self._found_passages_at)
        ):
            found["passages"] = path
            self._found_passages_at.add(path)
            if path != "passages":  # the usual place needs no remark
                self.setup.warn(
                    f"{self._name}'s passages were read with {self.role.section}.passages='{path}'."
                )
        elif not self.passages and is_ranking:
            raise ConfigError(
                f"To score a ranking, set {self.role.section}.passages: their path in what {self._name} returns, "
                f"whose shape is {shape(response)}"
            )
        if not self.usage and frameworks.has_token_counts(result):
            found["usage"] = UsagePaths(
                input_tokens="usage_metadata.input_tokens", output_tokens="usage_metadata.output_tokens"
            )
        return self.with_paths(found)

    async def _attempt(self, values: dict[str, Any], http: HttpClient) -> Reply:
        bound, is_answering = self._bound(values), self.role.task == "answer"
        reads_events = not is_answering or (self.answer_path or "").startswith("[")
        keys = partial(
            frameworks.passage_keys, is_path_given=bool(self.passages), page_offset=self.page_offset
        )
        try:
            result = await whole(await call_in_thread(bound), reads_events)
            response = as_json(result, keys)
        except Exception as error:  # the user's code may raise anything
            raise failed_call(self._name, error) from None
        if isinstance(result, Failure):
            raise CallError(result.reason, "fail" if result.permanent else "retry", is_outage_like=False)
        reply = self._mapping_for(result, response).read(response, is_answering)
        if UNREADABLE_OBJECT.fullmatch(reply.text):
            raise CallError(f"{self._name} gave {reply.text} as its answer. Have it return the text.", "fail")
        return reply

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        return await self.call(self._name, self.values(question, turn), self._attempt, question, turn)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        return await self.answer(question, turn)
