from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

from msgspec import Struct

from evalkit.calls import Caller, Calls, Estimate
from evalkit.records import Failure, Reply
from evalkit.settings import Component
from evalkit.store.run_folder import Generation

Modality = Literal["text", "image", "file"]
RAISE_THE_CAP = "Raise its max_tokens."  # ends the reason of a failure that the output cap caused


class Attachment(Struct, frozen=True):
    """A PDF or a picture, read only if the call is really made."""

    media_type: str
    fingerprint: str
    read: Callable[[], bytes]
    name: str = ""
    pages: int = 1
    text: str = ""  # a PDF's text layer

    @property
    def is_pdf(self) -> bool:
        return self.media_type == "application/pdf"


class Source(Struct, frozen=True):
    label: str
    text: str


class Prompt(Struct, frozen=True, gc=False):
    """Context comes before `text`, so that providers can cache it."""

    text: str
    context: Sequence[Source | Attachment] = ()
    query: str = ""  # the bare question
    history: Sequence[tuple[str, str]] = ()
    shared: str = ""  # names a context that other prompts repeat
    accepts: Callable[[str], bool] | None = None  # a reply that it refuses is a failure, and is not kept
    unseen_chars: int = 0  # for estimates only: context that is not known yet


class Model(Component):
    name: str

    generates: ClassVar[bool] = True  # it is a language model

    @property
    def label(self) -> str:
        return self.name

    def preflight(self) -> None:
        """Raise `ConfigError` for what can be seen without the network."""

    async def connect(self, calls: Calls, sends: set[Modality]) -> list[str]:
        """Refuse a model that cannot take what it will be sent. Returns warnings."""
        return []

    def takes(self, modality: Modality) -> bool:
        return modality == "text"

    def generation(self) -> Generation | None:
        """The output cap and sampling settings that it is sent, once connected."""
        return None

    def describe_pdf(self) -> str:
        return "the PDF"

    def estimate(self, prompt: Prompt, caller: Caller) -> Estimate:
        return Estimate()

    async def complete(self, prompt: Prompt, caller: Caller) -> Reply | Failure:
        raise NotImplementedError
