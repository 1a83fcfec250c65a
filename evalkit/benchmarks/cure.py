"""CUREv1 (Clinia): medical passage retrieval, with queries in three languages."""

from collections.abc import Iterator
from pathlib import Path

from evalkit.benchmarks.base import Benchmark, Loading
from evalkit.benchmarks.files import expecting, json_lines
from evalkit.errors import ConfigError, suggest
from evalkit.records import Case, Corpus, Document, Gold, Question
from evalkit.settings import Names
from evalkit.store.files import digest, file_sha256

DISCIPLINES = (
    "dentistry_and_oral_health",
    "dermatology",
    "gastroenterology",
    "genetics",
    "neuroscience_and_neurology",
    "orthopedic_surgery",
    "otorhinolaryngology",
    "plastic_surgery",
    "psychiatry_and_psychology",
    "pulmonology",
)


class Cure(Benchmark):
    """The queries of the chosen disciplines and languages, with their passages."""

    url: str
    """The address from which the dataset is downloaded."""
    checksums: dict[str, str] = {}
    """The expected checksum of each downloaded file, by its name."""
    disciplines: Names = list(DISCIPLINES)
    """The medical disciplines whose queries and passages are used."""
    languages: Names = ["en"]
    """The languages of the queries: `en`, `es` or `fr`."""

    def cases(self, loading: Loading) -> Iterator[Case]:
        for key, valid in (("disciplines", DISCIPLINES), ("languages", ("en", "es", "fr"))):
            for name in (name for name in getattr(self, key) if name not in valid):
                raise ConfigError(f"benchmark.{key}: there is no '{name}'. {suggest(name, valid)}")
        impossible = 0
        for discipline in self.disciplines:
            judged: dict[str, dict[str, int]] = {}
            path = self.dataset_file(loading, self.url, f"{discipline}/qrels.jsonl", self.checksums)
            with expecting(path, "CUREv1's judgments"):
                for row in json_lines(path):
                    judged.setdefault(str(row["query-id"]), {})[str(row["corpus-id"])] = int(
                        float(row["score"])
                    )
            for language in self.languages:
                path = self.dataset_file(
                    loading, self.url, f"{discipline}/queries-{language}.jsonl", self.checksums
                )
                with expecting(path, "CUREv1's queries"):
                    rows = [
                        (str(row["_id"]), row["text"], row.get("expertise") or "unknown")
                        for row in json_lines(path)
                    ]
                for name, text, expertise in rows:
                    if max(judged.get(name, {}).values(), default=0) < 1:
                        impossible += 1
                        continue
                    slices = {"discipline": discipline, "language": language, "expertise": expertise}
                    query = f"{discipline}/{name}"  # its translations are one cluster
                    yield Case(
                        Question(f"{query}/{language}", text), Gold(documents=judged[name]), slices, query
                    )
        loading.dropped("impossible", impossible, "they have no relevant passage")

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        files = [
            self.dataset_file(loading, self.url, f"{name}/corpus.jsonl", self.checksums)
            for name in self.disciplines
        ]
        return Corpus(digest([file_sha256(file) for file in files]), lambda: _passages(files))


def _passages(files: list[Path]) -> Iterator[Document]:
    seen = set()  # a passage can recur in several disciplines
    for path in files:
        with expecting(path, "CUREv1's corpus"):
            for row in json_lines(path):
                if (name := str(row["_id"])) not in seen:
                    seen.add(name)
                    yield Document(name, row["text"], row.get("title") or "")
