"""Tuning `evidence_recall` within 3,000 characters, with real models, beside the full sweep.

    python -m tests.perf.tuning FOLDER

It needs the `local` extra and ../shared/data/chunking, and takes about an hour on one core. A finished FOLDER is only
read again. The sweep is not run: its calls are counted, and its time is scaled from the tuning's own calls.
"""

import os
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl

import evalkit
from evalkit.cli import main as command
from evalkit.stats.paired import difference
from tests.perf.measure import BUDGET
from tests.support.product import SHARED, read_lines

LIMIT = 3000
DATA = [
    "+benchmark=table",
    f"benchmark.path={SHARED / 'chunking/questions_df.csv'}",
    f"benchmark.documents={SHARED / 'chunking/corpora'}",
    "benchmark.columns.evidence=references[].content",
    "scenario=retrieval",
]
INDEXES = ["system.chunk_size=300,600,1000", "system.retriever=bm25,dense,hybrid"]
SPACE = [*INDEXES, "system.top_k=3,5,10", "reranker=local", "system.rerank=false,true"]


def quietly(*arguments):
    with redirect_stdout(sys.stderr):
        assert command([*arguments, BUDGET]) == 0


def reranking_times(tune):
    """By index, and then by case: the seconds of each reranked search. Settings that differ in top_k share them."""
    times = defaultdict(dict)
    for journal in Path("tuned").glob("*/replies.jsonl"):
        values = tune["settings"][journal.parent.name.removeprefix("held-out-")]["values"]
        if values["system.rerank"]:
            own = {
                row["case"]: row["reply"]["latency_s"]
                for row in read_lines(journal)
                if row["kind"] == "answer"
            }
            times[values["system.chunk_size"], values["system.retriever"]] |= own
    return times


def recalls(scores, cases):
    return scores.filter(pl.col("case").is_in(cases)).sort("case")["evidence_recall"].to_numpy()


def main():
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    if not Path("one-chunk/report.json").exists():
        quietly("warm", "-m", *DATA, *INDEXES)
        quietly("tune", *DATA, *SPACE, f"tune.max_context_chars={LIMIT}", "hydra.sweep.dir=tuned")
        quietly(*DATA, "system.top_k=1", "hydra.run.dir=one-chunk")
    tune = evalkit.load("tuned").report["tune"]
    best = evalkit.load(f"tuned/held-out-{tune['best_job']}").scores
    cases = best["case"].to_list()
    fitted = recalls(evalkit.load("one-chunk").scores, cases)
    gain = difference(recalls(best, cases), fitted, np.ones(len(cases)), None)
    print(f"best {tune['best']}\nheld out {tune['held_out']}\ndefaults {tune['current_held_out']}")
    print(f"against the defaults {tune['comparison']}")
    print(f"against the defaults with top_k=1 ({fitted.mean():.3f}): {gain.spread.mean:+.3f} {gain.interval}")
    print(f"questions {tune['questions']:,} of {tune['grid_questions']:,}")
    times, count = reranking_times(tune).values(), tune["search_cases"] + tune["held_out_cases"]
    spent = sum(sum(own.values()) for own in times)
    in_a_sweep = sum(count * np.mean(list(own.values())) for own in times)
    print(
        f"rerankings {sum(map(len, times)):,} of {count * len(times):,}, in {spent / in_a_sweep:.0%} of the time"
    )


if __name__ == "__main__":
    main()
