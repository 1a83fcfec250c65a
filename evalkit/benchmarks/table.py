"""A user's own questions, from a table."""

import csv
from collections.abc import Iterator
from pathlib import Path

from evalkit.benchmarks.base import Benchmark, Loading, corpus_of
from evalkit.benchmarks.files import expecting, json_lines
from evalkit.records import NOT_ANSWERABLE, Case, Corpus, Document, Gold, Question
from evalkit.settings import UserPath

_DEMO = Path(__file__).with_name("demo")


class Table(Benchmark):
    path: UserPath | None

    def cases(self, loading: Loading) -> Iterator[Case]:
        assert self.path
        with (
            expecting(self.path, "a table with question and answer columns"),
            self.path.open(encoding="utf-8") as file,
        ):
            rows = csv.DictReader(file) if self.path.suffix == ".csv" else json_lines(self.path)
            for number, row in enumerate(rows, 1):
                yield Case(Question(str(row.get("id", number)), row["question"]), Gold((str(row["answer"]),)))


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
