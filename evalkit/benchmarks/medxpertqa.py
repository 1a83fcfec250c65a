"""MedXpertQA (Zuo, Qu et al., 2025): each question becomes a PDF, for any system to read."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile, ZipFile

from evalkit import progress
from evalkit.benchmarks.base import Benchmark, Loading, corpus_of
from evalkit.benchmarks.files import expecting, json_lines
from evalkit.errors import ConfigError
from evalkit.records import Case, Corpus, Document, Gold, Question
from evalkit.settings import Names
from evalkit.store.files import digest, file_sha256, safe_name

_SLICES = ("medical_task", "body_system", "question_type")
_CHOICES_LINE = re.compile(r"\s*Answer Choices:\s*\(A\).*\Z", re.DOTALL)


class MedXpertQA(Benchmark):
    """Multiple-choice medical cases, each scoped to the PDF that is rendered from it."""

    url: str
    """The address from which the dataset is downloaded."""
    checksums: dict[str, str] = {}
    """The expected checksum of each downloaded file, by its name."""
    split: Literal["test", "dev", "all"] = "test"
    """Which part of the dataset to run."""
    subsets: Names = ["MM"]
    """The subsets to run: `MM`, which has pictures, and `Text`."""
    require_images: bool = False
    """Keep only the cases that have pictures."""
    layout: Literal[1, 2] = 2
    """How the PDFs caption their pictures: 1 writes "Image 1", and 2 writes "Figure A", as the questions do."""

    def cases(self, loading: Loading) -> Iterator[Case]:
        for subset in self.subsets:
            if subset not in ("MM", "Text"):
                raise ConfigError(f"benchmark.subsets: there is no '{subset}'. Choose MM, Text or [MM,Text].")
            for split in ("test", "dev") if self.split == "all" else (self.split,):
                path = self.dataset_file(loading, self.url, f"{subset}/{split}.jsonl", self.checksums)
                loading.facts[f"{subset}/{split} sha256"] = file_sha256(path)
                with expecting(path, "a MedXpertQA file"):
                    cases = [_case(row, subset) for row in json_lines(path)]
                yield from (case for case in cases if _images(case) or not self.require_images)

    def _pictures(self, loading: Loading) -> dict[str, tuple[Path, str | None, Any]]:
        """By base name: a file, the member if that is an archive, and a fingerprint. No archive is unpacked."""
        if self.path and (self.path / "images").is_dir():
            return {
                p.name: (p, None, file_sha256(p)) for p in (self.path / "images").rglob("*") if p.is_file()
            }
        archive = self.dataset_file(loading, self.url, "images.zip", self.checksums)
        try:
            with ZipFile(archive) as zipped:
                return {
                    Path(m.filename).name: (archive, m.filename, (m.CRC, m.file_size))
                    for m in zipped.infolist()
                }
        except BadZipFile:
            raise ConfigError(f"{archive} is not a zip file. Delete it, and fetch it again.") from None

    def _captions(self, count: int) -> list[str]:
        return [f"Image {n + 1}" if self.layout == 1 else f"Figure {chr(ord('A') + n)}" for n in range(count)]

    def absent(self, cases: list[Case], loading: Loading) -> set[str]:
        if not self.path or not any(map(_images, cases)):
            return set()
        found = (
            self._pictures(loading) if any((self.path / n).exists() for n in ("images", "images.zip")) else {}
        )
        return {case.question.scope[0] for case in cases if not found.keys() >= set(_images(case))}

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        from joblib import Parallel, delayed

        from evalkit.benchmarks.medxpertqa_pdf import render_case

        pictures = self._pictures(loading) if any(map(_images, cases)) else {}
        documents, jobs = [], []
        for case in cases:
            question, name = case.question, case.question.scope[0]
            if missing := set(_images(case)) - pictures.keys():
                raise ConfigError(f"images.zip lacks {min(missing)}, which {case.id} shows.")
            facts = {key.replace("_", " ").capitalize(): str((case.slices or {})[key]) for key in _SLICES}
            shown = [pictures[image] for image in _images(case)]
            content = (case.id, question.text, facts, question.options)
            path = loading.store.path(
                "rendered", digest(self.layout, content, [mark for _, _, mark in shown]), name
            )
            documents.append(Document(name, path=path))
            if not path.exists():
                files = [(file, member) for file, member, _ in shown]
                jobs.append(delayed(render_case)(path, *content, files, self._captions(len(files))))
        if jobs:
            loading.about_to(f"render {len(jobs)} PDFs")
            rendering = Parallel(n_jobs=-1 if len(jobs) > 50 else 1, return_as="generator_unordered")(jobs)
            list(progress.bar("render", len(jobs), "pdf", iterable=rendering))
        return corpus_of(documents)


def _images(case: Case) -> list[str]:
    return (case.question.inputs or {})["images"]


def _case(row: dict[str, Any], subset: str) -> Case:
    options, label = row["options"], row["label"]
    if isinstance(options, list):  # the authors' GitHub copy has another shape
        options, (label,) = {option["letter"]: option["content"] for option in options}, label
    images = [
        Path(image if isinstance(image, str) else image["image_path"]).name
        for image in row.get("images") or ()
    ]
    name = str(row["id"])
    return Case(
        Question(
            name,
            _CHOICES_LINE.sub("", row["question"]),
            "",
            (f"{safe_name(name)}.pdf",),
            options,
            {"images": images},
        ),
        Gold((label,)),
        {key: row[key] for key in _SLICES}
        | {"subset": subset, "pictures": "with images" if images else "text only"},
    )
