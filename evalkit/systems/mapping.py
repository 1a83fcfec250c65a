"""Finding the answer, passages and the rest in a service's response, by JMESPath."""

import re
from contextlib import suppress
from functools import cache, cached_property
from typing import Annotated, Any, Self

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, ConfigDict, Field

from evalkit.calls import CallError
from evalkit.records import Passage, Reply, Usage
from evalkit.settings import Names, Settings, as_list
from evalkit.systems.passages import as_number, passage_of
from evalkit.text.cells import MAX_DEPTH, as_text, is_too_deep
from evalkit.text.finish_reasons import blocked_reason, reports_truncation
from evalkit.text.json_in_text import message_text

_LEADING_KEYS = re.compile(r"\w+(?:\.\w+)*")
_MISMATCHES = 10  # with no response read yet, so many show that the config is wrong


def _parses(path: str) -> str:
    try:
        jmespath.compile(path)
    except JMESPathError as error:
        raise ValueError(
            f'it is not JMESPath ({str(error).splitlines()[0].rstrip(":")}); write a key with accents or spaces as "key"'
        ) from None
    return path


JmesPath = Annotated[str, AfterValidator(_parses)]
compiled = cache(jmespath.compile)


def shape(value: Any, depth: int = 4) -> str:
    """An outline of a response's keys and types, for a message."""
    if isinstance(value, dict):
        fields = (f"{key}: {shape(item, depth - 1)}" for key, item in list(value.items())[:15])
        return "{" + ", ".join(fields) + "}" if depth else "{…}"
    if isinstance(value, list):
        if not depth:
            return "[…]"
        distinct = dict.fromkeys(shape(item, depth - 1) for item in value[:200])
        return "[" + ", ".join(list(distinct)[:5]) + "]"
    return {str: "text", bool: "flag", type(None): "null"}.get(type(value), "number")


def _is_stated_null(path: str, response: Any) -> bool:
    """True if the response has the path's keys and says null there, which is an answer and not a mismatch."""
    keys = _LEADING_KEYS.match(path)
    for key in keys[0].split(".") if keys else ():
        if not isinstance(response, dict) or key not in response:
            return False
        if (response := response[key]) is None:
            return True
    return False


class UsagePaths(Settings):
    """Where a response states its tokens and cost."""

    input_tokens: JmesPath | None = None
    """A JMESPath to the number of input tokens in the response."""
    output_tokens: JmesPath | None = None
    """A JMESPath to the number of output tokens in the response."""
    cost_usd: JmesPath | None = None
    """A JMESPath to the cost in dollars in the response."""


