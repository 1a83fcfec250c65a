"""The interface of a scorer, and what the engine gives it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import PrivateAttr

from evalkit.benchmarks import Benchmark, corpus_of
from evalkit.calls import Caller, Estimate
from evalkit.documents import Ingest, Reader
from evalkit.models import Model
from evalkit.records import Case, Corpus, Failure, Metric, Passage, Reply, Score
from evalkit.settings import Component
from evalkit.store.scores import Outcome
from evalkit.store.state import Check
from evalkit.systems import System
from evalkit.text.reasoning import ends_in_reasoning

Scores = dict[str, Score]
"""One reply's scores, by the name of the metric."""

Locator = Literal["passage documents", "passage pages", "cited documents"]
"""A way in which a reply says where its evidence is."""


@dataclass(frozen=True)
class ScorerSetup:
    """What a scorer may look at in one job, besides the case and the reply."""

    cases: Sequence[Case]
    corpus: Corpus
    reader: Reader  # gives the pages of the corpus's files
    ingest: Ingest
    folder: Path  # the run folder
    warn: Callable[[str], None]  # adds a warning to the report
    primary: str  # the primary metric
    judge_model: Model
    systems: dict[str, System]  # by arm
    evidence: dict[str, list[Passage]]  # by case; filled only if an arm is given gold evidence
    seeing_models: list[str]  # the names of those that are sent PDFs or pictures
    benchmark: Benchmark
    quoted_corpus: Corpus = field(default_factory=lambda: corpus_of([]))  # where the gold's quotes should be
    # By case: the documents and pages on which its quotes stand. The scorer that looks for them fills it.
    quote_pages: dict[str, list[tuple[str, int]]] = field(default_factory=dict)


class Scorer(Component):
    """Gives each reply a value on one or more metrics. The engine does the averaging and the statistics.

    Give `metrics` and `score`; every other method is optional. Each field is a validated config key. Leave a
    metric out of a case's scores where it does not apply. `score` runs again on every resume and rescore,
    so it must be free and give the same result each time; a scorer that calls a model extends `Judge`.

        class Brevity(Scorer):
            most_words: int = 50

            def metrics(self):
                return {"brief": Metric()}

            def score(self, case, reply):
                words = len(reply.text.split())
                return {"brief": Score(float(words <= self.most_words), f"It has {words} words.")}
    """

    reads_answer: ClassVar[bool] = True  # False if it also serves arms that only rank
    compares_sources: ClassVar[bool] = False  # it gets passages with ids and pages in the gold's terms
    uses_judge_model: ClassVar[bool] = False
    needs_gold: ClassVar[bool] = True  # False if, as the primary metric's, it lets a table have no answers
    is_users_function: ClassVar[bool] = False

    _setup: ScorerSetup = PrivateAttr()

    def with_setup(self, setup: ScorerSetup) -> Self:
        """A copy of this scorer for one job. The experiment's own is left as it was, and can run again."""
        copy = self.model_copy()
        copy._setup = setup
        return copy

    @property
    def setup(self) -> ScorerSetup:
        """The job's cases, corpus and services. `metrics` is called before there are any."""
        return self._setup

    @property
    def bench(self) -> ScorerSetup:
        """The name that `setup` was released under."""
        return self._setup

    def metrics(self) -> dict[str, Metric]:
        """Declare every metric that `score` can give, by name."""
        raise NotImplementedError

    def score(self, case: Case, reply: Reply) -> Scores:
        """Score one reply. For a failed case it is called with an empty reply, to learn which metrics apply."""
        raise NotImplementedError

    async def prepare(self) -> None:
        """Check the cases before any money is spent, and raise `ConfigError` if they will not do."""

    async def assess(self, case: Case, reply: Reply, caller: Caller) -> Scores:
        """Score one reply, with calls if need be. By default this is `score`."""
        return self.score(case, reply)

    async def assess_together(
        self, case: Case, replies: Mapping[str, Reply | Failure], caller: Caller
    ) -> dict[str, Scores]:
        """Scores that come of holding the arms' replies against each other, by arm."""
        return {}

    def joined_with(self, judge: "Scorer") -> "Scorer | None":
        """One scorer in place of both, if this one's rules leave some replies for that judge to decide."""
        return None

    def labelled_metrics(self) -> list[str]:
        """Those of its metrics that a model gives, and so a person's labels can check."""
        return list(self.metrics()) if self.uses_judge_model else []

    def estimate(self, case: Case, reply: Reply | None, caller: Caller) -> Estimate | None:
        """What `assess` would cost, or None if it is free. `reply` is None before there is one."""
        return None

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        """See every arm's reply to a case together, once they are scored. It may add to their outcomes."""

    def finish(self) -> dict[str, Check]:
        """Return checks on the run as a whole, by name. One that fails gives exit status 1."""
        return {}

    def locators(self) -> dict[str, set[Locator]]:
        """For each metric that compares a reply's sources with the gold's, the locators that it compares.

        The engine withholds such a metric where ids or pages cannot match, and does not report a zero.
        """
        return {}

    def cutoffs(self) -> dict[str, int]:
        """The k of each metric that looks at a ranking's first k results."""
        parts = {name: name.rpartition("@") for name in self.locators()}
        return {name: int(k) for name, (_, at, k) in parts.items() if at and k.isdecimal()}


def is_cut_off(reply: Reply) -> bool:
    """True if the reply says that it was truncated, or ends inside its reasoning."""
    return reply.truncated or ends_in_reasoning(reply.text)


def unparsed_score(reply: Reply) -> Score:
    """The score of a reply in which no answer can be found: 0, and counted as unparsed."""
    reason = "Cut off before its answer." if is_cut_off(reply) else "No answer could be read in the reply."
    return Score(0.0, reason, unparsed=True)
