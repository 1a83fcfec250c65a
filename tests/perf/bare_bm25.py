"""The least that scores BM25 on a BEIR folder: the baseline for `retrieval.py`."""

import json
import sys
from pathlib import Path

import bm25s
import ir_measures
import Stemmer

folder = Path(sys.argv[1])
corpus, queries = (
    [json.loads(line) for line in (folder / name).open("rb")] for name in ("corpus.jsonl", "queries.jsonl")
)
judged = {}
for line in (folder / "qrels/test.tsv").read_text(encoding="utf-8").splitlines()[1:]:
    query, document, grade = line.split("\t")
    judged.setdefault(query, {})[document] = int(grade)
queries = [query for query in queries if query["_id"] in judged]
options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
model = bm25s.BM25(k1=1.2, b=0.75)
model.index(
    bm25s.tokenize([f"{row['title']} {row['text']}" for row in corpus], **options), show_progress=False
)
hits, scores = model.retrieve(
    bm25s.tokenize([query["text"] for query in queries], **options), k=100, show_progress=False
)
run = {
    query["_id"]: {corpus[hit]["_id"]: float(score) for hit, score in zip(*found, strict=True)}
    for query, *found in zip(queries, hits, scores, strict=True)
}
print(ir_measures.calc_aggregate([ir_measures.nDCG @ 10, ir_measures.R @ 100], judged, run))
