"""The interface that systems, judges and ingest use to ask a model."""

from typing import ClassVar, Literal

from msgspec.structs import replace

from evalkit.calls import Caller, Estimate, Session
from evalkit.calls.batch_api import BatchApi
from evalkit.errors import ConfigError
from evalkit.models.request import ModelRequest
from evalkit.records import Failure, Reply
from evalkit.settings import Component
from evalkit.store.state import Generation

Modality = Literal["text", "image", "file"]
RAISE_THE_CAP = "Raise its max_tokens."  # ends the reason of a failure that the output cap caused


class Model(Component):
    """Turns a `ModelRequest` into a `Reply`. Only `complete` is required.

    For a model behind an API, extend `ChatModel` instead, which brings caching, prices and retries.
    """

    name: str
    """The model's name, as its provider knows it."""

    generates: ClassVar[bool] = True  # it is a language model, so it can judge and summarise
    sends_system_prompt: ClassVar[bool] = False  # it heeds a request's `system`

    @property
    def label(self) -> str:
        """How reports name it."""
        return self.name

    def preflight(self) -> None:
        """Raise `ConfigError` for any fault that shows without the network, such as a missing key."""

    async def connect(self, session: Session, sends: set[Modality]) -> list[str]:
        """Raise `ConfigError` if the model cannot take what it will be sent. Return any warnings."""
        return []

    def takes(self, modality: Modality) -> bool:
        """True if it accepts this kind of input."""
        return modality == "text"

    def generation(self) -> Generation | None:
        """The output cap and sampling settings that it is sent, once connected."""
        return None

    def unsent_settings(self) -> list[str]:
        """A warning for each of its settings that it does not take, once connected."""
        return []

    def exceeded_limit(self, request: ModelRequest) -> str | None:
        """Why the request's files or pictures are more than it takes, if they are."""
        return None

    def batch_api(self) -> BatchApi | None:
        """Its provider's batch API, if evalkit can use it."""
        return None

    def no_batches(self, section: str = "model") -> ConfigError:
        """The error for `run.batch`, if it has no `batch_api`."""
        return ConfigError(
            f"run.batch: {self.name} cannot be called in batches at this provider. Choose {section}=direct/openai "
            f"or {section}=direct/anthropic, or drop run.batch."
        )

    def describe_pdf(self) -> str:
        """How reports say that it was given a PDF."""
        return "the PDF"

    def with_system_prompt(self, request: ModelRequest, text: str) -> ModelRequest:
        """The request with a system prompt. For a model that has no place for one, it opens the request's text."""
        if self.sends_system_prompt:
            return replace(request, system=text)
        return replace(request, text=f"{text}\n\n{request.text}")

    def estimate(self, request: ModelRequest, caller: Caller) -> Estimate:
        """What `complete` would cost. Makes no call."""
        return Estimate()

    async def complete(self, request: ModelRequest, caller: Caller) -> Reply | Failure:
        """Answer the request. Every paid call must go through `caller`."""
        raise NotImplementedError
