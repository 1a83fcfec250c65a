"""Searching one index, by words, by vectors or by both."""

from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from evalkit.calls import Caller
from evalkit.models.encoders import Embedder
from evalkit.records import Failure, Passage
from evalkit.store.files import digest
from evalkit.systems.embedded.index import Index, best_first
from evalkit.systems.embedded.vectors import (
    account_for_stored,
    build_vectors,
    changed_meanwhile,
    fuse,
    load_vectors,
    vectors_path,
)

_FUSED = 200  # at least so many chunks from each ranker


class Retriever:
    """Finds the best chunks of an index for a query."""

    def __init__(
        self,
        directory: Path,
        method: str,
        embedder: Embedder,
        depth: int,
        one_per_page: bool,
        language: str = "en",
    ) -> None:
        """`one_per_page`: list each page, or plain document, once, by its best chunk."""
        self.index = Index(directory, language)
        self._words, self._embedder = method != "dense", None if method == "bm25" else embedder
        self._depth, self._one_per_page = depth, one_per_page
        ranker = method if language == "en" else f"{method}-{language}"
        self.fingerprint = digest(directory.name, ranker, self._embedder and embedder.cache, depth)[:12]

    @property
    def is_ready(self) -> bool:
        return self._embedder is None or self._vectors is not None

    @cached_property
    def _vectors(self) -> np.ndarray | None:
        assert self._embedder
        return load_vectors(vectors_path(self.index, self._embedder), len(self.index))

    async def prepare(self, caller: Caller) -> None:
        if self._embedder and self.is_ready:
            account_for_stored(self.index, self._embedder, caller)
        elif self._embedder:
            await build_vectors(self.index, self._embedder, caller)
            del self._vectors

    def warm(self, scope: tuple[str, ...]) -> None:
        """Load what a search needs, so that its latency is the search's own."""
        if self._words:
            self.index.warm(scope)
        if self._embedder:
            self._embedder.load()

    async def search(self, query: str, scope: tuple[str, ...], caller: Caller) -> list[Passage] | Failure:
        rows = self.index.rows(scope)
        if not rows:
            return []
        rankers = [self.index.bm25(query, scope)] if self._words else []
        if self._embedder:
            embedded = await self._embedder.embed(
                [self._embedder.query_prefix + query], caller, is_query=True
            )
            if isinstance(embedded, Failure):
                return embedded
            vectors, asked = self._vectors, embedded[0][0]
            if vectors is None or vectors.shape[1] != len(asked):
                raise changed_meanwhile(self._embedder)
            rankers.append((vectors[rows] if scope else vectors) @ asked)
        scores = rankers[0] if len(rankers) == 1 else fuse(rankers, max(_FUSED, 4 * self._depth))
        positions = best_first(scores, 2 * self._depth)
        if scope:  # the question is about these documents, so even a chunk that shares no word may answer it
            positions = chain(positions, np.flatnonzero(scores == -np.inf).tolist())
        passages: dict[object, Passage] = {}
        for position in positions:
            chunk, score = self.index[rows[position]], float(scores[position])
            place = (chunk.document, chunk.page) if self._one_per_page else position
            is_filler = score == -np.inf
            passages.setdefault(place, replace(chunk, score=0.0 if is_filler else score, is_filler=is_filler))
            if len(passages) == self._depth:
                break
        return list(passages.values())