class ResponseMapping(Settings):
    """The paths at which a response holds each part of a `Reply`."""

    model_config = ConfigDict(serialize_by_alias=True)

    # The alias leaves the name to the method.
    answer_path: JmesPath | None = Field(None, alias="answer")
    """A JMESPath to the answer in the response; by default, the whole of a text, or else the key `answer`."""
    passages: JmesPath | None = None
    """A JMESPath to the retrieved passages: ids, or objects with `document` and any of `text`, `page` and `score`."""
    citations: JmesPath | None = None
    """A JMESPath to the sources that the answer cites, in the same form as `passages`."""
    usage: UsagePaths | None = None
    """Where the response states its tokens and its cost."""
    error: JmesPath | None = None
    """A JMESPath to an error message inside a successful response, which is then retried."""
    fields: dict[str, JmesPath] = {}
    """Further values to keep from the response, for checks and metrics, as `name: JMESPath`."""
    optional: Names = []
    """What a response may lack without failing: any of `answer`, `passages`, `citations`, a field, or a stream's `end`."""

    @cached_property
    def _tally(self) -> dict[str, int]:
        return {"read": 0, "mismatched": 0}

    def with_paths(self, paths: dict[str, Any]) -> Self:
        """A copy with other paths, which keeps the same count of the responses that fit."""
        return self.model_copy(update=paths | {"_tally": self._tally})

    def _mismatch(self, problem: str, response: Any) -> CallError:
        self._tally["mismatched"] += 1
        hopeless = self._tally["mismatched"] >= _MISMATCHES and not self._tally["read"]
        return CallError(
            f"{problem} The response's shape is {shape(response)}",
            "stop" if hopeless else "fail",
            response=response,
        )

    def _find(self, name: str, path: str, response: Any, required: bool = True) -> Any:
        try:
            found = compiled(path).search(response)
        except JMESPathError as error:
            raise self._mismatch(
                f"The path of {name}, `{path}`, cannot be applied: {error}.", response
            ) from None
        if found is None and required and name not in self.optional and not _is_stated_null(path, response):
            raise self._mismatch(
                f"The path of {name}, `{path}`, matches nothing. Correct it, or list {name} in system.optional.",
                response,
            )
        return found

    def _passages(self, name: str, response: Any) -> list[Passage] | None:
        path = getattr(self, name)
        if path is None:
            return None
        found, passages = self._find(name, path, response), []
        for item in as_list(found):
            if (passage := passage_of(item)) is None:
                raise self._mismatch(
                    f"`{path}` must give ids, or objects with a document, as in [].{{document: doc_id}}.",
                    response,
                )
            passages.append(passage)
        return passages

    def _text(self, response: Any, truncated: bool) -> str:
        path = self.answer_path or ("answer" if isinstance(response, dict) else "@")
        found = self._find("answer", path, response, required=not truncated)
        may_be_empty = truncated or "answer" in self.optional
        found = found if (said := message_text(found)) is None else said
        if (
            isinstance(found, list)
            and isinstance(response, list)
            and all(isinstance(piece, str) for piece in found)
        ):
            if response and not found and not may_be_empty:
                raise self._mismatch(f"The path of answer, `{path}`, matches no event.", response)
            found = "".join(found)  # a stream's pieces
        if not as_text(found) and not may_be_empty:
            raise CallError(
                "The answer is empty. If that is a reply of its own, list answer in system.optional.",
                unusable=True,
                response=response,
            )
        return found if isinstance(found, str) else as_text(found)

    def has_text(self, event: Any) -> bool:
        """True if this event of a stream holds some of the answer."""
        with suppress(JMESPathError):
            found = compiled(self.answer_path or "@").search([event])
            return any(as_list(found))
        return False

    def read(self, response: Any, answering: bool) -> Reply:
        """The reply in a response. If there is none, the `CallError` has the usage that the response states."""
        if is_too_deep(response):
            raise CallError(f"The response is nested deeper than {MAX_DEPTH} levels.", "fail")
        usage = self.stated_usage(response)
        try:
            return self._reply(response, usage, answering)
        except CallError as error:
            error.usage = usage if self.usage else None
            raise

    def stated_usage(self, response: Any) -> Usage:
        """The tokens and cost at the `usage` paths."""
        used = {
            name: as_number(self._find(name, path, response, required=False))
            for name, path in self.usage or ()
            if path
        }
        read, wrote = (
            None if (n := used.get(name)) is None else int(n) for name in ("input_tokens", "output_tokens")
        )
        return Usage(read, wrote, cost_usd=used.get("cost_usd"))

    def _reply(self, response: Any, usage: Usage, answering: bool) -> Reply:
        if self.error and (problem := self._find("error", self.error, response, required=False)):
            raise CallError(f"The service reports an error: {as_text(problem)}", response=response)
        if answering and (blocked := blocked_reason(response)):
            raise CallError(f"Blocked by the provider's filter. {blocked}", "fail", response=response)
        truncated = answering and reports_truncation(response)
        reply = Reply(
            self._text(response, truncated) if answering else "",
            self._passages("passages", response),
            self._passages("citations", response),
            {name: self._find(name, path, response) for name, path in self.fields.items()} or None,
            usage,
            truncated=truncated,
            response=response,
        )
        self._tally["read"] += 1
        return reply
