"""MIRAGE (Xiong et al., 2024): five medical multiple-choice tasks, over a corpus of choice."""

from collections.abc import Iterator
from pathlib import Path

from evalkit.benchmarks.base import Benchmark, Loading
from evalkit.benchmarks.files import expecting, json_lines, load_json
from evalkit.errors import ConfigError, suggest
from evalkit.records import Case, Corpus, Document, Gold, Question
from evalkit.settings import Names, UserPath
from evalkit.store.files import digest, file_sha256


class Mirage(Benchmark):
    """The questions of the chosen tasks, over the textbooks or the user's own snippets."""

    url: str
    """The address from which the questions are downloaded."""
    checksums: dict[str, str] = {}
    """The expected checksum of each downloaded file, by its name."""
    tasks: Names = []
    """The tasks to run; by default, all five."""
    documents: UserPath | None = None
    """A corpus in place of the textbooks: a file or folder of JSONL snippets, or PubMedQA's `test_set.json`."""
    corpus_url: str
    """The address from which the textbooks are downloaded."""
    corpus_files: Names
    """The textbooks' files at that address."""

    def cases(self, loading: Loading) -> list[Case]:
        path = self.dataset_file(loading, self.url, "benchmark.json", self.checksums)
        loading.facts["questions_sha256"] = file_sha256(path)
        with expecting(path, "MIRAGE's benchmark.json"):
            tasks = load_json(path)
            for task in (task for task in self.tasks if task not in tasks):
                raise ConfigError(f"benchmark.tasks: there is no '{task}'. {suggest(task, tasks)}")
            return [
                Case(
                    Question(f"{task}/{name}", row["question"], options=row["options"]),
                    Gold((row["answer"],)),
                    {"task": task},
                )
                for task in self.tasks or tasks
                for name, row in tasks[task].items()
            ]

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        if self.documents is None:
            folder = digest(self.corpus_url)[:12]
            files = [
                loading.fetch(f"{self.corpus_url}/{n}", folder, n, checksum=self.checksums.get(n))
                for n in self.corpus_files
            ]
        else:
            files = sorted(self.documents.rglob("*.json*")) if self.documents.is_dir() else [self.documents]
        if not files or not files[0].is_file():
            raise ConfigError(f"benchmark.documents: {self.documents} holds no .jsonl or .json file.")
        loading.facts["corpus"] = self.documents.name if self.documents else self.corpus_url
        return Corpus(
            digest([file_sha256(file) for file in files]),
            lambda: (d for file in files for d in _snippets(file)),
        )


def _snippets(path: Path) -> Iterator[Document]:
    with expecting(path, "a corpus of snippets with id and content"):
        if path.suffix == ".json":  # PubMedQA: only CONTEXTS, since its other fields give the answer away
            yield from (Document(name, "\n".join(row["CONTEXTS"])) for name, row in load_json(path).items())
        else:
            yield from (
                Document(str(row["id"]), row["content"], row.get("title") or "") for row in json_lines(path)
            )
