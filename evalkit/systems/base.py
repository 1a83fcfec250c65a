from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field, PrivateAttr

from evalkit.calls import Caller, Estimate
from evalkit.documents import Ingest, Reader
from evalkit.models import Model
from evalkit.models.base import Modality, Source
from evalkit.records import Corpus, Failure, Passage, Question, Reply
from evalkit.settings import Component
from evalkit.store.run_folder import ArmState

ModelUses = list[tuple[Model, set[Modality]]]


@dataclass(frozen=True)
class Role:
    """What the experiment asks of a system in one arm."""

    task: Literal["answer", "search"]
    suite: str
    ingest: Ingest
    model: Model
    vision_model: Model
    text_model: Model
    top_k: int
    section: str = "system"  # the config section that describes it, for messages that name a key


@dataclass(frozen=True)
class Outline:
    """What is going to be asked, for a system that must line its own records up with it. It holds no gold."""

    questions: Mapping[str, str] = field(default_factory=dict)  # the benchmark's, by id and in order
    asked: Sequence[str] = ()  # the ids of those that this run selected
    repeats: int = 1
    gold_columns: Sequence[tuple[Path, str]] = ()  # a table's files, and the headers of their answers


@dataclass(frozen=True)
class Setup:
    """What the engine hands a system once the dataset is loaded."""

    corpus: Corpus
    reader: Reader
    caller: Caller  # for ingest
    state: ArmState
    warn: Callable[[str], None]
    scoped: bool  # every question names its documents
    rebuild: bool = False  # ingest again, even if that was done
    outline: Outline = Outline()


class Readiness(NamedTuple):
    part: str
    ready: bool
    detail: str


@dataclass(slots=True)
class Turn:
    """What comes with one question."""

    caller: Caller
    session: str = ""  # new for each attempt at a conversation
    history: Sequence[tuple[str, str]] = ()  # its earlier prompts and replies
    parent: Reply | None = None  # the reply of the arm whose passages this arm is given
    evidence: Sequence[Passage] | None = None  # for the oracle arm only


class System(Component):
    """A system gives `answer`, `search`, or both. The other methods are optional."""

    top_k: int | None = Field(None, ge=1)
    page_offset: int | None = None  # added to its pages when they are scored; 1 if it counts from 0

    reads_corpus: ClassVar[bool] = False
    uses_model: ClassVar[bool] = True  # it answers with the experiment's model, not one of its own
    remembers: ClassVar[bool] = (
        False  # it keeps a conversation's history itself, so a turn cannot be sent twice
    )
    meters_ingest: ClassVar[bool] = False  # all that its ingest costs passes through evalkit

    _role: Role = PrivateAttr()
    _setup: Setup = PrivateAttr()

    @property
    def role(self) -> Role:
        return self._role

    @property
    def setup(self) -> Setup:
        return self._setup

    @property
    def depth(self) -> int:
        return self.top_k or self.role.top_k

    def ranking_limit(self) -> int | None:
        """The most passages that it is set to return, or None if no setting of ours limits them."""
        return self.depth

    def unused_settings(self) -> list[str]:
        """Keys of the experiment that would shape another system, and make no difference to this one."""
        return []

    def assign(self, role: Role) -> None:
        self._role = role

    def attach(self, setup: Setup) -> None:
        self._setup = setup

    def describe(self) -> str:
        """For the report's header: what answers, in words."""
        return f"{type(self).__name__} {'answers' if self.role.task == 'answer' else 'ranks'}"

    def needs_corpus(self) -> bool:
        return self.reads_corpus

    def origin(self) -> str | None:
        """A fingerprint of where its replies come from, if that can change while the experiment does not."""
        return None

    def may_have_changed(self) -> bool:
        """Its earlier replies say nothing of how it answers now."""
        return False

    def shows_passages(self) -> bool:
        """Its answers come with what it retrieved."""
        return True

    def can(self, task: str) -> bool:
        return getattr(type(self), task) is not getattr(System, task)

    def preflight(self) -> None:
        """Raise `ConfigError` for what can be seen without the network or the dataset."""

    def models(self) -> ModelUses:
        """The models that evalkit calls to answer for it, and what each is sent."""
        return []

    def ingest_models(self) -> ModelUses:
        return []

    async def survey(self) -> Estimate:
        """Do what is quick and free, and say what `prepare` would cost."""
        return Estimate()

    async def prepare(self) -> None:
        """Ingest the corpus."""

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        return Estimate(calls=1, unpriced=1)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        raise NotImplementedError

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        raise NotImplementedError

    def has_mended(self, question: Question, failure: Failure) -> bool:
        """Whether `prepare` has just removed the cause of a saved, permanent failure."""
        return False

    async def corpus_changes(self) -> list[str]:
        """Once the asking is over: how the corpus that it holds has changed since `prepare`."""
        return []

    async def ingested(self, document: str, page: int | None) -> str | None:
        """The text that it holds for a page, or a whole document; None if that cannot be seen."""
        return None

    async def status(self) -> list[Readiness]:
        """Whether `prepare` has been done, without doing it."""
        return []

    async def teardown(self, whole_suite: bool) -> list[str]:
        """Remove what `prepare` made on a server, and name it."""
        return []

    async def close(self) -> None:
        """Release what `prepare` holds."""


def sources(passages: Sequence[Passage]) -> list[Source]:
    """Passages labelled for citing. `S1` cannot be mistaken for a list answer, as `[1]` can."""
    return [
        Source(f"S{number}: {p.document}{f', page {p.page}' if p.page else ''}", p.text)
        for number, p in enumerate(passages, 1)
    ]
