"""A benchmark, loaded: its cases and their documents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evalkit.benchmarks.base import Benchmark, Loading, corpus_of, seeded_order
from evalkit.benchmarks.document_names import DocumentNames
from evalkit.plugins import wrong_result
from evalkit.records import Case, Corpus
from evalkit.store.files import digest

Conversation = list[Case]
"""The turns of one conversation, in order. A lone question is a conversation of one turn."""

Cluster = list[Conversation]
"""Conversations that are not independent of each other, such as those about one document."""


@dataclass(frozen=True)
class Dataset:
    """The cases to ask and the corpus to search. It never changes; `only`, `sample` and `split` give new ones.

    For example:

        dataset = load_dataset(benchmark, Loading(store), needs_corpus=True)
        held_out, rest = dataset.split(0.3, seed=0)
    """

    cases: tuple[Case, ...]
    corpus: Corpus = field(default_factory=lambda: corpus_of([]))
    facts: Mapping[str, Any] = field(default_factory=dict)  # provenance, for the report
    notes: Sequence[str] = ()  # what was skipped or assumed while loading
    omitted: Mapping[str, str] = field(default_factory=dict)  # files that were not read, with the reason
    all_questions: Mapping[str, str] = field(default_factory=dict)  # texts by id, before any was filtered out
    gold_columns: Sequence[tuple[Path, str]] = ()  # a table's files, and the headers of their answers
    document_names: DocumentNames | None = None  # the user's own documents, if the benchmark has them
    document_files: Mapping[str, Path] = field(default_factory=dict)  # their files, even if no arm reads them
    # Where the gold's quotes are checked: the documents, even if no arm needs them.
    quoted_corpus: Corpus = field(default_factory=lambda: corpus_of([]))

    @property
    def has_quotes(self) -> bool:
        return any(case.gold.quotes for case in self.cases)

    def fingerprints(self) -> dict[str, str]:
        """Digests of what systems see (`questions`, `corpus`), and of the gold (`cases`, and any `quotes`)."""
        by_id = sorted(self.cases, key=lambda case: case.id)
        quotes = [(case.id, case.gold.quotes) for case in by_id if case.gold.quotes]
        return {
            "questions": digest([case.question for case in by_id]),
            "cases": digest(
                [
                    (case.id, case.question.text, case.gold.without_quotes(), *case.question.images)
                    for case in by_id
                ]
            ),
            "corpus": self.corpus.fingerprint,
        } | ({"quotes": digest(quotes)} if quotes else {})

    def clusters(self, seed: int, independent: bool = False) -> list[Cluster]:
        """The cases by cluster, in a seeded order, so that any prefix is a fair sample.

        If the cases are to count as `independent`, each conversation is a cluster of its own.
        """
        clusters: dict[str, dict[str, Conversation]] = {}
        cluster_of: dict[str, str] = {}
        for case in self.cases:
            unit = case.unit
            own = None if independent else case.cluster or "|".join(case.question.scope)
            name = cluster_of.setdefault(unit, own or unit)  # a conversation stays with its first turn
            clusters.setdefault(name, {}).setdefault(unit, []).append(case)
        # Not the seed that chose `benchmark.limit` cases, or the order would repeat that choice.
        order = sorted(clusters, key=lambda name: seeded_order(seed + 1, name))
        return [list(clusters[name].values()) for name in order]

    def only(self, clusters: Sequence[Cluster]) -> "Dataset":
        """The dataset with only the cases of these clusters, in their first order, and the whole corpus."""
        kept = {case.id for cluster in clusters for conversation in cluster for case in conversation}
        return replace(self, cases=tuple(case for case in self.cases if case.id in kept))

    def sample(self, size: int, seed: int, independent: bool = False) -> "Dataset":
        """Whole clusters, until there are `size` cases. With one seed, a larger sample holds every smaller one."""
        chosen, count = [], 0
        for cluster in self.clusters(seed, independent):
            if count >= size:
                break
            chosen.append(cluster)
            count += sum(map(len, cluster))
        return self.only(chosen)

    def split(self, share: float, seed: int, independent: bool = False) -> tuple["Dataset", "Dataset"]:
        """About `share` of the clusters, and the rest. No cluster has cases on both sides."""
        clusters = self.clusters(seed, independent)
        cut = round(share * len(clusters))
        return self.only(clusters[:cut]), self.only(clusters[cut:])


def load_dataset(benchmark: Benchmark, loading: Loading, needs_corpus: bool) -> Dataset:
    """Read, filter and sample a benchmark's cases. Its documents are fetched only if an arm or a quote needs them."""
    cases = benchmark.select(loading, needs_corpus)
    is_wanted = needs_corpus or any(case.gold.quotes for case in cases)
    corpus = benchmark.corpus(cases, loading) if is_wanted else corpus_of([])
    if not isinstance(corpus, Corpus):
        raise wrong_result(benchmark, "corpus", corpus, "corpus_of(documents)")
    return Dataset(
        cases=tuple(cases),
        corpus=corpus if needs_corpus else corpus_of([]),
        quoted_corpus=corpus,
        facts=loading.facts | {"cases": len(cases), "seed": benchmark.seed},
        notes=loading.notes,
        document_files=loading.document_files,
        omitted=loading.omitted,
        all_questions=loading.questions,
        gold_columns=loading.gold_columns,
        document_names=loading.document_names,
    )
