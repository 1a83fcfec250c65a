"""The demo, which needs no key and no network."""

from collections.abc import Iterator
from pathlib import Path

from evalkit.benchmarks.base import Benchmark, Loading, corpus_of
from evalkit.benchmarks.files import json_lines
from evalkit.records import NOT_ANSWERABLE, Case, Corpus, Document, Gold, Question

_DEMO = Path(__file__).with_name("demo_data")


class Demo(Benchmark):
    """Four short PDFs that ship with evalkit."""

    def cases(self, loading: Loading) -> Iterator[Case]:
        for row in json_lines((self.path or _DEMO) / "questions.jsonl"):
            unanswerable = row["answer"] == NOT_ANSWERABLE
            yield Case(
                Question(row["id"], row["question"], scope=(row["document"],)),
                Gold(
                    (row["answer"],),
                    row["format"],
                    unanswerable,
                    documents={} if unanswerable else {row["document"]: 1},
                    pages=tuple(row["pages"]),
                    fields={"needs_page": row["source"] == "pixels"},
                ),
                slices={"source": row["source"]},
            )

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        return corpus_of(
            Document(path.name, path=path) for path in sorted((self.path or _DEMO).glob("*.pdf"))
        )
