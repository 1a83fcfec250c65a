"""MMLongBench-Doc (Ma et al., 2024): questions about long PDFs."""

import ast
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import Field

from evalkit.benchmarks.base import Benchmark, Loading, corpus_of, seeded_order
from evalkit.benchmarks.files import expecting, first_existing, load_json
from evalkit.errors import ConfigError, suggest
from evalkit.records import Case, Corpus, Document, Gold, Question
from evalkit.settings import Names
from evalkit.store.files import digest, file_sha256

_FORMATS = ("int", "float", "str", "list", "none")
# At the pinned commit, this file is byte for byte another deck of the dataset.
_WRONG_PDF = "dr-vorapptchapter1emissionsources-121120210508-phpapp02_95.pdf"


class MMLongBench(Benchmark):
    """Each question is scoped to one PDF, and its gold has an answer format and evidence pages."""

    url: str
    """The address from which the dataset is downloaded."""
    checksum: str | None = None
    """The expected checksum of the file of questions."""
    documents: Names = []
    """Keep only the questions about these PDFs."""
    max_documents: int | None = Field(None, ge=1)
    """Keep only the questions about this many PDFs."""
    formats: Names = []
    """Keep only the questions whose answers have these formats, such as `Int` or `List`."""
    unanswerable: bool = True
    """Keep the questions that their document cannot answer."""
    keep_wrong_pdf: bool = False
    """Keep the 10 questions for which the dataset ships the wrong PDF, as published figures do."""

    def cases(self, loading: Loading) -> list[Case]:
        if self.path:
            path = first_existing(self.path, "data/samples.json", "samples.json")
        else:
            path = self._fetch(loading, "samples.json", checksum=self.checksum)
        loading.facts["questions_sha256"] = file_sha256(path)
        with expecting(path, "MMLongBench-Doc's samples.json"):
            cases = list(_cases(load_json(path)))
        names = {case.question.scope[0] for case in cases}
        formats = [name.lower() for name in self.formats]
        for key, given, valid in (("documents", self.documents, names), ("formats", formats, _FORMATS)):
            if unknown := [name for name in given if name not in valid]:
                raise ConfigError(
                    f"benchmark.{key}: there is no '{unknown[0]}'. {suggest(unknown[0], valid)}"
                )
        return [
            case
            for case in cases
            if (not self.documents or case.question.scope[0] in self.documents)
            and (not formats or str(case.gold.format).lower() in formats)
            and (self.unanswerable or not case.gold.unanswerable)
        ]

    def _without_wrong_pdf(self, cases: list[Case], loading: Loading) -> list[Case]:
        sound = [case for case in cases if _WRONG_PDF not in case.question.scope]
        count = len(cases) - len(sound)
        problem = f"the dataset ships another deck as {_WRONG_PDF}"
        if not self.keep_wrong_pdf:
            loading.dropped(
                "mismatched", count, f"{problem}. To keep them, set benchmark.keep_wrong_pdf=true"
            )
            return sound
        if count:
            loading.notes.append(f"benchmark.keep_wrong_pdf keeps {count} cases, though {problem}.")
        return cases

    def sample(self, cases: list[Case], loading: Loading) -> list[Case]:
        cases = self._without_wrong_pdf(cases, loading)
        names = sorted(
            {case.question.scope[0] for case in cases}, key=lambda name: seeded_order(self.seed, name)
        )
        kept = set(names[: self.max_documents])
        return super().sample([case for case in cases if case.question.scope[0] in kept], loading)

    def _fetch(self, loading: Loading, *parts: str, checksum: str | None = None) -> Path:
        url = "/".join([self.url, *map(quote, parts)])
        return loading.fetch(url, f"mmlongbench-{digest(self.url)[:8]}", *parts, checksum=checksum)

    def _local_folder(self) -> Path | None:
        return (
            self.path and first_existing(self.path, "data/samples.json", "samples.json").parent / "documents"
        )

    def absent(self, cases: list[Case], loading: Loading) -> set[str]:
        folder, names = self._local_folder(), {case.question.scope[0] for case in cases}
        return {name for name in names if folder and not (folder / name).is_file()}

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        folder = self._local_folder()
        return corpus_of(
            Document(name, path=folder / name if folder else self._fetch(loading, "documents", name))
            for name in sorted({case.question.scope[0] for case in cases})
        )


def _listed(value: Any) -> list[Any]:
    return list(ast.literal_eval(value) if isinstance(value, str) else value)


def _reach(pages: tuple[int, ...], unanswerable: bool) -> list[str]:
    """The authors' slices, in which an unanswerable question that names one page is single-page too."""
    if not unanswerable:
        return ["single-page" if len(pages) == 1 else "cross-page"]
    return ["single-page", "unanswerable"] if len(pages) == 1 else ["unanswerable"]


def _cases(rows: list[dict[str, Any]]) -> Iterator[Case]:
    seen: Counter[str] = Counter()
    for row in rows:
        name = row["doc_id"]
        if Path(name).name != name or "\\" in name:
            raise ValueError(f"the doc_id {name!r} is not a plain file name")
        pages = tuple(int(page) for page in _listed(row["evidence_pages"]))
        unanswerable = row["answer"] == "Not answerable"
        pictured = not {"Chart", "Figure"}.isdisjoint(_listed(row["evidence_sources"]))
        yield Case(
            Question(f"{name}::Q{seen[name]:03d}", row["question"], scope=(name,)),
            Gold(
                (str(row["answer"]),),
                row["answer_format"],
                unanswerable,
                pages=pages,
                fields={"needs_page": pictured},
            ),
            slices={
                "evidence": _reach(pages, unanswerable),
                "evidence_sources": [str(source) for source in _listed(row["evidence_sources"])],
                "doc_type": row["doc_type"],
                "answer_format": row["answer_format"],
            },
        )
        seen[name] += 1
