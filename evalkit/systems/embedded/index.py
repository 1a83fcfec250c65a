"""Chunks on disk, and BM25 over them."""

import mmap
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from evalkit.errors import DamagedFile
from evalkit.records import Passage
from evalkit.store.files import file_lock, read_json, staged, write_json
from evalkit.text.words import term, terms, words

_decode = msgspec.json.Decoder(Passage).decode
_TERMS_REVISION = 2  # raise it when search terms change
_DAMAGE = (FileNotFoundError, EOFError, ValueError)


class _TermNumbers(dict[str, int]):
    """The number of each word's term, so that a word is stemmed once. 0 stands for a stop word."""

    def __init__(self, language: str) -> None:
        self.vocabulary, self._language = {"": 0}, language

    def __missing__(self, word: str) -> int:
        number = self[word] = self.vocabulary.setdefault(
            term(word, self._language) or "", len(self.vocabulary)
        )
        return number


def bm25_model(texts: Iterable[str], language: str) -> Any:
    """Build a BM25 model of some texts. None if they have no word to index."""
    import bm25s

    numbers = _TermNumbers(language)
    ids = [list(filter(None, map(numbers.__getitem__, words(text, language)))) for text in texts]
    if not any(ids):
        return None
    model = bm25s.BM25(k1=1.2, b=0.75)
    model.index((ids, numbers.vocabulary), create_empty_token=False, show_progress=False)
    return model


def _bm25_path(directory: Path, language: str) -> Path:
    """The folder of a BM25 model. It is beside the chunks, so that other terms need no new chunks or vectors."""
    return directory / f"bm25-{language}-{_TERMS_REVISION}"


def _save_bm25(model: Any, path: Path) -> None:
    """Save a model. If there is none, its folder is left empty."""
    with staged(path) as draft:
        draft.mkdir()
        if model:
            model.save(draft, show_progress=False)


def _saved_bm25(path: Path) -> Any:
    import bm25s

    return bm25s.BM25.load(path, show_progress=False) if any(path.iterdir()) else None


def build_index(
    directory: Path, chunks: Iterable[Passage], language: str = "en", scoped: bool = False
) -> None:
    """Write the chunks and their BM25 model in one pass, without holding them all in memory.

    If every search is `scoped`, none needs that model, whose memory grows with the corpus. It is then left
    for the first search that does.
    """
    offsets = array("q", [0])
    starts: dict[str, int] = {}
    encode = msgspec.json.Encoder().encode
    with staged(directory) as draft:
        draft.mkdir()
        with (draft / "chunks.jsonl").open("wb") as file:

            def written() -> Iterator[str]:
                for chunk in chunks:
                    starts.setdefault(chunk.document, len(offsets) - 1)
                    offsets.append(offsets[-1] + file.write(encode(chunk) + b"\n"))
                    yield chunk.text

            if scoped:
                deque(written(), maxlen=0)
            else:
                _save_bm25(bm25_model(written(), language), _bm25_path(draft, language))
            file.write(b"\n")  # an empty file cannot be mapped
        np.save(draft / "offsets.npy", np.array(offsets))
        write_json(draft / "documents.json", starts)


def _ends_with(path: Path, end: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(end)))
        return file.read() == end


class Index:
    """An index's folder, opened: its chunks by row, and BM25 search over them."""

    def __init__(self, directory: Path, language: str = "en") -> None:
        """Raises `DamagedFile` if the folder is missing, or a file of it is not whole."""
        self.directory, self._language = directory, language
        try:
            self._offsets = np.load(directory / "offsets.npy")
            with (directory / "chunks.jsonl").open("rb") as file:
                self._chunks = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            # It can be large and is seldom needed, so only its end is looked at.
            is_whole = len(self._chunks) > self._offsets[-1] and _ends_with(
                directory / "documents.json", b"}\n"
            )
        except _DAMAGE:
            is_whole = False
        if not is_whole:
            raise DamagedFile(f"The index in {directory} is cut off or damaged.")
        self._bm25_of = lru_cache(maxsize=64)(self._load_bm25)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: int) -> Passage:
        return _decode(self._chunks[self._offsets[row] : self._offsets[row + 1]])

    @cached_property
    def _spans(self) -> dict[str, range]:
        starts = read_json(self.directory / "documents.json")
        ends = [*list(starts.values())[1:], len(self)]
        return {name: range(start, end) for (name, start), end in zip(starts.items(), ends, strict=False)}

    def rows(self, scope: tuple[str, ...]) -> Sequence[int]:
        return [row for name in scope for row in self._spans.get(name, ())] if scope else range(len(self))

    def _load_bm25(self, scope: tuple[str, ...]) -> Any:
        if scope:  # how rare a word is then depends on these documents alone
            return bm25_model((self[row].text for row in self.rows(scope)), self._language)
        saved = _bm25_path(self.directory, self._language)
        with suppress(*_DAMAGE):
            return _saved_bm25(saved)
        with file_lock(saved.with_suffix(".lock")):
            with suppress(*_DAMAGE):  # another process may just have made it
                return _saved_bm25(saved)
            _save_bm25(bm25_model((self[row].text for row in self.rows(())), self._language), saved)
            return _saved_bm25(saved)

    def sample(self, count: int) -> list[str]:
        """The texts of up to `count` chunks, spread evenly over the corpus."""
        return [self[row].text for row in range(0, len(self), len(self) // count + 1)]

    def warm(self, scope: tuple[str, ...]) -> None:
        self._bm25_of(scope)

    def bm25(self, query: str, scope: tuple[str, ...]) -> np.ndarray:
        """A score for each of `rows(scope)`; minus infinity where no word matches."""
        model, asked = self._bm25_of(scope), terms(query, self._language)
        scores = model.get_scores(asked) if model and asked else np.zeros(len(self.rows(scope)))
        return np.where(scores > 0, scores, -np.inf)


def best_first(scores: np.ndarray, head: int) -> Iterator[int]:
    """Positions by falling score, then by position. Only as many are sorted as are taken."""
    done = 0
    while done < len(scores):
        floor = np.partition(scores, -head)[-head] if head < len(scores) else -np.inf
        above = np.flatnonzero((scores >= floor) & (scores > -np.inf))
        yield from above[np.argsort(-scores[above], kind="stable")][done:].tolist()
        if floor == -np.inf:
            return
        done, head = len(above), 4 * max(head, len(above))
