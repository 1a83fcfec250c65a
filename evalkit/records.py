"""The values that pass between benchmarks, systems, scorers and the run folder. All are immutable."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

NOT_ANSWERABLE = "Not answerable"
MIN_CLUSTERS = 5  # with fewer, cases are treated as independent


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """The base of the records. Defaults are not stored, so a field can be added without a new format.

    To change one, make a copy: `msgspec.structs.replace(reply, text="42")`.
    """


class Question(Record, frozen=True):
    """All that a system may know about a case. It holds no gold, so a system cannot leak any.

    The id is unique in its benchmark, and stays the same from run to run. A loader leaves `prompt` empty.

        Question("q1", "How long is the notice period?", scope=("lease.pdf",))
    """

    id: str
    text: str
    prompt: str = ""  # the text inside the benchmark's instructions
    scope: tuple[str, ...] = ()  # the ids of the documents that the question is about
    options: dict[str, str] | None = None  # of a multiple-choice question, by letter
    inputs: dict[str, Any] | None = None  # further values for the prompt or the request
    conversation: str | None = None  # the cases that share one are asked in order, as its turns
    required_inputs: tuple[str, ...] = ()  # those of `inputs` that even a system with no prompt is told
    images: tuple[str, ...] = ()  # shown with it: the names of files in the data store's pictures/


class Gold(Record, frozen=True):
    """What a case's reply is scored against. Scorers see it, and an oracle arm is given its evidence.

    A metric that needs a field which is left out does not apply to the case.

        Gold(("90 days", "three months"), documents={"lease.pdf": 1}, pages=(4,))
    """

    answers: tuple[str, ...] = ()  # any one of them is right
    format: str | None = None  # the kind of answer, for a benchmark whose rules depend on it
    unanswerable: bool = False  # the right reply is to decline
    documents: dict[str, int] | None = None  # relevance grades; empty when no evidence should be found
    pages: tuple[int, ...] = ()  # where the evidence is, from 1
    fields: dict[str, Any] | None = None  # further expected values, by column
    quotes: tuple[str, ...] = ()  # the evidence, in the documents' own words

    def without_quotes(self) -> "Gold":
        """What fingerprints cover, so that adding quotes leaves a run comparable with earlier ones."""
        return replace(self, quotes=()) if self.quotes else self


class Case(Record, frozen=True):
    """A question with its gold: what a benchmark gives, and what every figure counts.

    Give cases that are not independent, such as those on one article, the same `cluster`.

        Case(Question("q1", "How long is the notice period?"), Gold(("90 days",)), slices={"topic": "notice"})
    """

    question: Question
    gold: Gold
    slices: dict[str, str | list[str]] | None = None  # the report breaks the scores down by each
    cluster: str | None = None  # by default its conversation, or the documents of its scope
    row: dict[str, Any] | None = None  # as it stood in the user's table

    @property
    def id(self) -> str:
        return self.question.id

    @property
    def unit(self) -> str:
        """The name of what is sampled and scheduled whole: its conversation, or else the case itself."""
        conversation = self.question.conversation
        # The newline keeps a conversation apart from a case whose id is the same as its name.
        return f"\n{conversation}" if conversation else self.question.id

    @property
    def evidence_documents(self) -> tuple[str, ...]:
        """The relevant documents or, if the gold grades none, those that the question is about."""
        if self.gold.documents is None:
            return self.question.scope
        return tuple(name for name, grade in self.gold.documents.items() if grade > 0)


class Document(Record, frozen=True):
    """A member of a corpus: either `text`, or a file at `path`, whose suffix names its format.

    Its id is what passages, scopes and the gold call it.

        Document("faq-12", "Returns are free.", title="Returns")
        Document("lease.pdf", path=Path("contracts/lease.pdf"))
    """

    id: str
    text: str = ""
    title: str = ""
    path: Path | None = None


class Corpus(Struct, frozen=True):
    """The documents that systems search. `benchmarks.corpus_of` makes one from documents that fit in memory.

    Indexes are cached by the fingerprint, so it must change whenever a document does. To stream a large one:

        Corpus(sha256_of_the_file, lambda: (Document(row["id"], row["text"]) for row in read_rows()))
    """

    fingerprint: str
    documents: Callable[[], Iterable[Document]]  # each call starts a new pass
    pdfs: dict[str, Path] = {}  # those of the documents that are PDFs, by id
    other_files: dict[str, Path] = {}  # those that are files of another format
    find: Callable[[str], Document | None] | None = None  # reads one by its id, so that none need be kept

    @property
    def files(self) -> dict[str, Path]:
        """Every document that is a file, by id."""
        return self.pdfs | self.other_files


class Passage(Record, frozen=True):
    """A piece of a document that a system retrieved or cited.

    Ranking metrics need only `document`, page metrics need `page`, and faithfulness needs `text`.

        Passage("lease.pdf", "Either party may give 90 days' notice.", page=4)
    """

    document: str
    text: str = ""
    page: int | None = None  # from 1
    score: float | None = None
    fields: dict[str, Any] | None = None  # further values, which checks can read
    is_filler: bool = False  # it matched nothing, and only fills a place that was left over


class Usage(Record, frozen=True):
    """The tokens and money that a reply took. Leave a figure that nobody reported as None, never 0.

    Usage(input_tokens=1200, output_tokens=40, cost_usd=0.0042)
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None  # those of `input_tokens` that the provider had cached
    cost_usd: float | None = None
    reasoning_tokens: int | None = None  # those of `output_tokens` that went on reasoning
    cache_write_tokens: int | None = None  # those of `input_tokens` that the provider put in its cache
    search_units: int | None = None  # what a reranker such as Cohere's bills by, in place of tokens

    def __add__(self, other: "Usage") -> "Usage":
        """The usage of two calls together. Tokens in or out, or a cost, that either lacks are unknown."""

        def both(name: str) -> Any:
            values = getattr(self, name), getattr(other, name)
            return None if None in values else sum(values)

        def either(name: str) -> Any:
            values = [value for usage in (self, other) if (value := getattr(usage, name)) is not None]
            return sum(values) if values else None

        needs_both = ("input_tokens", "output_tokens", "cost_usd")
        return Usage(*(both(name) if name in needs_both else either(name) for name in self.__struct_fields__))


