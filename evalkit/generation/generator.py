"""Filling a sheet in waves: each writes what is still wanted, checks it, and keeps what passes."""

import math
from collections import Counter

from tqdm import tqdm

from evalkit import progress
from evalkit.generation.author import Author
from evalkit.generation.coverage import Coverage, quotas
from evalkit.generation.filters import Seen
from evalkit.generation.records import Draft, Dropped, Task
from evalkit.generation.settings import Kind
from evalkit.generation.sheet import GoldenSheet

_BY_RULES: tuple[Kind, ...] = ("fact", "table")
_FEWEST_TRIES = 8  # for a kind, however small its share
_FREE_TRIES = 20  # for each question, where no model is paid
_MOST_VISITS, _MOST_FREE_VISITS = 6, 100  # to one excerpt
_FEWEST_FOR_AN_OUTAGE = 3  # failed calls; fewer may be their own prompts' fault
_LOWEST_PASS_RATE = 0.25  # that a batch allows for
_SPENT = "too few of its tries passed"
_NO_TABLES = "the documents have too few tables or figures"


class Generator:
    """Adds questions to a sheet until it has `n`. The same inputs give the same calls, so a rerun reuses them."""

    def __init__(self, author: Author, sheet: GoldenSheet, n: int, seed: int) -> None:
        self._author, self._sheet, self._history, self._n = author, sheet, sheet.history, n
        history, settings = sheet.history, author.settings
        self._mix = {k: w for k, w in settings.mix.items() if author.writer.generates or k in _BY_RULES}
        self.wanted = quotas(n, self._mix)
        self.given_up: dict[Kind, str] = {}  # with the reason
        is_free = not (author.writer.generates or author.checker.generates)
        self._tries_each = max(settings.tries, _FREE_TRIES) if is_free else settings.tries
        sources = (written.source for written in history.rows.values())
        visits = _MOST_VISITS if author.writer.generates else _MOST_FREE_VISITS
        # The rules ask of a table only what stands in a cell, which is no `fact`.
        keeps_tables_apart = not author.writer.generates and "table" in self._mix
        self._coverage = Coverage(author.library, history.asked, sources, seed, visits, keeps_tables_apart)
        self._seen = Seen()
        for draft in sheet.drafts():
            self._seen.add(draft)
        known = set(author.library.excerpts)
        history.pending = [t for t in history.pending if t.kind in self._mix and known.issuperset(t.excerpts)]
        for task in history.pending:
            self._coverage.count(task)

    @property
    def missing(self) -> int:
        return max(0, self._n - len(self._history.rows))

    @property
    def tries_left(self) -> int:
        return max(0, self._tries_each * self._n - sum(self._history.tried.values()))

    def _lacking(self) -> Counter[Kind]:
        """How many more of each kind. What one kind cannot give goes to the other answerable ones."""
        have, lacking = self._sheet.counts(), Counter[Kind]()
        kinds = [kind for kind in self._mix if kind not in self.given_up]
        for _ in range(self.missing):
            count = {kind: have[kind] + lacking[kind] for kind in kinds}
            allowed = [k for k in kinds if k != "unanswerable" or count[k] < self.wanted[k]]
            if allowed:
                lacking[max(allowed, key=lambda kind: self._mix[kind] / (2 * count[kind] + 1))] += 1
        return lacking

    def _give_up_on_spent_kinds(self) -> None:
        """A kind that has had its tries, or has no excerpt left, leaves the rest to a kind that passes more often."""
        for kind in (kind for kind in self._mix if not self._coverage.can_give(kind)):
            self.given_up.setdefault(
                kind, _NO_TABLES if kind == "table" else "the documents have no more to give"
            )
        tried, have = self._history.tried, self._sheet.counts()
        rates = {k: have[k] / tried[k] if tried.get(k) else 1 for k in self._mix if k not in self.given_up}
        best = max((kind for kind in rates if kind != "unanswerable"), key=rates.__getitem__, default=None)
        for kind in rates:
            if kind != best and tried.get(kind, 0) >= max(
                _FEWEST_TRIES, self._tries_each * self.wanted[kind]
            ):
                self.given_up[kind] = _SPENT

    def next_wave(self) -> list[Task]:
        """The tasks to work on now. They stay the same until they are settled."""
        tasks = self._history.pending
        if tasks and self.missing:
            return tasks
        tasks.clear()
        self._give_up_on_spent_kinds()
        lacking = self._lacking()
        # Scarce tables are given out first, so that the other kinds can even the documents out.
        for kind in sorted(lacking, key=lambda kind: kind != "table"):
            count = min(self._with_spares(kind, lacking[kind]), self.tries_left - len(tasks))
            tasks += filter(None, (self._coverage.take(kind) for _ in range(count)))
        return tasks

    def _with_spares(self, kind: Kind, count: int) -> int:
        """A wave of batches can take a day, so it asks for as many as will probably be needed."""
        tried = self._history.tried.get(kind)
        if not (self._author.session.batch and tried):
            return count
        return math.ceil(count / min(1, max(_LOWEST_PASS_RATE, self._sheet.counts()[kind] / tried)))

    async def fill(self) -> None:
        """Raises `Stopped` at the budget, or on Ctrl-C. What was settled by then is in the sheet."""
        with progress.bar("questions", self._n, "question", initial=self._n - self.missing) as bar:
            while tasks := list(self.next_wave()):
                await self._work_on(tasks, bar)
                self._author.session.raise_if_stopped()
                bar.update(self._n - self.missing - bar.n)

    async def _work_on(self, tasks: list[Task], bar: tqdm) -> None:
        author, session = self._author, self._author.session
        questions: dict[Task, str] = {}
        outcomes: dict[Task, Draft | Dropped] = {}

        async def try_one(task: Task) -> None:
            found = await author.write(task)
            if isinstance(found, Draft):
                questions[task], found = found.question, author.check_by_code(found, task)
            if isinstance(found, Draft) and not self._seen.has(found):
                outcomes[task] = await author.check_by_model(found, task) or found
            else:
                outcomes[task] = Dropped.DUPLICATE if isinstance(found, Draft) else found
            bar.set_postfix_str(
                f"tried {len(outcomes)} of {len(tasks)} more, ${session.spent_usd:.2f}", False
            )
            bar.update(isinstance(outcomes[task], Draft) and bar.n < self._n)

        failed_before = len(author.failures)
        try:
            await session.run_all(tasks, try_one)
            transient = [failure for failure in author.failures[failed_before:] if not failure.permanent]
            # That is the server's fault, and should not use up the tries.
            if len(transient) >= _FEWEST_FOR_AN_OUTAGE and 2 * len(transient) > len(tasks):
                session.stop(
                    f"{len(transient):,} of {len(tasks):,} tries ended in a failed call. {transient[0].reason}"
                )
        finally:
            lacking = self._lacking()
            for task in filter(outcomes.__contains__, tasks):  # in order, so that timing changes nothing
                self._settle(task, questions.get(task, ""), outcomes[task], lacking)

    def _settle(self, task: Task, question: str, outcome: Draft | Dropped, lacking: Counter[Kind]) -> None:
        history = self._history
        if outcome is Dropped.CALL_FAILED and self._author.session.stopped:
            return  # the stop's doing, so a resume tries it again
        reason = outcome if isinstance(outcome, Dropped) else self._keep(outcome, task, lacking)
        history.pending.remove(task)
        history.tried[task.kind] = history.tried.get(task.kind, 0) + 1
        if reason:
            history.dropped[reason] = history.dropped.get(reason, 0) + 1
        if reason is Dropped.NOTHING_TO_ASK:
            self._coverage.retire(task.excerpts[0])
        self._coverage.settle(task, question, is_kept=not reason)

    def _keep(self, draft: Draft, task: Task, lacking: Counter[Kind]) -> Dropped | None:
        if self._seen.has(draft):
            return Dropped.DUPLICATE
        if lacking[task.kind] <= 0:
            return Dropped.SURPLUS
        if not self._sheet.add(draft, task, self._author.name):
            return Dropped.QUOTE_NOT_FOUND
        self._seen.add(draft)
        lacking[task.kind] -= 1
        return None
