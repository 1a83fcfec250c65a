"""Tuning `evidence_recall` within 3,000 characters, with real models, beside the full sweep.

    python -m tests.perf.tuning FOLDER

It needs the `local` extra and ../shared/data/chunking. Both are timed after the same ingest.
"""

import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl

import evalkit
from evalkit.cli import main as command
from evalkit.stats.paired import difference
from tests.support.product import SHARED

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


def cpu_seconds(*arguments):
    started = time.process_time()
    with redirect_stdout(sys.stderr):
        assert command(arguments) == 0
    return time.process_time() - started


def recalls(scores, cases):
    return scores.filter(pl.col("case").is_in(cases)).sort("case")["evidence_recall"].to_numpy()


def main():
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    ingest = cpu_seconds("warm", "-m", *DATA, *INDEXES)
    tuning = cpu_seconds("tune", *DATA, *SPACE, f"tune.max_context_chars={LIMIT}", "hydra.sweep.dir=tuned")
    cpu_seconds(*DATA, "system.top_k=1", "hydra.run.dir=one-chunk")
    tune = evalkit.load("tuned").report["tune"]
    best = evalkit.load(f"tuned/held-out-{tune['best_job']}").scores
    cases = best["case"].to_list()
    fitted = recalls(evalkit.load("one-chunk").scores, cases)
    gain = difference(recalls(best, cases), fitted, np.ones(len(cases)), None)
    print(f"best {tune['best']}\nheld out {tune['held_out']}\ndefaults {tune['current_held_out']}")
    print(f"against the defaults {tune['comparison']}")
    print(f"against the defaults with top_k=1 ({fitted.mean():.3f}): {gain.spread.mean:+.3f} {gain.interval}")
    print(f"questions {tune['questions']:,} of {tune['grid_questions']:,}", flush=True)
    sweep = cpu_seconds("-m", *DATA, *SPACE, "hydra.sweep.dir=grid")
    print(f"CPU: ingest {ingest:.0f} s, tuning {tuning:.0f} s, sweep {sweep:.0f} s ({tuning / sweep:.0%})")
    jobs = {job: evalkit.load(f"grid/{job}") for job in evalkit.load("grid").report["jobs"]}
    within = {
        job: result.scores["evidence_recall"].mean()
        for job, result in jobs.items()
        if not tune["settings"][job]["search"]["past_limits"]
    }
    for job in sorted(within, key=within.get, reverse=True)[:5]:
        print(f"on all cases {within[job]:.3f}: {tune['settings'][job]['values']}")


if __name__ == "__main__":
    main()