class Reply(Record, frozen=True):
    """What a system or a model gave for one question. It is saved whole, and scored however wrong it is.

    For `passages` and `citations`, None means that they cannot be observed, and [] that there were none.

        Reply("90 days", passages=[Passage("lease.pdf", page=4)], usage=Usage(cost_usd=0.0042))
    """

    text: str = ""
    passages: list[Passage] | None = None  # retrieved, best first
    citations: list[Passage] | None = None
    fields: dict[str, Any] | None = None  # further values, which checks can read
    usage: Usage = Usage()
    latency_s: float | None = None
    truncated: bool = False  # a token cap cut it off
    context_cut: bool = False  # on request, it was not sent all of its context
    reused: bool = False  # this run did not pay for it
    model: str | None = None
    provider: str | None = None
    request_id: str | None = None
    response: Any = None  # a live service's whole response
    request_key: str | None = None  # equal for two replies to the very same model request
    caveats: tuple[str, ...] = ()  # why it may mislead, as in: 3 of its replies "have unknown citations"
    first_token_s: float | None = None  # for a stream: how long the first of its text took
    stream_closed: bool | None = None  # for a stream: an event said that it was over
    priced_by: str | None = None  # where its cost comes from, in words
    batched: bool = False  # it was bought in a batch, so it cost less and has no latency
    stored_at: float | None = None  # if it is from the data store: when it was put there, in Unix time
    masked: tuple[str, ...] = ()  # once saved: the environment variable behind each "[redacted]" in it

    @property
    def shows_passage_texts(self) -> bool:
        """False if what it retrieved cannot be observed, or is known only by ids."""
        return self.passages is not None and (not self.passages or any(p.text for p in self.passages))


class Failure(Record, frozen=True):
    """Returned in place of a `Reply` when there is none to score. It is counted apart from wrong answers.

    A resume asks again, unless it is `permanent`.

        Failure("The index is being rebuilt.")
        Failure("lease.pdf is encrypted.", permanent=True)
    """

    reason: str
    permanent: bool = False
    response: Any = None  # a live service's whole response, if it could not be read


class CheckResult(Record, frozen=True):
    """What a check compared, as text, and whether it held. With a threshold, it can hold at less than 1."""

    passed: bool
    expected: str
    actual: str


class Score(Record, frozen=True):
    """One metric's value for one reply, with a reason that the report shows.

    A value of None means that the metric applies to the case, but could not be measured.

        Score(0.0, "It says 60 days.", answer="60 days")
    """

    value: float | None
    reason: str = ""
    weight: float = 1.0  # the case's share of a ratio's denominator
    answer: str | None = None  # what was read out of the reply
    unparsed: bool = False  # no answer could be read out of it
    retryable: bool = False  # a value of None that a resume may yet supply
    check: CheckResult | None = None  # if the metric is a check
    undecided: bool = False  # the reply may be right or wrong; see `Metric.undecided_in`


class Metric(Record, frozen=True):
    """Declares how a metric's scores add up and are shown. By default: a mean of cases, each from 0 to 1.

    The primary metric cannot be a ratio, and higher must be better for it.

        Metric()                                     # shown as a percentage
        Metric(share=False, higher_is_better=False)  # such as a count of words
        Metric(lowest=-1)                            # a wrong answer, and so a failure, takes a point off
    """

    groups: str | None = None  # the slice whose values count equally in the mean
    ratio: bool = False  # the mean is weighted by each score's `weight`
    share: bool = True  # between `lowest` and 1
    higher_is_better: bool = True
    judges_correctness: bool = False  # a model's yes or no, which rules and labels can be held against
    required: bool = False  # anything under 1 fails the run's checks
    descriptive: bool = False  # it describes the replies, so reports show it beside the primary metric
    judged: bool = False  # a model gives it, so labels can check it; the engine sets this
    top_grade: int | None = None  # its values are whole grades, from 0 to this
    outcome: str | None = None  # in an audit, which gives each reply one outcome: the one that it counts
    rivals: tuple[str, str] | None = None  # of a pairwise preference: the arm under test, and the other
    lowest: float = 0.0  # of a share: the score of a wrong answer
    sliced: bool = False  # reports show it beside the primary metric, and by every slice
    undecided_in: str | None = None  # a metric that is 1 where this one's 0 stands for "right or wrong"


class Entry(Record, frozen=True):
    """A row of the journal, `replies.jsonl`: the outcome of one call, and whom it was for.

    A `search` call serves an answer, a `retry` ran and was discarded, and `other` was made outside a run.

        Entry("answer", "rag", "q1", reply=Reply("90 days"))
    """

    kind: Literal["ingest", "search", "answer", "judge", "retry", "other"]
    arm: str
    case: str | None = None
    repeat: int = 0
    key: str | None = None  # the call's key in the reply cache
    session: str | None = None  # an id for one attempt at a conversation; unrelated to `calls.Session`
    reply: Reply | None = None
    failure: Failure | None = None
    unusable: bool = False  # of a `retry`: a reply came, and was empty or could not be read
