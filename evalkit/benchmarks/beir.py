"""BEIR (Thakur et al., 2021): one collection whole, or a slice of one or several."""

from functools import cached_property
from typing import Any

from pydantic import Field

from evalkit.benchmarks.base import Benchmark, Loading
from evalkit.benchmarks.beir_collection import Collection, Judgments
from evalkit.benchmarks.beir_slices import Slicer
from evalkit.benchmarks.files import first_existing
from evalkit.errors import Caution, ConfigError, suggest
from evalkit.records import Case, Corpus, Gold, Question
from evalkit.settings import Names, UserPath
from evalkit.store.files import digest, safe_name


class Beir(Benchmark):
    """Queries, passages and graded judgments in BEIR's layout, downloaded or from a local copy."""

    url: str
    """The address from which collections are downloaded."""
    checksums: dict[str, str] = {}
    """The expected checksum of each collection that can be downloaded, by its name."""
    datasets: Names = []
    """The collections to download and run; several make a mix."""
    paths: dict[str, UserPath] = {}
    """Local collections, as a folder or zip file for each name."""
    split: str = "test"
    """Which file of relevance judgments to use."""
    slice: str | None = None
    """A name for a reusable sample of the queries and of their judged documents."""
    negative_multiplier: float = Field(4, ge=0)
    """How many other judged documents a slice adds for each relevant one."""
    corpus_limit: int | None = Field(None, ge=1)
    """The most documents in a slice, though relevant documents are always kept."""
    ledger: UserPath | None = None
    """A JSON file that records a slice's seed, cases and documents, so that it can be repeated."""

    @cached_property
    def _loaded(self) -> dict[str, Any]:
        return {}

    def _collections(self, loading: Loading) -> dict[str, Collection]:
        names = [name if name in self.paths else name.lower() for name in self.datasets] or list(self.paths)
        if self.path and len(names) <= 1 and not self.paths:
            inside = [self.path / f"{name}{suffix}" for name in names for suffix in ("", ".zip")]
            return {
                next(iter(names), self.path.stem): Collection(
                    next((p for p in inside if p.exists()), self.path)
                )
            }
        if not names:
            raise ConfigError(
                f"Set benchmark.path to a folder or zip, or benchmark.datasets. {suggest('?', self.checksums)}"
            )
        for name in names:
            if "/" in name or not (name in self.paths or self.path or name in self.checksums):
                raise ConfigError(
                    f"benchmark.datasets: there is no '{name}'. {suggest(name, self.checksums)}"
                )
        found = {}
        for name in names:
            path = self.paths.get(name) or (self.path and first_existing(self.path, name, f"{name}.zip"))
            path = path or loading.fetch(
                f"{self.url}/{name}.zip", "beir", f"{name}.zip", checksum=self.checksums[name]
            )
            found[name] = Collection(path, f"{name}/" if len(names) > 1 else "")
        return found

    def cases(self, loading: Loading) -> list[Case]:
        subsets: dict[str, tuple[Collection, Judgments]] = {}
        cases: dict[str, Case] = {}
        impossible = 0
        for name, source in self._collections(loading).items():
            texts, judged = source.queries(), source.judgments(self.split)
            kept = {
                query: grades
                for query, grades in judged.items()
                if query in texts and max(grades.values()) > 0
            }
            impossible += len(judged) - len(kept)
            subsets[name] = (source, kept)
            cases |= {
                q: Case(Question(q, texts[q]), Gold(documents=grades), {"subset": name})
                for q, grades in kept.items()
            }
        self._loaded["sources"] = [source for source, _ in subsets.values()]
        loading.facts["collections"] = ", ".join(subsets)
        loading.dropped("impossible", impossible, "they have no text or no relevant document")
        if not (self.slice or self.ledger or self.corpus_limit or len(subsets) > 1):
            return list(cases.values())
        return [cases[name] for name in self._slice(subsets, loading)]

    def _slice(self, subsets: dict[str, tuple[Collection, Judgments]], loading: Loading) -> list[str]:
        slicer = Slicer(subsets, self.seed, self.negative_multiplier)
        name = f"{safe_name(self.slice or self.name)}-{digest(slicer.blank, list(subsets))[:8]}.json"
        path = self.ledger or loading.store.path("slices", name)
        ledger = slicer.take(path, self.limit, self.corpus_limit, loading)
        self._loaded["documents"] = set(ledger.documents)
        loading.facts |= {"ledger": path.name, "documents": len(ledger.documents)}
        loading.dropped("unverifiable", ledger.unverifiable, "a relevant document is absent or empty")
        loading.notes.append(
            Caution(
                f"This is a slice of {len(ledger.documents):,} judged documents: "
                "its scores are not comparable with full-corpus ones."
            )
        )
        if len(ledger.documents) > (self.corpus_limit or len(ledger.documents)):
            loading.notes.append(
                f"The slice passes corpus_limit ({self.corpus_limit:,}), since it keeps every relevant document."
            )
        return ledger.cases

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        sources, wanted = self._loaded["sources"], self._loaded.get("documents")
        return Corpus(
            digest([source.fingerprint for source in sources], wanted and sorted(wanted)),
            lambda: (d for source in sources for d in source.documents() if wanted is None or d.id in wanted),
        )
