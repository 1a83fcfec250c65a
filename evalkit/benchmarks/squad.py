"""SQuAD v2 (Rajpurkar et al., 2018), with each paragraph as a document to find."""

from collections.abc import Iterator
from typing import Any

from evalkit.benchmarks.base import Benchmark, Loading, corpus_of
from evalkit.benchmarks.files import expecting, load_json, text_at
from evalkit.records import Case, Corpus, Document, Gold, Question
from evalkit.store.files import file_sha256


class Squad(Benchmark):
    """The questions of the development set, each with its own paragraph as the relevant document."""

    url: str
    """The address from which the dataset is downloaded."""
    checksums: dict[str, str] = {}
    """The expected checksum of each downloaded file, by its name."""
    impossible: bool = False
    """Keep the questions that have no answer."""

    def _paragraphs(self, loading: Loading) -> list[tuple[Document, list[Case]]]:
        path = self.dataset_file(loading, self.url, "dev-v2.0.json", self.checksums)
        loading.facts["sha256"] = file_sha256(path)
        with expecting(path, "a SQuAD file"):
            return [pair for article in load_json(path)["data"] for pair in _article(article)]

    def cases(self, loading: Loading) -> list[Case]:
        cases = [case for _, asked in self._paragraphs(loading) for case in asked]
        kept = [case for case in cases if self.impossible or not case.gold.unanswerable]
        loading.dropped("impossible", len(cases) - len(kept), "benchmark.impossible=true keeps them")
        return kept

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        return corpus_of(document for document, _ in self._paragraphs(loading))


def _article(article: dict[str, Any]) -> Iterator[tuple[Document, list[Case]]]:
    title = article["title"]
    for number, paragraph in enumerate(article["paragraphs"]):
        name, cases = f"{title}-{number}", []
        for row in paragraph["qas"]:
            answers = tuple(dict.fromkeys(text_at(answer, "text") for answer in row["answers"]))
            gold = Gold(answers, documents={name: 1}) if answers else Gold(unanswerable=True)
            cases.append(
                Case(Question(str(row["id"]), text_at(row, "question")), gold, {"article": title}, name)
            )
        yield Document(name, text_at(paragraph, "context"), title.replace("_", " ")), cases
