from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import PrivateAttr

from evalkit.benchmarks import Benchmark
from evalkit.calls import Caller, Estimate
from evalkit.documents import Ingest, Reader
from evalkit.models import Model
from evalkit.records import Case, Corpus, Metric, Passage, Reply, Score
from evalkit.settings import Component
from evalkit.store.run_folder import Check
from evalkit.store.scores import Outcome
from evalkit.systems import System
from evalkit.text.reasoning import ends_in_reasoning

Scores = dict[str, Score]
Locator = Literal["passage documents", "passage pages", "cited documents"]


@dataclass(frozen=True)
class Bench:
    """What a scorer may look at besides the case and the reply."""

    cases: list[Case]
    corpus: Corpus
    reader: Reader
    ingest: Ingest
    folder: Path
    warn: Callable[[str], None]
    primary: str
    judge_model: Model
    systems: dict[str, System]  # by arm
    evidence: dict[str, list[Passage]]  # by case; filled only if an arm is given gold evidence
    viewers: list[str]  # the models that are sent PDFs or pictures, and can see
    benchmark: Benchmark | None = None


class Scorer(Component):
    """Subclasses give `metrics` and `score`. A metric left out of a case's scores does not apply to it."""

    reads_answer: ClassVar[bool] = True  # False: it also serves arms that only rank

    # True: it is given passages whose document names and page numbers are put into the gold's terms.
    compares_sources: ClassVar[bool] = False

    uses_judge_model: ClassVar[bool] = False

    _bench: Bench = PrivateAttr()

    @property
    def bench(self) -> Bench:
        return self._bench

    def attach(self, bench: Bench) -> None:
        self._bench = bench

    async def prepare(self) -> None:
        """Check the cases, before any money is spent."""

    def metrics(self) -> dict[str, Metric]:
        raise NotImplementedError

    def locators(self) -> dict[str, set[Locator]]:
        """For each metric that holds a reply's sources against the gold's: which of them must be comparable."""
        return {}

    def cutoffs(self) -> dict[str, int]:
        """For each metric of a ranking's first k results, its k."""
        parts = {name: name.rpartition("@") for name in self.locators()}
        return {name: int(k) for name, (_, at, k) in parts.items() if at and k.isdecimal()}

    def score(self, case: Case, reply: Reply) -> Scores:
        """Also called with an empty reply for a failed case, to learn which metrics it missed."""
        raise NotImplementedError

    async def assess(self, case: Case, reply: Reply, caller: Caller) -> Scores:
        """`score`, for a scorer that makes calls."""
        return self.score(case, reply)

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        """Called once every arm's reply to a case is scored; it may add to their outcomes."""

    def finish(self) -> dict[str, Check]:
        """Checks on the run as a whole."""
        return {}

    def estimate(self, case: Case, reply: Reply | None, caller: Caller) -> Estimate | None:
        return None


def is_cut_off(reply: Reply) -> bool:
    """A recording or a service seldom says so, but reasoning that never ends shows it."""
    return reply.truncated or ends_in_reasoning(reply.text)


def unread(reply: Reply) -> Score:
    reason = "Cut off before its answer." if is_cut_off(reply) else "No answer could be read in the reply."
    return Score(0.0, reason, unparsed=True)
