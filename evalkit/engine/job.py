"""A job: one experiment, set up to run on one dataset through one session."""

from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.benchmarks.base import Loading
from evalkit.benchmarks.dataset import Cluster, Conversation, Dataset, load_dataset
from evalkit.calls import Budget, Caller, Session
from evalkit.calls.budget import Reservation
from evalkit.calls.sender import KnownServers
from evalkit.documents import Reader
from evalkit.engine.answers import Answers
from evalkit.engine.arms import RunningArm, start_arms
from evalkit.engine.experiment import Experiment
from evalkit.engine.notes import Notes
from evalkit.errors import Caution, ConfigError
from evalkit.records import MIN_CLUSTERS, Case, Passage, Question, Reply
from evalkit.scoring import Scorer
from evalkit.scoring.alignment import Alignment
from evalkit.scoring.base import ScorerSetup
from evalkit.settings import Effect, flatten
from evalkit.store.attempts import AttemptLog
from evalkit.store.data import Store
from evalkit.store.files import digest
from evalkit.store.journal import Journal
from evalkit.store.masked import unmasked
from evalkit.store.state import Shards, State
from evalkit.systems import Turn


@dataclass(frozen=True)
class Job:
    """The parts that a run's stages work on. `open_job` builds all of them at once."""

    experiment: Experiment
    dataset: Dataset  # in a shard or a trial, only its own cases
    session: Session
    state: State
    notes: Notes
    reader: Reader
    arms: Sequence[RunningArm]
    scorers: Sequence[Scorer]
    clusters: Sequence[Cluster]  # the cases, in the order in which they are asked
    answers: Answers
    alignment: Alignment
    evidence: dict[str, list[Passage]]  # by case; `preparation.prepare_scoring` fills it for an oracle arm
    quote_pages: dict[str, list[tuple[str, int]]]  # by case: the documents and pages of its quotes
    # Under a budget: the most that the plan expects a repeat of a conversation to cost, by its first case.
    planned_bounds: dict[str, float] = field(default_factory=dict)

    @property
    def conversations(self) -> Iterator[Conversation]:
        return (conversation for cluster in self.clusters for conversation in cluster)

    def scorers_of(self, arm: RunningArm) -> Sequence[Scorer]:
        """The scorers that apply to an arm. One that only ranks has no answer to read."""
        if arm.settings.task == "answer":
            return self.scorers
        return [scorer for scorer in self.scorers if not scorer.reads_answer]

    def question(self, arm: RunningArm, case: Case) -> Question:
        """The case's question, with the prompt that this arm is sent."""
        if arm.settings.is_closed_book:
            return self.experiment.benchmark.closed_book(case.question)
        return case.question

    def turn(self, arm: RunningArm, case: Case, repeat: int, reservation: Reservation | None = None) -> Turn:
        """What the arm is given beside the question. This is the only place where a system gets any gold."""
        turn = Turn(Caller(self.session, "answer", arm.name, case.id, repeat, reservation))
        if parent := self.answers.of_parent(arm, case, repeat):
            turn.parent = parent.reply and unmasked(parent.reply)
        if arm.settings.context == "evidence":
            turn.evidence = self.evidence.get(case.id)
        return turn

    def aligned(self, arm: RunningArm, reply: Reply) -> Reply:
        """The reply, with its document names and page numbers in the gold's terms."""
        source = arm.retriever.system
        if source.reads_corpus and not source.page_offset:  # its ids and pages are the corpus's own
            return reply
        return self.alignment.aligned(reply, source.page_offset or 0)


def dataset_for(experiment: Experiment, read_only: bool = False) -> Dataset:
    """Load the experiment's benchmark. If `read_only`, raise `NotReady` rather than download or build."""
    loading = Loading(Store.of_project(experiment.project), experiment.run.retry, read_only=read_only)
    loading.needs_answers = experiment.primary_scorer.needs_gold
    needs_corpus = any(arm.system.needs_corpus() for arm in experiment.arms)
    return load_dataset(experiment.benchmark, loading, needs_corpus)


def session_for(
    experiment: Experiment,
    journal: Journal | None = None,
    budget: Budget | None = None,
    attempts: AttemptLog | None = None,
    known: KnownServers | None = None,
    planned_keys: set[str] | None = None,
) -> Session:
    """A session on the project's store, with the experiment's `run` settings."""
    run = experiment.run
    return Session(
        Store.of_project(experiment.project),
        journal,
        run.retry,
        budget=budget,
        concurrency=run.concurrency,
        reuse=run.reuse,
        attempts=attempts,
        known=known,
        planned_keys=planned_keys,
        batch=run.batch,
    )


