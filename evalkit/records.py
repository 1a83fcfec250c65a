"""The values that pass between benchmarks, systems, scorers and the run folder."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

NOT_ANSWERABLE = "Not answerable"
MIN_CLUSTERS = 5  # with fewer, cases are treated as independent


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Stored without its defaults, so that a field can be added without a new format."""


class Question(Record, frozen=True):
    """All that a system may know about a case. It holds no gold."""

    id: str
    text: str
    prompt: str = ""  # the text inside the benchmark's instructions
    scope: tuple[str, ...] = ()  # the documents that the question is about
    options: dict[str, str] | None = None
    inputs: dict[str, Any] | None = None
    conversation: str | None = None


class Gold(Record, frozen=True):
    answers: tuple[str, ...] = ()
    format: str | None = None
    unanswerable: bool = False
    documents: dict[str, int] | None = None  # relevance grades; empty when no evidence should be found
    pages: tuple[int, ...] = ()
    fields: dict[str, Any] | None = None  # further expected values, by column


class Case(Record, frozen=True):
    question: Question
    gold: Gold
    slices: dict[str, str | list[str]] | None = None
    cluster: str | None = None  # cases that share one are not independent

    row: dict[str, Any] | None = None  # as it stood in the user's table

    @property
    def id(self) -> str:
        return self.question.id

    @property
    def unit(self) -> str:
        """What is sampled and scheduled whole: its conversation, or itself."""
        conversation = self.question.conversation
        return f"\n{conversation}" if conversation else self.question.id

    @property
    def evidence_documents(self) -> tuple[str, ...]:
        if self.gold.documents is None:
            return self.question.scope
        return tuple(name for name, grade in self.gold.documents.items() if grade > 0)


class Document(Record, frozen=True):
    """A PDF at `path`, or plain `text`."""

    id: str
    text: str = ""
    title: str = ""
    path: Path | None = None


class Corpus(Struct, frozen=True):
    fingerprint: str
    documents: Callable[[], Iterable[Document]]  # a fresh pass, streamed
    pdfs: dict[str, Path] = {}  # those of the documents that are PDFs, by id


class Passage(Record, frozen=True):
    document: str
    text: str = ""
    page: int | None = None  # from 1
    score: float | None = None
    fields: dict[str, Any] | None = None
    is_filler: bool = False  # it matched nothing, and only fills a place that was left over


class Usage(Record, frozen=True):
    """None means that nobody reported the figure."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    reasoning_tokens: int | None = None  # those of `output_tokens` that went on reasoning


class Reply(Record, frozen=True):
    text: str = ""
    passages: list[Passage] | None = None  # retrieved, best first; None when that cannot be observed
    citations: list[Passage] | None = None
    fields: dict[str, Any] | None = None
    usage: Usage = Usage()
    latency_s: float | None = None
    truncated: bool = False
    context_cut: bool = False  # on request, it was not sent all of its context
    reused: bool = False
    model: str | None = None
    provider: str | None = None
    request_id: str | None = None
    response: Any = None  # a live service's whole response
    request_key: str | None = None  # equal for two replies to the very same model request
    caveats: tuple[str, ...] = ()  # why it may mislead, each as words that follow "3 replies"


class Failure(Record, frozen=True):
    reason: str
    permanent: bool = False
    response: Any = None  # a live service's whole response, if it could not be read


class Score(Record, frozen=True):
    value: float | None  # None: it applies to the case, but could not be measured
    reason: str = ""
    weight: float = 1.0  # the case's share of a ratio's denominator
    answer: str | None = None  # what was read out of the reply
    unparsed: bool = False
    retryable: bool = False  # a value of None that a resume may yet supply


class Metric(Record, frozen=True):
    """How a metric's scores add up: a weighted mean of cases (so a ratio too), or a mean of groups."""

    groups: str | None = None  # the slice whose values count equally
    ratio: bool = False
    share: bool = True  # between 0 and 1
    higher_is_better: bool = True
    judges_correctness: bool = False  # a model's yes or no, which rules and labels can be held against
    required: bool = False  # anything under 1 fails the run's checks
    descriptive: bool = False  # it is added to every run, and shown beside the primary metric


class Entry(Record, frozen=True):
    """A row of the journal. A `search` call serves an answer; a `retry` was billed and discarded."""

    kind: Literal["ingest", "search", "answer", "judge", "retry"]
    arm: str
    case: str | None = None
    repeat: int = 0
    key: str | None = None
    session: str | None = None
    reply: Reply | None = None
    failure: Failure | None = None
