"""A slice's ledger: its cases and documents, in an order that only grows."""

import math
from collections.abc import Collection as Sized
from itertools import zip_longest
from pathlib import Path

import msgspec

from evalkit.benchmarks.base import Loading, seeded_order
from evalkit.benchmarks.beir_collection import Collection, Judgments
from evalkit.benchmarks.files import expecting, load_json
from evalkit.errors import ConfigError
from evalkit.store.files import digest, file_lock, write_json
from evalkit.store.state import FORMAT, check_format


class Step(msgspec.Struct):
    """The limits that were asked for, and how much of the ledger they take."""

    limit: int | None
    corpus_limit: int | None
    cases: int
    documents: int


class Ledger(msgspec.Struct):
    """The contents of a ledger file. A slice is a prefix of its cases and of its documents."""

    format: int
    seed: int
    negative_multiplier: float
    judgments: dict[str, str]  # a digest of each subset's
    unverifiable: int = 0  # queries left out, because a relevant document is absent or empty
    steps: list[Step] = []
    cases: list[str] = []
    documents: list[str] = []


class Slicer:
    """Draws seeded slices of some collections, so that a larger slice always holds a smaller one."""

    def __init__(
        self, subsets: dict[str, tuple[Collection, Judgments]], seed: int, multiplier: float
    ) -> None:
        self._subsets, self._seed, self._multiplier = subsets, seed, multiplier
        self._judged = {query: grades for _, judged in subsets.values() for query, grades in judged.items()}
        self.blank = Ledger(
            FORMAT, seed, multiplier, {name: digest(judged) for name, (_, judged) in subsets.items()}
        )

    def _read(self, path: Path) -> Ledger:
        if not path.exists():
            return self.blank
        with expecting(path, "a slice ledger"):
            stored = load_json(path)
            check_format(stored["format"], path)
            ledger = msgspec.convert(stored, Ledger)
        for key in ("seed", "negative_multiplier", "judgments"):
            if getattr(ledger, key) != getattr(self.blank, key):
                raise ConfigError(
                    f"{path} was made with other {key}: {getattr(ledger, key)}. Name another benchmark.ledger."
                )
        return ledger

    def take(self, path: Path, limit: int | None, corpus_limit: int | None, loading: Loading) -> Ledger:
        """The part of the ledger at `path` that these limits give, growing it if need be."""
        with file_lock(loading.store.path("locks", f"{digest(str(path))}.lock")):
            ledger = self._read(path)
            step = next((s for s in ledger.steps if (s.limit, s.corpus_limit) == (limit, corpus_limit)), None)
            if step:
                return msgspec.structs.replace(
                    ledger, cases=ledger.cases[: step.cases], documents=ledger.documents[: step.documents]
                )
            last = ledger.steps[-1] if ledger.steps else Step(1, 1, 0, 0)
            grows = (limit or math.inf) >= (last.limit or math.inf) and (corpus_limit or math.inf) >= (
                last.corpus_limit or math.inf
            )
            if grows:
                loading.about_to(f"write the ledger {path.name}")
            ledger = self._grown(ledger if grows else self.blank, limit, corpus_limit)
            if grows:
                write_json(path, ledger)
            return ledger

    def _in_order(self, names: Sized[str]) -> list[str]:
        return sorted(names, key=lambda name: seeded_order(self._seed, name))

    def _relevant(self, query: str) -> list[str]:
        return sorted(name for name, grade in self._judged[query].items() if grade > 0)

    def _grown(self, ledger: Ledger, limit: int | None, corpus_limit: int | None) -> Ledger:
        named = {name for grades in self._judged.values() for name in grades}
        pool = {
            d.id
            for source, _ in self._subsets.values()
            for d in source.documents()
            if d.id in named and (d.text or d.title)
        }
        usable = [
            [q for q in self._in_order(judged) if pool.issuperset(self._relevant(q))]
            for _, judged in self._subsets.values()
        ]
        cases = [query for one_of_each in zip_longest(*usable) for query in one_of_each if query is not None][
            :limit
        ]
        positives = dict.fromkeys(name for query in cases for name in self._relevant(query))
        documents = dict.fromkeys(ledger.documents) | positives
        size = min(len(positives) + math.ceil(len(positives) * self._multiplier), corpus_limit or len(pool))
        negatives = self._in_order(pool - documents.keys())[: max(0, size - len(documents))]
        listed = [*documents, *negatives]
        return msgspec.structs.replace(
            ledger,
            unverifiable=len(self._judged) - sum(map(len, usable)),
            steps=[*ledger.steps, Step(limit, corpus_limit, len(cases), len(listed))],
            cases=cases,
            documents=listed,
        )
