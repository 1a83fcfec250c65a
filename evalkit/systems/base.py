"""The interface of a system under test, and what the engine gives it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from msgspec.structs import replace
from pydantic import Field, PrivateAttr

from evalkit.calls import Caller, Estimate
from evalkit.documents import Ingest, Reader
from evalkit.models import ChatModel, Model
from evalkit.models.base import Modality
from evalkit.models.request import Attachment, ModelRequest
from evalkit.records import Corpus, Failure, Passage, Question, Reply
from evalkit.settings import Component, ScoringOnly
from evalkit.store.source_code import source_fingerprint
from evalkit.store.state import ArmState
from evalkit.systems.reranking import Reranking

ModelUses = list[tuple[Model, set[Modality]]]
"""Models, each with the kinds of input besides text that it is sent."""


@dataclass(frozen=True)
class Role:
    """What the experiment asks of a system in one arm. It is known before any data is loaded."""

    task: Literal["answer", "search"]
    suite: str
    ingest: Ingest
    model: Model
    vision_model: Model
    text_model: Model  # writes summaries and entities at ingest
    top_k: int
    section: str = "system"  # the config section that describes it, for messages that name a key
    reranking: Reranking | None = None  # if its `rerank` is set
    has_images: bool = False  # the benchmark's questions come with images

    @property
    def modalities(self) -> set[Modality]:
        """What a model must take, besides text, to be asked the questions."""
        return {"image"} if self.has_images else set()


@dataclass(frozen=True)
class QuestionList:
    """What is going to be asked, for a system that must match its own records to it. It holds no gold."""

    texts: Mapping[str, str] = field(default_factory=dict)  # all of the benchmark's, by id and in order
    asked: Sequence[str] = ()  # the ids of those that this run selected
    repeats: int = 1
    gold_columns: Sequence[tuple[Path, str]] = ()  # a table's files, and the headers of their answers
    scores_text: bool = False  # passages are scored by their text, so a ranking may list a page twice


@dataclass(frozen=True)
class Setup:
    """What a system works with in one job, once the dataset is loaded."""

    corpus: Corpus
    reader: Reader  # gives the pages of the corpus's files
    caller: Caller  # for the calls of its ingest
    state: ArmState  # where it records what really served the arm
    warn: Callable[[str], None]  # adds a warning to the report
    scoped: bool  # every question names its documents
    rebuild: bool = False  # ingest again, even if that was done
    questions: QuestionList = QuestionList()


class Readiness(NamedTuple):
    """One row of `evalkit status`."""

    part: str
    ready: bool
    detail: str


@dataclass(slots=True)
class Turn:
    """What comes with one question."""

    caller: Caller  # send paid calls through it, so that they are cached, budgeted and retried
    session: str = ""  # an id that is new for each attempt at a conversation
    history: Sequence[tuple[str, str]] = ()  # its earlier prompts and replies
    parent: Reply | None = None  # the reply of the arm whose passages this arm is given
    evidence: Sequence[Passage] | None = None  # for the oracle arm only


class System(Component):
    """Something that answers questions or ranks passages: what an experiment tests.

    Give `answer`, `search` or both; every other method is optional. Each field is a validated config key.
    The engine calls `preflight`, then `survey` and `estimate` for the plan, `prepare` once, `answer` or
    `search` for many questions at once, and `close`. Return a `Failure` when there is no reply to score: it
    is counted apart, and asked again on resume. An exception ends the run.

        class FirstMatch(System):
            reads_corpus = True  # so that the benchmark's documents are loaded

            async def answer(self, question, turn):
                for document in self.setup.corpus.documents():
                    if question.text in document.text:
                        return Reply(document.text, passages=[Passage(document.id)])
                return Reply("Not answerable", passages=[])

    Each arm of each job works on its own copy. Fields are frozen, so keep state in a `PrivateAttr`.
    """

    top_k: int | None = Field(None, ge=1)
    """How many passages to retrieve; by default, `benchmark.top_k`."""
    page_offset: ScoringOnly[int | None] = None
    """A number added to the system's page numbers; set it to 1 if they count from 0."""

    reads_corpus: ClassVar[bool] = False  # it ingests the benchmark's documents, and uses their ids
    uses_model: ClassVar[bool] = True  # it answers with the experiment's model, not one of its own
    remembers: ClassVar[bool] = False  # it keeps a conversation's history, so a turn cannot be sent twice
    meters_ingest: ClassVar[bool] = False  # all that its ingest costs passes through evalkit

    _role: Role = PrivateAttr()
    _setup: Setup = PrivateAttr()

    def with_role(self, role: Role) -> Self:
        """A copy of this system for one arm of an experiment."""
        copy = self.model_copy()
        copy._role = role
        return copy

    def with_setup(self, setup: Setup) -> Self:
        """A copy of this system for one job. The experiment's own is left as it was, and can run again."""
        copy = self.model_copy()
        copy._setup = setup
        return copy

    @property
    def role(self) -> Role:
        """Its task, and the experiment's models and ingest settings."""
        private: Any = self.__pydantic_private__  # `self._role` is slow, and this is read for every question
        return private["_role"]

    @property
    def setup(self) -> Setup:
        """The corpus and the job's services. `preflight`, `needs_corpus` and the two `models` come before it."""
        return self._setup

    @property
    def depth(self) -> int:
        """How many passages to retrieve: its own `top_k`, or else the benchmark's; or those that a reranker wants."""
        role = self.role
        return role.reranking.fetched if role.reranking else self.top_k or role.top_k

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        """Answer one question. `question.prompt` has it inside the benchmark's instructions."""
        raise NotImplementedError

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        """Rank passages for one question, and return them as the reply's `passages`, best first."""
        raise NotImplementedError

    def images_of(self, question: Question) -> list[Attachment]:
        """The images that come with a question, as a `ModelRequest` takes them. Each has its `path`."""
        store = self.setup.caller.session.store
        paths = (store.path("pictures", name) for name in question.images)
        return [Attachment(f"image/{path.suffix[1:]}", path.name, str(path)) for path in paths]

    def _with_images(self, request: ModelRequest, question: Question) -> ModelRequest:
        if not question.images:
            return request
        # Its context is now its own, so a provider's cache of it would serve no other request.
        return replace(request, context=[*request.context, *self.images_of(question)], shared="")

    def ignores_images(self) -> bool:
        """True if it is certainly not shown the questions' images."""
        return False

    def can(self, task: str) -> bool:
        """True if the class gives the method for this task: `answer` or `search`."""
        return getattr(type(self), task) is not getattr(System, task)

    def preflight(self) -> None:
        """Raise `ConfigError` for any fault that shows without the network or the dataset."""

    async def survey(self) -> Estimate:
        """Estimate what `prepare` would cost. It may do work that is quick and free, and must spend nothing."""
        return Estimate()

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        """Estimate what one question would cost, without spending anything."""
        return Estimate(calls=1, unpriced=1)

    async def prepare(self) -> None:
        """Ingest the corpus. It runs again on every resume, so it should skip what is done."""

    async def close(self) -> None:
        """Release whatever it holds. It is called even if `prepare` was not."""

    def describe(self) -> str:
        """What answers, in words, for the head of the report."""
        return f"{type(self).__name__} {'answers' if self.role.task == 'answer' else 'ranks'}"

    def needs_corpus(self) -> bool:
        """True if the benchmark's documents must be loaded for it."""
        return self.reads_corpus

    def models(self) -> ModelUses:
        """The models that evalkit calls to answer for it. They are checked before anything is spent."""
        return []

    def ingest_models(self) -> ModelUses:
        """The models that evalkit calls during its ingest."""
        return []

    def shows_passages(self) -> bool:
        """True if its replies come with the passages that it retrieved."""
        return True

    def ranking_limit(self) -> int | None:
        """The most passages that it is set to return, or None if no setting of ours limits them."""
        return self.depth

    def unused_settings(self) -> list[str]:
        """Keys of the experiment that would shape another system, and make no difference to this one."""
        return []

    def values_when_unset(self) -> dict[str, Any]:
        """The values that it uses for those of its keys that are left unset, so that a tuning can name them."""
        return {"top_k": self.role.top_k, "rerank": False}

    def origin(self) -> str | None:
        """A fingerprint of the prompt files, recording or address behind it. A resume is refused if it has changed."""
        return None

    def source_code(self) -> str | None:
        """A fingerprint of the user's code behind it. A resume is refused if it has changed."""
        return source_fingerprint(type(self), type(self).__module__)

    def addresses(self) -> list[str]:
        """Where its calls go, which the environment can change. A resume is refused if they have changed."""
        models = [model for model, _ in self.ingest_models() + self.models()]
        if self.uses_model and self.source_code():  # a user's class may call the model without declaring it
            models.append(self.role.model)
        return sorted({model.destination for model in models if isinstance(model, ChatModel)})

    def may_have_changed(self) -> bool:
        """True if the system can change while its config does not, as an unversioned service can."""
        return False

    def has_mended(self, question: Question, failure: Failure) -> bool:
        """True if `prepare` has just removed the cause of this saved, permanent failure."""
        return False

    async def corpus_changes(self) -> list[str]:
        """After the last question: a sentence for each way in which its corpus changed since `prepare`."""
        return []

    async def ingested(self, document: str, page: int | None) -> str | None:
        """The text that it holds for a page, or for a whole document. None if that cannot be seen."""
        return None

    async def status(self) -> list[Readiness]:
        """Report whether `prepare` has been done, without doing it."""
        return []

    async def teardown(self, whole_suite: bool) -> list[str]:
        """Delete what `prepare` made on a server, and return its names."""
        return []
