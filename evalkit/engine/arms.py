"""An experiment's arms as they run in one job, and the reasons why one cannot."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import islice

from evalkit.benchmarks.dataset import Dataset
from evalkit.calls import Caller, Estimate, Session
from evalkit.documents import Reader
from evalkit.engine.experiment import Experiment
from evalkit.engine.settings import ArmSettings
from evalkit.errors import Caution, ConfigError
from evalkit.plugins import wrong_result
from evalkit.records import Case, Failure, Passage, Question, Reply
from evalkit.store.state import ArmState
from evalkit.systems import System, Turn
from evalkit.systems.base import QuestionList, Setup
from evalkit.systems.reranking import Reranking

_MOST_UNSCOPED_DOCUMENTS = 20


@dataclass(frozen=True)
class RunningArm:
    """An arm in one job: its own copy of the system, and the state that is saved for it."""

    name: str
    settings: ArmSettings
    system: System
    state: ArmState
    parent: "RunningArm | None"  # the arm whose passages it is given
    skipped: set[str] = field(default_factory=set)  # the ids of the cases that it is not asked

    @property
    def retriever(self) -> "RunningArm":
        """The arm whose system found this arm's passages: itself, unless it is given another's."""
        return self.parent.retriever if self.parent else self

    def applies_to(self, case: Case) -> bool:
        return case.id not in self.skipped

    async def survey(self) -> Estimate:
        """Estimate its ingest."""
        if reranking := self.system.role.reranking:
            reranking.model.check_budget(self.system.setup.caller, "reranker")
        return await self.system.survey()

    async def prepare(self) -> None:
        if reranking := self.system.role.reranking:
            reranking.model.load()  # so that a wrong name shows before anything is spent
        await self.system.prepare()

    @property
    def _reranks_last(self) -> Reranking | None:
        """The reranking of an arm that only ranks. A system that answers applies it itself, before it does."""
        return self.system.role.reranking if self.settings.task == "search" else None

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        """What `respond` would cost."""
        estimate = await self.system.estimate(question, turn)
        if reranking := self._reranks_last:
            estimate.add(reranking.estimate(question.text, estimate.reply, turn.caller))
        return estimate

    async def respond(self, question: Question, turn: Turn) -> Reply | Failure:
        """Have its system do the arm's task for one question."""
        outcome = await _outcome_of(self.system, self.settings.task, question, turn)
        if reranking := self._reranks_last:
            return await reranking.apply(question.text, outcome, turn.caller)
        return outcome


async def _outcome_of(system: System, task: str, question: Question, turn: Turn) -> Reply | Failure:
    """Call a system's `answer` or `search`, and refuse what a user's class should not have returned."""
    pending = getattr(system, task)(question, turn)
    if not hasattr(pending, "__await__"):
        raise ConfigError(
            f"{type(system).__name__}.{task} must be written with `async def`, and return its Reply."
        )
    outcome = await pending
    if isinstance(outcome, Failure):
        return outcome
    if not (isinstance(outcome, Reply) and isinstance(outcome.text, str)):
        raise wrong_result(system, task, outcome, 'Reply("its text") or a Failure')
    for passage in (*(outcome.passages or ()), *(outcome.citations or ())):
        if not isinstance(passage, Passage):
            raise wrong_result(system, task, passage, 'its passages as Passage("document", "text")')
    return outcome


def start_arms(
    experiment: Experiment,
    dataset: Dataset,
    session: Session,
    reader: Reader,
    warn: Callable[[str], None],
    only: Collection[str] | None = None,
) -> list[RunningArm]:
    """Set up each arm that can run on this dataset or, if `only` is given, exactly those arms.

    An optional arm that cannot run is left out with a warning. Any other raises `ConfigError`.
    """
    asked = [case.id for case in dataset.cases]
    questions = QuestionList(
        dataset.all_questions, asked, experiment.run.repeats, dataset.gold_columns, dataset.has_quotes
    )
    is_scoped = all(case.question.scope for case in dataset.cases)
    started: dict[str, RunningArm] = {}
    for arm in experiment.arms:
        if only is not None and arm.name not in only:
            continue
        parent = started.get(arm.settings.parent or "")
        if only is None and (obstacle := _obstacle(arm.settings, parent, dataset, is_scoped)):
            if not arm.settings.optional:
                raise ConfigError(f"Arm {arm.name} cannot run: {obstacle}. Choose another scenario.")
            warn(f"{arm.name} is left out: {obstacle}.")
            continue
        state = ArmState(
            ingest_metered=arm.system.meters_ingest,
            settings=experiment.keys_of(arm),
            model_section=arm.settings.model,
            unused_settings=arm.system.unused_settings(),
        )
        caller = Caller(session, "ingest", arm.name)
        system = arm.system.with_setup(
            Setup(dataset.corpus, reader, caller, state, warn, is_scoped, experiment.run.rebuild, questions)
        )
        if system.role.has_images and arm.settings.task == "answer" and system.ignores_images():
            warn(
                Caution(
                    f"{arm.name} is asked without the questions' images. A function's parameter, or a request's "
                    "template, can take them as `images` (paths) or `image_urls` (data URLs)."
                )
            )
        state.description = system.describe()
        if reranking := system.role.reranking:
            state.description += f"; {reranking.describe()}"
        started[arm.name] = RunningArm(arm.name, arm.settings, system, state, parent)
    return list(started.values())


def _obstacle(
    settings: ArmSettings, parent: RunningArm | None, dataset: Dataset, is_scoped: bool
) -> str | None:
    """Why the arm cannot be given its context, or None if it can."""
    if settings.parent:
        has_passages = parent and parent.system.shows_passages()
        return None if has_passages else f"it is given the passages of {settings.parent}, which shows none"
    if settings.context == "none" or (settings.context == "evidence" and dataset.has_quotes):
        return None
    documents = sum(1 for _ in islice(dataset.corpus.documents(), _MOST_UNSCOPED_DOCUMENTS + 1))
    if not documents:
        return "it is sent documents, and the benchmark has none"
    if settings.context == "evidence":
        has_evidence = any(case.gold.pages or case.gold.documents for case in dataset.cases)
        return None if has_evidence else "no case names its evidence"
    if documents > _MOST_UNSCOPED_DOCUMENTS and not is_scoped:
        return (
            f"the questions name no document, and the corpus has more than {_MOST_UNSCOPED_DOCUMENTS} to send"
        )
    return None
