"""Dense retrieval: a vector for each chunk of an index."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from evalkit import progress
from evalkit.calls import Caller, run_all
from evalkit.errors import DamagedFile, Stopped
from evalkit.models.encoders import Embedder
from evalkit.records import Failure, Reply, Usage
from evalkit.store.files import read_json, staged, write_json
from evalkit.systems.embedded.index import Index, best_first
from evalkit.text.figures import money

_RRF_K = 60


def vectors_path(index: Index, embedder: Embedder) -> Path:
    """The file of an index's vectors from this embedder."""
    return index.directory / f"vectors-{embedder.cache}.npy"


def load_vectors(path: Path, rows: int) -> np.ndarray | None:
    """The vectors in a file, or None if it is missing or not whole."""
    try:
        vectors = np.load(path, mmap_mode="r")
    except (FileNotFoundError, EOFError, ValueError):
        return None
    return vectors if len(vectors) == rows else None


def batches(index: Index, embedder: Embedder) -> Iterator[tuple[int, list[str]]]:
    """The index's texts in batches, each with the row that it starts at."""
    size = embedder.texts_per_call
    for start in range(0, len(index), size):
        yield (
            start,
            [
                embedder.document_prefix + index[row].text
                for row in range(start, min(start + size, len(index)))
            ],
        )


def changed_meanwhile(embedder: Embedder) -> Stopped:
    """The error for vectors of two sizes under one name."""
    return Stopped(
        f"Another model has begun to answer as {embedder.name}: its vectors have another size. Restore it."
    )


async def build_vectors(index: Index, embedder: Embedder, caller: Caller) -> None:
    """Embed every chunk, and save the vectors beside the index."""
    path = vectors_path(index, embedder)
    parts: dict[int, np.ndarray] = {}
    costs: list[float | None] = []
    with progress.status_bar("embed", len(index), "chunk") as bar:

        async def one(batch: tuple[int, list[str]]) -> None:
            caller.session.raise_if_stopped()
            embedded = await embedder.embed(batch[1], caller)
            if isinstance(embedded, Failure):
                raise Stopped(
                    caller.session.stopped or f"{embedder.name} could not embed the corpus. {embedded.reason}"
                )
            parts[batch[0]] = embedded[0].astype(np.float32)
            costs.append(embedded[1].usage.cost_usd)
            bar.set_postfix_str(money(caller.session.spent_usd), refresh=False)
            bar.update(len(batch[1]))

        await run_all(batches(index, embedder), one, caller.session.concurrency)
    if len({part.shape[1] for part in parts.values()}) > 1:
        raise changed_meanwhile(embedder)
    write_json(path.with_suffix(".json"), None if None in costs else sum(filter(None, costs)))
    with staged(path) as draft, draft.open("wb") as file:
        np.save(
            file, np.concatenate([parts[start] for start in sorted(parts)]) if parts else np.zeros((0, 1))
        )


def account_for_stored(index: Index, embedder: Embedder, caller: Caller) -> None:
    """Journal the cost of stored vectors. They are part of this arm's ingest, though another run paid."""
    path, entries = vectors_path(index, embedder), caller.session.journal.entries
    if not any(
        e.arm == caller.arm and e.kind == "ingest" and e.reply and "result" in (e.reply.fields or ())
        for e in entries
    ):
        cost = None
        with suppress(FileNotFoundError, DamagedFile):
            cost = read_json(path.with_suffix(".json"))
        caller.record(Reply(usage=Usage(cost_usd=cost), reused=True), path.stem)


def fuse(rankers: list[np.ndarray], depth: int) -> np.ndarray:
    """Reciprocal rank fusion of each ranker's best `depth`."""
    fused = np.zeros(len(rankers[0]))
    for scores in rankers:
        for rank, position in zip(range(1, depth + 1), best_first(scores, depth), strict=False):
            fused[position] += 1 / (_RRF_K + rank)
    return np.where(fused > 0, fused, -np.inf)
