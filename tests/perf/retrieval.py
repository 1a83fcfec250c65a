"""Cold retrieval runs: python -m tests.perf.retrieval"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.perf.measure import in_turn, show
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
    ours, floor = in_turn(5, [*COMMAND, "+benchmark=beir", f"benchmark.path={scifact}"], bare)
    show(
        "SciFact, cold: CPU",
        ours.cpu_s / floor.cpu_s,
        2.5,
        "×",
        f"{ours.cpu_s:.2f} s, bare script {floor.cpu_s:.2f} s",
    )
    with tempfile.TemporaryDirectory() as name:
        small, large = in_turn(
            1, *(synthetic(Path(name, str(count)), count) for count in (100_000, 1_000_000))
        )
    show("1,000,000 passages: peak memory", large.peak_mb, 4000, " MB")
    show(
        "1,000,000: time per passage",
        large.wall_s / 10 / small.wall_s,
        1.5,
        "×",
        f"{large.wall_s:.0f} s, {small.wall_s:.1f} s for 100,000",
    )


if __name__ == "__main__":
    main()
