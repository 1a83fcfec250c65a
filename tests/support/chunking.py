"""BM25's top five of fixed chunks on the chunking data, with the offsets that give an independent recall."""

import csv
import json
from typing import NamedTuple

import bm25s

UNREPEATED = ("state_of_the_union", "wikitexts")


class Ranked(NamedTuple):
    corpus: str
    references: list
    spans: list

    @property
    def quotes(self):
        return [reference["content"] for reference in self.references]

    @property
    def texts(self):
        return [self.corpus[start:end] for start, end in self.spans]


def ranked_chunks(folder, size):
    with (folder / "questions_df.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for name in UNREPEATED:
        corpus = (folder / "corpora" / f"{name}.md").read_text(encoding="utf-8")
        model = bm25s.BM25()
        chunks = [corpus[start : start + size] for start in range(0, len(corpus), size)]
        model.index(bm25s.tokenize(chunks, show_progress=False), show_progress=False)
        for row in (row for row in rows if row["corpus_id"] == name):
            query = bm25s.tokenize(row["question"], return_ids=False, show_progress=False)
            (best,), _ = model.retrieve(query, k=5, show_progress=False)
            yield Ranked(corpus, json.loads(row["references"]), [(n * size, (n + 1) * size) for n in best])


def offset_recall(row):
    spans = (range(found["start_index"], found["end_index"]) for found in row.references)
    wanted = {position for span in spans for position in span if row.corpus[position].isalnum()}
    return sum(any(start <= position < end for start, end in row.spans) for position in wanted) / len(wanted)
