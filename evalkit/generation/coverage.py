"""Choosing what to ask about next, so that questions spread evenly over and within the documents."""

from collections import Counter
from collections.abc import Iterable, Mapping

from evalkit.benchmarks.base import seeded_order
from evalkit.generation.excerpts import Excerpt, Library
from evalkit.generation.records import Task
from evalkit.generation.settings import Kind

_GOLDEN_RATIO = 0.6180339887  # its multiples fall evenly between 0 and 1, however few are taken
_TRIES_WORTH_A_QUESTION = 3  # so that a document which gives none does not get every further try
_NEAREST = 6


def quotas(total: int, mix: Mapping[Kind, float]) -> dict[Kind, int]:
    """Divide a number of questions among the kinds. A larger total lowers no kind's share (Sainte-Laguë)."""
    counts = dict.fromkeys(mix, 0)
    for _ in range(total):
        counts[max(mix, key=lambda kind: mix[kind] / (2 * counts[kind] + 1))] += 1
    return counts


def _spread(excerpts: list[Excerpt], seed: int) -> list[Excerpt]:
    """An order in which the first few, however many, come from all parts of the document."""
    start = int(seeded_order(seed, excerpts[0].document)[:8], 16) / 16**8
    points = [(start + turn * _GOLDEN_RATIO) % 1 for turn in range(len(excerpts))]
    turns = sorted(range(len(excerpts)), key=points.__getitem__)
    return [excerpt for _, excerpt in sorted(zip(turns, excerpts, strict=True))]


class Coverage:
    """Gives out tasks: from an excerpt that was used least, in the document that has fewest questions.

    `asked` has an entry for each try so far, by the excerpt's key, and is added to. A try that has yet to give
    a question has an empty one. With `keeps_tables_apart`, a table gives tasks only of the kind `table`.
    """

    def __init__(
        self,
        library: Library,
        asked: dict[str, list[str]],
        kept: Iterable[str],
        seed: int,
        most_visits: int,
        keeps_tables_apart: bool,
    ) -> None:
        self._library, self._asked, self._most_visits = library, asked, most_visits
        self._load = Counter({name: count * _TRIES_WORTH_A_QUESTION for name, count in Counter(kept).items()})
        names = sorted(library.by_document, key=lambda name: seeded_order(seed, name))
        self._any = {name: [(e.key, e) for e in _spread(library.by_document[name], seed)] for name in names}
        self._tables = {
            name: [pair for pair in own if pair[1].is_table_or_figure] for name, own in self._any.items()
        }
        if keeps_tables_apart:
            self._any = {
                name: [pair for pair in own if not pair[1].header] for name, own in self._any.items()
            }
        self._next: dict[str, dict[bool, tuple[int, Excerpt] | None]] = {}

    def _least_used(self, name: str, wants_table: bool) -> tuple[int, Excerpt] | None:
        """A document's next excerpt, and its visits so far."""
        known = self._next.setdefault(name, {})
        if wants_table not in known:
            pool = (self._tables if wants_table else self._any)[name]
            visits = ((len(self._asked.get(key, ())), excerpt) for key, excerpt in pool)
            known[wants_table] = min(visits, key=lambda pair: pair[0], default=None)
        return known[wants_table]

    def _choices(self, kind: Kind) -> list[tuple[int, Excerpt]]:
        if kind == "two_passages" and len(self._library.excerpts) < 2:
            return []
        found = (self._least_used(name, kind == "table") for name in self._any)
        return [pair for pair in found if pair and pair[0] < self._most_visits]

    def can_give(self, kind: Kind) -> bool:
        return bool(self._choices(kind))

    def take(self, kind: Kind) -> Task | None:
        """The next task of a kind. None if the documents have no more to give."""
        if not (choices := self._choices(kind)):
            return None
        _, excerpt = min(choices, key=lambda pair: (pair[0], self._load[pair[1].document]))
        earlier = self._asked.setdefault(excerpt.key, [])
        excerpts = (excerpt, self._partner(excerpt)) if kind == "two_passages" else (excerpt,)
        task = Task(kind, excerpts, tuple(earlier))
        earlier.append("")
        del self._next[excerpt.document]
        self.count(task)
        return task

    def _partner(self, excerpt: Excerpt) -> Excerpt:
        """The most closely related other excerpt, but not another piece of the same table."""
        others = [other for other in self._library.search(excerpt.text, _NEAREST) if other != excerpt]
        apart = (other for other in others if not excerpt.header or other.header != excerpt.header)
        everything = self._library.excerpts
        return next(apart, None) or next(iter(others), None) or everything[everything.index(excerpt) - 1]

    def count(self, task: Task) -> None:
        """Count a task as a question of its document, until `settle` says otherwise."""
        self._load[task.excerpts[0].document] += _TRIES_WORTH_A_QUESTION

    def retire(self, excerpt: Excerpt) -> None:
        """Give out no more tasks on an excerpt."""
        for pools in (self._any, self._tables):
            pools[excerpt.document] = [pair for pair in pools[excerpt.document] if pair[1] != excerpt]
        self._next.pop(excerpt.document, None)

    def settle(self, task: Task, question: str, is_kept: bool) -> None:
        """Note what a task gave, so that a later one on the same excerpt asks something else."""
        excerpt = task.excerpts[0]
        self._asked[excerpt.key][len(task.asked)] = question
        self._load[excerpt.document] -= 0 if is_kept else _TRIES_WORTH_A_QUESTION - 1