def state_for(experiment: Experiment) -> State:
    """A new run's state, with all that the experiment alone settles."""
    return State(
        benchmark=experiment.benchmark.name,
        scenario=experiment.scenario.name,
        label=experiment.run.label,
        prompt=experiment.benchmark.template(),
        repeats=experiment.run.repeats,
        primary=experiment.primary,
        metrics=dict(experiment.metrics),
        write_back=experiment.benchmark.write_back,
        gate=experiment.gate.model_dump(exclude_defaults=True),
        grading=experiment.grading(),
        baseline=experiment.run.baseline,
        trial=experiment.trial.part if experiment.trial else None,
    )


@asynccontextmanager
async def open_job(
    experiment: Experiment,
    dataset: Dataset,
    session: Session,
    state: State | None = None,
    folder: Path = Path(),
    fixed_arms: Collection[str] | None = None,
    shown_notes: Collection[str] = (),
) -> AsyncIterator[Job]:
    """Set up the arms and scorers for a dataset, record them in `state`, and close the systems afterwards.

    With `fixed_arms`, the choosing is already done: the job has exactly those arms, and all the cases.
    """
    state = state or state_for(experiment)
    notes = Notes(state, shown_notes)
    for note in (*_scenario_warnings(experiment), *dataset.notes):
        notes.warn_while_true(note)
    state.dataset, state.omitted = dict(dataset.facts), dict(dataset.omitted)
    state.fingerprints = dataset.fingerprints()  # of all the cases, so that a trial can be given more of them
    if experiment.trial and fixed_arms is None:
        dataset = experiment.trial.cases_of(dataset)
        state.dataset["cases"] = len(dataset.cases)
    files = dataset.quoted_corpus.files | dataset.corpus.files
    reader = Reader(files, session, experiment.run.rebuild, notes.warn)
    arms = start_arms(experiment, dataset, session, reader, notes.warn, fixed_arms)
    state.arms = {arm.name: arm.state for arm in arms}
    state.pairs = [pair for pair in experiment.pairs if state.arms.keys() >= set(pair)]
    evidence: dict[str, list[Passage]] = {}
    setup = ScorerSetup(
        cases=dataset.cases,
        corpus=dataset.corpus,
        reader=reader,
        ingest=experiment.ingest,
        folder=folder,
        warn=notes.warn_while_true,
        primary=experiment.primary,
        judge_model=experiment.judge_model,
        systems={arm.name: arm.system for arm in arms},
        evidence=evidence,
        seeing_models=sorted(
            {model.name for model, sends in experiment.models() if sends and model.generates}
        ),
        benchmark=experiment.benchmark,
        quoted_corpus=dataset.quoted_corpus,
    )
    scorers = [scorer.with_setup(setup) for scorer in experiment.scorers]
    alignment = Alignment(dataset.cases, experiment.benchmark.match_documents, dataset.document_names)
    clusters = _in_asking_order(experiment, dataset)
    if experiment.run.shards > 1 and fixed_arms is None:
        clusters = _take_shard(experiment, clusters, state)
        dataset = dataset.only(clusters)
    answers = Answers(session.journal)
    try:
        with closing(reader):
            yield Job(
                experiment,
                dataset,
                session,
                state,
                notes,
                reader,
                arms,
                scorers,
                clusters,
                answers,
                alignment,
                evidence,
                setup.quote_pages,
            )
    finally:
        for arm in arms:
            await arm.system.close()


def _scenario_warnings(experiment: Experiment) -> list[str]:
    """The warnings that the scenario gives for settings that defeat its purpose."""
    expectations = experiment.scenario.defeated_by
    values = dict(flatten(experiment.record())) if expectations else {}
    return [
        Caution(expectation.warn)
        for expectation in expectations
        if values.get(expectation.key)
        == (values.get(expectation.same_as) if expectation.same_as else expectation.equals)
    ]


def _in_asking_order(experiment: Experiment, dataset: Dataset) -> list[Cluster]:
    # A stopping rule sees one cluster at a time, so cases that count as independent are shuffled alone.
    independent = experiment.run.stop_early and len({case.cluster for case in dataset.cases}) < MIN_CLUSTERS
    return dataset.clusters(experiment.benchmark.seed, independent)


def _take_shard(experiment: Experiment, clusters: list[Cluster], state: State) -> list[Cluster]:
    """Return this shard's clusters, and record in the state which run it is a part of."""
    number, count = experiment.run.shard or 0, experiment.run.shards
    if count > len(clusters):
        raise ConfigError(
            f"run.shards is {count}, but the cases form only {len(clusters)} clusters. Lower it."
        )
    keys = experiment.keys_with_at_least(Effect.SCORING)
    del keys["run.shard"]
    state.shards = Shards(digest(keys, state.fingerprints), count, [number])
    return clusters[number::count]
