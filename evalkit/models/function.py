"""A Python function as a language model."""

from collections.abc import AsyncIterator, Callable, Iterator
from functools import cached_property, partial
from typing import Any

from evalkit.calls import Call, Caller, CallError, Estimate, HttpClient, Session
from evalkit.calls.threads import call_in_thread, failed_call, pieces_of
from evalkit.errors import ConfigError
from evalkit.models.base import Modality, Model
from evalkit.models.request import ModelRequest, Source
from evalkit.plugins import GIVEN, describe_value, import_object, masked
from evalkit.records import Failure, Reply
from evalkit.text.json_in_text import message_text
from evalkit.text.strings import well_formed


def _text_of(result: Any) -> Any:
    """The text of a string, of a LangChain message, or of a LlamaIndex completion."""
    content = (
        result if isinstance(result, str) else getattr(result, "content", getattr(result, "text", result))
    )
    return message_text(content) or content


class FunctionModel(Model):
    """Gives a function the whole prompt as text, and takes what it returns as the reply. Nothing is reused or priced."""

    function: str
    """Your function from a prompt to a reply, as `module:function`."""

    @cached_property
    def _callable(self) -> Callable[[str], Any]:
        found = import_object(self.function, "model.function")
        if not callable(found):
            raise ConfigError(f"model.function: {self.function.removeprefix(GIVEN)} is not a function.")
        return found

    def preflight(self) -> None:
        _ = self._callable

    async def connect(self, session: Session, sends: set[Modality]) -> list[str]:
        if sends - {"text"}:
            raise ConfigError(f"{self.name} takes only text. Choose another model for PDFs and pictures.")
        return []

    def estimate(self, request: ModelRequest, caller: Caller) -> Estimate:
        return Estimate(calls=1, unpriced=1)

    async def _attempt(self, prompt: str, http: HttpClient, accepts: Callable[[str], bool] | None) -> Reply:
        try:
            result = await call_in_thread(partial(self._callable, prompt))
            is_stream = isinstance(result, Iterator | AsyncIterator)
            text = "".join(map(_text_of, await pieces_of(result))) if is_stream else _text_of(result)
        except Exception as error:  # the user's code may raise anything
            raise failed_call(self.name, error) from None
        if not isinstance(text, str):
            raise CallError(f"{self.name} must return text, and gave {describe_value(text)}.", "stop")
        if not text.strip() or (accepts and not accepts(text)):
            raise CallError(
                f"The reply is not in the form asked for: {masked(text)[-200:]!r}", unusable=True, attempts=2
            )
        return Reply(well_formed(text))

    async def complete(self, request: ModelRequest, caller: Caller) -> Reply | Failure:
        earlier = [f"{role}: {text}" for role, text in request.turns()]
        context = [item.labelled_text for item in request.context if isinstance(item, Source)]
        call = Call(self.name, "\n\n".join([*earlier, *context, request.text]))
        return await caller.send(call, partial(self._attempt, accepts=caller.accepts))
