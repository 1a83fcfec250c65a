"""One experiment, opened: its dataset loaded and its systems attached."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evalkit import progress
from evalkit.benchmarks.base import Loading, corpus_of, seeded_order
from evalkit.calls import Caller, Calls, Estimate
from evalkit.calls.budget import Hold
from evalkit.documents import Reader
from evalkit.engine.experiment import Arm, Experiment
from evalkit.errors import ConfigError
from evalkit.records import Case, Entry, Reply
from evalkit.scoring.base import Bench
from evalkit.store.data import Store
from evalkit.store.files import digest
from evalkit.store.journal import Journal, latest_answers
from evalkit.store.run_folder import ArmState, State
from evalkit.systems import Turn
from evalkit.systems.base import Setup
from evalkit.systems.direct import WHOLE_DOCUMENTS

Conversation = list[Case]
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
        )
        self.answers = latest_answers(journal.entries)
        self.arms = experiment.arms
        self.cases: list[Case] = []
        self.conversations: list[Conversation] = []
        self.corpus = corpus_of([])
        self.reader = Reader({}, self.calls)

    def warn(self, text: str) -> None:
        if text not in self.state.notes:
            self.state.notes.append(text)
            progress.say(f"Warning: {text}")

    def load(self, read_only: bool = False) -> None:
        experiment, state = self.experiment, self.state
        loading = Loading(self.store, experiment.run.retry, read_only=read_only)
        needs_corpus = any(arm.system.needs_corpus() for arm in self.arms)
        cases = experiment.benchmark.select(loading, needs_corpus)
        if needs_corpus:
            self.corpus = experiment.benchmark.corpus(cases, loading)
        state.dataset = loading.facts | {"cases": len(cases), "seed": experiment.benchmark.seed}
        for note in (*experiment.warnings(), *loading.notes):
            self.warn(note)
        self.adopt(cases)
        for arm in self.arms:
            if problem := self._unsupported(arm):
                raise ConfigError(f"Arm {arm.name} cannot run: {problem}. Choose another scenario.")

    def adopt(self, cases: list[Case]) -> None:
        experiment, state = self.experiment, self.state
        by_id = sorted(cases, key=lambda case: case.id)
        state.fingerprints = {
            "questions": digest([case.question for case in by_id]),
            "cases": digest([(case.id, case.question.text, case.gold) for case in by_id]),
            "corpus": self.corpus.fingerprint,
        }
        self.cases = cases
        self.conversations = list(self._in_random_order(cases))
        self.reader = Reader(self.corpus.pdfs, self.calls, experiment.run.rebuild)
        scoped = all(case.question.scope for case in cases)
        for arm in self.arms:
            arm_state = state.arms[arm.name] = ArmState(ingest_metered=arm.system.meters_ingest)
            caller = Caller(self.calls, "ingest", arm.name)
            arm.system.attach(
                Setup(self.corpus, self.reader, caller, arm_state, self.warn, scoped, experiment.run.rebuild)
            )
            arm_state.description, arm_state.settings = arm.system.describe(), experiment.settings_of(arm)
        state.pairs = [(a, b) for a, b in experiment.pairs if a in state.arms and b in state.arms]
        viewers = sorted({model.name for model, sends in experiment.models() if sends and model.generates})
        for scorer in experiment.scorers:
            scorer.attach(
                Bench(cases, self.corpus, self.reader, experiment.ingest, self.folder, self.warn, viewers)
            )

    def _unsupported(self, arm: Arm) -> str | None:
        if arm.settings.context in WHOLE_DOCUMENTS and not arm.system.setup.scoped:
            count = sum(
                1 for _ in zip(range(_MOST_UNSCOPED_DOCUMENTS + 1), self.corpus.documents(), strict=False)
            )
            if not 0 < count <= _MOST_UNSCOPED_DOCUMENTS:
                corpus = f"has more than {_MOST_UNSCOPED_DOCUMENTS}" if count else "is empty"
                return f"it is sent whole documents, but the questions name none and the corpus {corpus}"
        return None

    def _in_random_order(self, cases: list[Case]) -> Iterator[Conversation]:
        """Clusters in seeded order, so that any prefix is a fair sample; a document's cases stay together."""
        clusters: dict[str, dict[str, Conversation]] = {}
        cluster_of: dict[str, str] = {}
        for case in cases:
            unit = case.unit  # a conversation stays in the cluster of its first turn
            cluster = cluster_of.setdefault(unit, case.cluster or "|".join(case.question.scope) or unit)
            clusters.setdefault(cluster, {}).setdefault(unit, []).append(case)
        seed = self.experiment.benchmark.seed
        for name in sorted(clusters, key=lambda name: seeded_order(seed + 1, name)):
            yield from clusters[name].values()

    async def connect(self, asking: bool = True) -> None:
        for model, sends in self.experiment.models(asking):
            for warning in await model.connect(self.calls, sends):
                self.warn(warning)

    async def prepare_scorers(self) -> None:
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
        self.reader.close()

    def saved(self, arm: str, case: Case, repeat: int) -> Entry | None:
        return self.answers.get((arm, case.id, repeat))

    def is_settled(self, arm: Arm, conversation: Conversation, repeat: int) -> bool:
        """Every turn was answered, or failed for good, in one session."""
        sessions = set()
        for case in conversation:
            entry = self.saved(arm.name, case, repeat)
            if entry is None or (entry.failure and not entry.failure.permanent):
                return False
            sessions.add(entry.session)
        return len(sessions) == 1

    def turn(self, arm: Arm, case: Case, repeat: int, hold: Hold | None = None) -> Turn:
        parent = self.saved(arm.settings.context, case, repeat)
        return Turn(
            Caller(self.calls, "answer", arm.name, case.id, repeat, hold),
            parent=parent.reply if parent else None,
        )

    async def estimate(self, arm: Arm, conversation: Conversation, repeat: int) -> Estimate:
        """Later turns are priced with earlier ones at the usual length of a reply."""
        if len(conversation) == 1:
            return await arm.system.estimate(
                conversation[0].question, self.turn(arm, conversation[0], repeat)
            )
        total = Estimate()
        history: list[tuple[str, str]] = []
        for case in conversation:
            turn = replace(self.turn(arm, case, repeat), history=history[:])
            total.add(await arm.system.estimate(case.question, turn))
            history.append((case.question.prompt, " " * 4000))
        return total

    def estimate_judging(self, arm: Arm, conversation: Conversation, repeat: int) -> Estimate:
        total = Estimate()
        for case in conversation:
            entry = self.saved(arm.name, case, repeat)
            reply: Reply | None = entry.reply if entry else None
            for scorer in self.experiment.scorers:
                if estimate := scorer.estimate(
                    case, reply, Caller(self.calls, "judge", arm.name, case.id, repeat)
                ):
                    total.add(estimate)
        return total

    async def close(self) -> None:
        self.reader.close()
        for arm in self.arms:
            await arm.system.close()
        await self.calls.close()
