"""Cold retrieval runs: python -m tests.perf.retrieval"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.perf.measure import BUDGET, in_turn, show, show_ratio
from tests.support.product import COMMAND, ROOT, SHARED, write


def synthetic(folder, count):
    """Passages of 60 words, drawn by Zipf's law from 500,000."""
    random, words = np.random.default_rng(0), np.array([f"w{n:x}x" for n in range(500_000)], dtype=object)
    write(folder / "qrels/test.tsv", "query-id\tcorpus-id\tscore\nq\t0\t1\n")
    write(folder / "queries.jsonl", '{"_id": "q", "text": "w1fx w2ax"}\n')
    with (folder / "corpus.jsonl").open("w", encoding="utf-8") as file:
        for start in range(0, count, 10_000):
            for number, row in enumerate(words[random.zipf(1.1, (10_000, 60)) % len(words)], start):
                file.write(f'{{"_id": "{number}", "text": "{" ".join(row)}"}}\n')
    return [*COMMAND, "warm", "+benchmark=beir", f"benchmark.path={folder}"]


def main():
    scifact = SHARED / "beir-scifact"
    bare = [sys.executable, ROOT / "tests/perf/bare_bm25.py", scifact]
    search = [*COMMAND, "+benchmark=beir", f"benchmark.path={scifact}"]
    free, capped, floor = in_turn(5, search, [*search, BUDGET], bare)
    show_ratio("SciFact, cold: CPU", free.cpu_s, floor.cpu_s, 2.5)
    show_ratio("the same with a budget: CPU", capped.cpu_s, floor.cpu_s, 2.5)
    with tempfile.TemporaryDirectory() as name:
        commands = ([*synthetic(Path(name, str(count)), count), BUDGET] for count in (100_000, 1_000_000))
        small, large = in_turn(1, *commands)
    show("1,000,000 passages, with a budget: peak memory", large.peak_mb, 4000, " MB")
    show_ratio("the same: wall for each 100,000", large.wall_s / 10, small.wall_s, 1.5, "100,000 alone")


if __name__ == "__main__":
    main()
