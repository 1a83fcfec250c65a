"""A test collection in BEIR's layout: a folder, or a zip that is read in place."""

import csv
import io
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from evalkit.benchmarks.files import expecting, json_lines
from evalkit.errors import ConfigError, suggest
from evalkit.records import Document
from evalkit.store.files import file_sha256

Judgments = dict[str, dict[str, int]]


class Collection:
    def __init__(self, path: Path, prefix: str = "") -> None:
        """`prefix` goes before every id."""
        self.path, self._prefix = path, prefix
        try:
            self._zip = None if path.is_dir() else ZipFile(path)
        except (BadZipFile, FileNotFoundError):
            raise ConfigError(f"{path} is neither a folder nor a zip file in BEIR's layout.") from None
        listed = [
            p.relative_to(path).as_posix()
            for pattern in ("*", "*/*", "*/qrels/*")
            for p in path.glob(pattern)
        ]
        self._names = self._zip.namelist() if self._zip else listed
        roots = [
            name.removesuffix("corpus.jsonl") for name in self._names if Path(name).name == "corpus.jsonl"
        ]
        if len(roots) != 1 and "" not in roots:
            raise ConfigError(
                f"{path} must hold one collection: corpus.jsonl, queries.jsonl and qrels/test.tsv."
            )
        self._root = min(roots, key=len)

    def _open(self, name: str) -> IO[bytes]:
        if self._root + name not in self._names:
            present = (
                found.removeprefix(self._root) for found in self._names if found.endswith((".tsv", ".jsonl"))
            )
            raise ConfigError(f"{self.path} has no {name}. {suggest(name, present)}")
        return self._zip.open(self._root + name) if self._zip else (self.path / self._root / name).open("rb")

    @cached_property
    def fingerprint(self) -> str:
        return file_sha256(self.path if self._zip else self.path / self._root / "corpus.jsonl")

    def judgments(self, split: str) -> Judgments:
        judged: Judgments = {}
        name = f"qrels/{split}.tsv"
        with (
            self._open(name) as file,
            expecting(self.path / name, "rows of query-id, corpus-id and score, between tabs"),
        ):
            rows = (
                row
                for row in csv.reader(io.TextIOWrapper(file, "utf-8-sig", newline=""), delimiter="\t")
                if "".join(row).strip()
            )
            for number, (query, document, grade) in enumerate(rows):
                if number or not grade.strip().isalpha():  # the header is optional
                    judged.setdefault(self._prefix + query.strip(), {})[self._prefix + document.strip()] = (
                        int(grade)
                    )
        return judged

    def queries(self) -> dict[str, str]:
        path = self.path / "queries.jsonl"
        with expecting(path, "queries with _id and text"):
            return {
                f"{self._prefix}{row['_id']}": row["text"] for row in json_lines(path, self._open(path.name))
            }

    def documents(self) -> Iterator[Document]:
        path = self.path / "corpus.jsonl"
        with expecting(path, "documents with _id and text"):
            for row in json_lines(path, self._open(path.name)):
                yield Document(f"{self._prefix}{row['_id']}", row["text"] or "", row.get("title") or "")
