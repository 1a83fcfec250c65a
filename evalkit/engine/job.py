"""One experiment, opened: its dataset loaded and its systems attached."""

from collections.abc import Collection, Iterator
from itertools import islice, product
from pathlib import Path

from evalkit import progress
from evalkit.benchmarks.base import Loading, corpus_of
from evalkit.calls import Caller, Calls, Estimate
from evalkit.calls.budget import Hold
from evalkit.documents import Reader
from evalkit.documents.evidence import gold_evidence
from evalkit.engine.experiment import Arm, Experiment, measured_keys
from evalkit.engine.order import Conversation, in_random_order
from evalkit.errors import ConfigError, some
from evalkit.records import Case, Entry, Passage, Question, Reply
from evalkit.scoring.alignment import Alignment
from evalkit.scoring.base import Bench
from evalkit.store.data import Store
from evalkit.store.files import digest
from evalkit.store.journal import Journal, latest_answers
from evalkit.store.run_folder import ArmState, Shards, State
from evalkit.systems import Turn
from evalkit.systems.base import Outline, Setup

_MOST_UNSCOPED_DOCUMENTS = 20


class Job:
    def __init__(
        self, experiment: Experiment, journal: Journal, folder: Path, parallel: bool = False
    ) -> None:
        self.experiment, self.journal, self.folder = experiment, journal, folder
        run = experiment.run
        self.store = Store.of_project(experiment.base)
        self.calls = Calls(
            self.store, journal, run.retry, concurrency=run.concurrency, reuse=run.reuse, parallel=parallel
        )
        self.state = State(
            benchmark=experiment.benchmark.name,
            scenario=experiment.scenario.name,
            label=run.label,
            repeats=run.repeats,
            primary=experiment.primary,
            metrics=experiment.metrics,
            write_back=experiment.benchmark.write_back,
            gate=experiment.gate.model_dump(exclude_defaults=True),
            grading=experiment.grading(),
            baseline=run.baseline,
        )
        self.answers = latest_answers(journal.entries)
        self.arms = experiment.arms
        self.cases: list[Case] = []
        self.clusters: list[list[Conversation]] = []
        self._evidence: dict[str, list[Passage]] = {}
        self._inapplicable: dict[str, set[str]] = {}  # case ids, by arm
        self.corpus = corpus_of([])
        self.reader = Reader({}, self.calls)
        self.alignment = Alignment([], "exact", None)

    def warn(self, text: str) -> None:
        if text not in self.state.notes:
            self.state.notes.append(text)
            progress.say(f"Warning: {text}")

    def warn_anew(self, text: str) -> None:
        """A warning about the cases or their scores, which every resume and rescore works out again."""
        if text not in self.state.notes:
            self.state.renewed_notes.append(text)
        self.warn(text)

    def caution(self, text: str) -> None:
        """A warning that changes what the figures mean, and so stands beside the verdict."""
        if text not in self.state.cautions:
            self.state.cautions.append(text)
        self.warn(text)

    def load(self, read_only: bool = False) -> None:
        experiment, state = self.experiment, self.state
        loading = Loading(self.store, experiment.run.retry, read_only=read_only)
        needs_corpus = any(arm.system.needs_corpus() for arm in self.arms)
        cases = experiment.benchmark.select(loading, needs_corpus)
        if needs_corpus:
            self.corpus = experiment.benchmark.corpus(cases, loading)
        state.dataset = loading.facts | {"cases": len(cases), "seed": experiment.benchmark.seed}
        for note in (*experiment.warnings(), *loading.notes):
            self.warn_anew(note)
        state.omitted = loading.omitted
        self.adopt(cases, loading)
        self.keep_arms(self._supported_arms())
        if experiment.run.shards > 1:
            self._keep_shard(experiment.run.shard or 0, experiment.run.shards)

    def _keep_shard(self, number: int, count: int) -> None:
        if count > len(self.clusters):
            raise ConfigError(
                f"run.shards is {count}, but the cases form only {len(self.clusters)} clusters. Lower it."
            )
        keys = {
            key: value for key, value in measured_keys(self.experiment.record()).items() if key != "run.shard"
        }
        self.state.shards = Shards(digest(keys, self.state.fingerprints), count, [number])
        self.clusters = self.clusters[number::count]
        own = {case.id for conversation in self.conversations for case in conversation}
        self.cases = [case for case in self.cases if case.id in own]

    @property
    def conversations(self) -> Iterator[Conversation]:
        return (conversation for cluster in self.clusters for conversation in cluster)

    def adopt(self, cases: list[Case], loading: Loading | None = None) -> None:
        """Attach the systems and scorers to these cases. Without `loading`, they are a run's saved ones."""
        experiment, state = self.experiment, self.state
        loading = loading or Loading(self.store, questions={case.id: case.question.text for case in cases})
        outline = Outline(loading.questions, [case.id for case in cases], state.repeats, loading.gold_columns)
        self.alignment = Alignment(cases, experiment.benchmark.match_documents, loading.document_names)
        by_id = sorted(cases, key=lambda case: case.id)
        state.fingerprints = {
            "questions": digest([case.question for case in by_id]),
            "cases": digest([(case.id, case.question.text, case.gold) for case in by_id]),
            "corpus": self.corpus.fingerprint,
        }
        self.cases = cases
        self.clusters = in_random_order(cases, experiment.benchmark.seed, experiment.run.stop_early)
        self.reader = Reader(self.corpus.pdfs, self.calls, experiment.run.rebuild, self.warn)
        scoped = all(case.question.scope for case in cases)
        for arm in self.arms:
            arm_state = state.arms[arm.name] = ArmState(
                ingest_metered=arm.system.meters_ingest,
                model_section=arm.settings.model,
                unused_settings=arm.system.unused_settings(),
            )
            caller = Caller(self.calls, "ingest", arm.name)
            arm.system.attach(
                Setup(
                    self.corpus,
                    self.reader,
                    caller,
                    arm_state,
                    self.warn,
                    scoped,
                    experiment.run.rebuild,
                    outline,
                )
            )
            arm_state.description, arm_state.settings = arm.system.describe(), experiment.settings_of(arm)
        self._pair_arms()
        bench = Bench(
            cases=cases,
            corpus=self.corpus,
            reader=self.reader,
            ingest=experiment.ingest,
            folder=self.folder,
            warn=self.warn_anew,
            primary=state.primary,
            judge_model=experiment.judge_model,
            systems={arm.name: arm.system for arm in self.arms},
            evidence=self._evidence,
            viewers=sorted({model.name for model, sends in experiment.models() if sends and model.generates}),
            benchmark=experiment.benchmark,
        )
        for scorer in experiment.scorers:
            scorer.attach(bench)

    def keep_arms(self, names: Collection[str]) -> None:
        self.arms = [arm for arm in self.arms if arm.name in names]
        self.state.arms = {arm.name: self.state.arms[arm.name] for arm in self.arms}
        self._pair_arms()

    def _pair_arms(self) -> None:
        self.state.pairs = [pair for pair in self.experiment.pairs if self.state.arms.keys() >= set(pair)]

    def _supported_arms(self) -> list[str]:
        supported: dict[str, Arm] = {}
        for arm in self.arms:
            problem = self._obstacle(arm, supported)
            if problem and not arm.settings.optional:
                raise ConfigError(f"Arm {arm.name} cannot run: {problem}. Choose another scenario.")
            if problem:
                self.warn(f"{arm.name} is left out: {problem}.")
            else:
                supported[arm.name] = arm
        return list(supported)

    def _obstacle(self, arm: Arm, earlier: dict[str, Arm]) -> str | None:
        context = arm.settings.context
        if arm.settings.parent:
            shown = context in earlier and earlier[context].system.shows_passages()
            return None if shown else f"it is given the passages of {context}, which shows none"
        if context == "none":
            return None
        count = sum(1 for _ in islice(self.corpus.documents(), _MOST_UNSCOPED_DOCUMENTS + 1))
        if not count:
            return "it is sent documents, and the benchmark has none"
        if context == "evidence":
            return (
                None
                if any(c.gold.pages or c.gold.documents for c in self.cases)
                else "no case names its evidence"
            )
        if count > _MOST_UNSCOPED_DOCUMENTS and not arm.system.setup.scoped:
            return f"the questions name no document, and the corpus has more than {_MOST_UNSCOPED_DOCUMENTS} to send"
        return None

    async def connect(self, asking: bool = True) -> None:
        for model, sends in self.experiment.models(asking):
            for warning in await model.connect(self.calls, sends):
                self.warn(warning)
        for arm in self.arms if asking else ():
            model = arm.system.role.model
            if any(used is model for used, _ in arm.system.models()):
                self.state.arms[arm.name].generation = model.generation()

    async def _find_evidence(self) -> None:
        """An oracle arm is not asked the cases that have none: with no context it would be no oracle."""
        oracles = {
            arm.name: self.state.arms[arm.name] for arm in self.arms if arm.settings.context == "evidence"
        }
        if not oracles:
            return
        self._evidence |= await gold_evidence(self.cases, self.corpus, self.reader)
        has_documents = next(iter(self.corpus.documents()), None) is not None
        for name, state in oracles.items():
            if has_documents:  # otherwise they are gone, and the saved list stands
                state.inapplicable = [case.id for case in self.cases if not self._evidence[case.id]]
            self._inapplicable[name] = set(state.inapplicable)
            if state.inapplicable:
                self.warn_anew(
                    f"{name} is not scored on {len(state.inapplicable):,} cases, which are unanswerable or name no "
                    f"evidence that their documents hold: {some(state.inapplicable)}."
                )

    def applies(self, arm: str, case: Case) -> bool:
        return case.id not in self._inapplicable.get(arm, ())

    async def prepare_scorers(self) -> None:
        await self._find_evidence()
        for scorer in self.experiment.scorers:
            await scorer.prepare()

    async def survey(self) -> dict[str, Estimate]:
        """What each arm's ingest would cost."""
        estimates = {arm.name: await arm.system.survey() for arm in self.arms}
        for name, problem in self.reader.unreadable.items():
            self.warn(f"{name} cannot be read: {problem}. Questions about it fail.")
        return estimates

    async def ingest(self) -> None:
        for arm in self.arms:
            await arm.system.prepare()
            for problem in self.state.arms[arm.name].ingest_problems:
                progress.say(f"Warning: {arm.name}: {problem}")
            self._reopen_mended(arm)
            source = self.state.arms[self.retrieving_arm(arm).name]
            self.state.arms[arm.name].partial_documents = source.partial_documents
        self.reader.close()

    def _reopen_mended(self, arm: Arm) -> None:
        """Forget the permanent failures whose cause this ingest has removed, so that they are asked again."""
        if not self.answers:
            return
        source = self.retrieving_arm(arm).system
        for case, repeat in product(self.cases, range(self.state.repeats)):
            entry = self.saved(arm.name, case, repeat)
            if entry and entry.failure and source.has_mended(case.question, entry.failure):
                del self.answers[arm.name, case.id, repeat]

    def saved(self, arm: str, case: Case, repeat: int) -> Entry | None:
        return self.answers.get((arm, case.id, repeat))

    def retrieving_arm(self, arm: Arm) -> Arm:
        """The arm whose system found this arm's passages: itself, unless it is handed another's."""
        parent = next((other for other in self.arms if other.name == arm.settings.parent), None)
        return self.retrieving_arm(parent) if parent else arm

    def parent_answer(self, arm: Arm, case: Case, repeat: int) -> Entry | None:
        return self.saved(arm.settings.parent, case, repeat) if arm.settings.parent else None

    def question(self, arm: Arm, case: Case) -> Question:
        """The case's question, with the prompt that this arm is sent."""
        return (
            self.experiment.benchmark.closed_book(case.question)
            if arm.settings.is_closed_book
            else case.question
        )

    def aligned(self, arm: Arm, reply: Reply) -> Reply:
        """The reply, with its document names and page numbers in the gold's terms."""
        source = self.retrieving_arm(arm).system
        if source.reads_corpus and not source.page_offset:  # its ids and pages are the corpus's own
            return reply
        return self.alignment.aligned(reply, source.page_offset or 0)

    def is_settled(self, arm: Arm, conversation: Conversation, repeat: int) -> bool:
        """Every turn was answered, or failed for good, in one session; or the arm is not to be asked."""
        if arm.name in self._inapplicable and not any(self.applies(arm.name, case) for case in conversation):
            return True
        sessions = set()
        for case in conversation:
            entry = self.saved(arm.name, case, repeat)
            if entry is None or (entry.failure and not entry.failure.permanent):
                return False
            sessions.add(entry.session)
        return len(sessions) == 1

    def turn(self, arm: Arm, case: Case, repeat: int, hold: Hold | None = None) -> Turn:
        turn = Turn(Caller(self.calls, "answer", arm.name, case.id, repeat, hold))
        if parent := self.parent_answer(arm, case, repeat):
            turn.parent = parent.reply
        if arm.settings.context == "evidence":
            turn.evidence = self._evidence.get(case.id)
        return turn

    async def close(self) -> None:
        self.reader.close()
        for arm in self.arms:
            await arm.system.close()
        await self.calls.close()
