"""Reading office files at scale, and scoring by quotes: python -m tests.perf.documents"""

import tempfile
import time
import zipfile
from itertools import cycle, islice
from pathlib import Path

from evalkit.records import Case, Gold, Passage, Question, Reply
from evalkit.scoring import Evidence
from evalkit.text.quotes import searchable
from tests.perf.measure import BUDGET, in_turn, show, show_ratio
from tests.support.chunking import ranked_chunks
from tests.support.product import COMMAND, SHARED, write


def copies(folder, count):
    """The office files, over and over. Each copy's bytes differ, so that none is read from the store."""
    files = sorted(path for path in (SHARED / "office").iterdir() if path.suffix not in ("", ".md"))
    folder.mkdir()
    for number, source in enumerate(islice(cycle(files), count)):
        target = folder / f"{number}{source.suffix}"
        target.write_bytes(
            source.read_bytes() + (f"<!-- {number} -->".encode() if source.suffix == ".html" else b"")
        )
        if source.suffix != ".html":
            with zipfile.ZipFile(target, "a") as file:
                file.comment = str(number).encode()
    return folder


def ingest():
    with tempfile.TemporaryDirectory() as name:
        gold = write(Path(name, "gold.csv"), "question,answer\nWhy?,So\n")
        table = [*COMMAND, "warm", "+benchmark=table", f"benchmark.path={gold}", "model=extractive"]
        small, large = ([*table, f"benchmark.documents={copies(Path(name, str(n)), n)}"] for n in (100, 1000))
        few, many, capped = in_turn(3, small, large, [*large, BUDGET])
    show_ratio("1,000 office files: CPU", many.cpu_s, few.cpu_s, 12, "100 files")
    show_ratio("the same with a budget: CPU", capped.cpu_s, few.cpu_s, 12, "100 files")


def scoring(size):
    pairs = [
        (
            Case(Question("q", "?"), Gold(quotes=tuple(row.quotes))),
            Reply(passages=[Passage("", t) for t in row.texts]),
        )
        for row in ranked_chunks(SHARED / "chunking", size)
    ]
    scorer, started = Evidence(), time.process_time()
    for case, reply in pairs:
        searchable.cache_clear()  # as if no chunk came back twice
        scorer.score(case, reply)
    show(
        f"scoring a case, chunks of {size:,}", 1e6 * (time.process_time() - started) / len(pairs), 2000, " µs"
    )


if __name__ == "__main__":
    ingest()
    scoring(300)
    scoring(1200)
