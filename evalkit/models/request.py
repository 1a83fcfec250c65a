"""What a model is asked, as plain data that belongs to no provider."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

# Recorded Claude Sonnet 4.5 calls cost a PDF's text plus about this much for the picture of each page.
PAGE_TOKENS = 1600
_PAGE_TOKENS_AT_MOST = 5000
_FRAMING_TOKENS = 40


class Source(Struct, frozen=True, tag=True):
    """A piece of text in a request's context, such as a retrieved passage."""

    label: str
    text: str

    @property
    def labelled_text(self) -> str:
        """The text as a model is shown it, under the label that it can cite."""
        return f"[{self.label}]\n{self.text}"


class Attachment(Struct, frozen=True, tag=True):
    """A file in a request's context: a PDF or a picture. It is read only if the call is really made."""

    media_type: str
    fingerprint: str  # of its content, which stands for it in cache keys
    path: str
    name: str = ""
    pages: int = 1
    text: str = ""  # a PDF's text layer, for estimates and the extractive baseline

    @property
    def is_pdf(self) -> bool:
        return self.media_type == "application/pdf"

    def read(self) -> bytes:
        return Path(self.path).read_bytes()


class ModelRequest(Struct, frozen=True, gc=False):
    """One message to a model. A provider encodes it, and a `Session` sends it. It can be saved as JSON.

    The context is sent before `text`, so that providers can cache it:

        ModelRequest("How long is the notice period?", [Source("lease.md", "The notice period is 90 days.")])
    """

    text: str
    context: Sequence[Source | Attachment] = ()
    query: str = ""  # the bare question, without instructions
    history: Sequence[tuple[str, str]] = ()  # the earlier prompts and replies of its conversation
    shared: str = ""  # names a context that other requests repeat
    # These three are only for estimates.
    unseen_chars: int = 0  # the most that there can be of context that is not known yet
    likely_unseen_chars: int | None = None  # by default, as much
    likely_reply_tokens: int = 150  # not counting any reasoning
    system: str = ""  # a system prompt; `Model.with_system_prompt` sets it

    @property
    def attachments(self) -> list[Attachment]:
        return [item for item in self.context if isinstance(item, Attachment)]

    def turns(self, assistant: str = "assistant") -> list[tuple[str, str]]:
        """The role and text of each earlier message, for an API that refuses an empty one."""
        pairs = ((("user", asked), (assistant, answered)) for asked, answered in self.history)
        return [(role, text if text.strip() else "(nothing)") for pair in pairs for role, text in pair]

    def count_tokens(self, page_tokens: int = PAGE_TOKENS) -> tuple[int, int]:
        """The likely number of input tokens, and the most that there can be: no token is under a byte."""
        size, pages = len(self.text.encode()) + self.unseen_chars, 0
        if self.system:
            size += len(self.system.encode()) + _FRAMING_TOKENS
        for asked, answered in self.history:
            size += len(asked.encode()) + len(answered.encode()) + _FRAMING_TOKENS
        for item in self.context:
            size += len(item.text.encode()) + _FRAMING_TOKENS
            pages += item.pages if isinstance(item, Attachment) else 0
        return size // 4 + 8 + pages * page_tokens, size + _FRAMING_TOKENS + pages * _PAGE_TOKENS_AT_MOST

    @property
    def unlikely_tokens(self) -> int:
        """Those of the counted tokens that context which is not known yet will probably not fill."""
        return 0 if self.likely_unseen_chars is None else (self.unseen_chars - self.likely_unseen_chars) // 4
