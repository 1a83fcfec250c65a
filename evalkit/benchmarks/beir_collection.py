"""A test collection in BEIR's layout: a folder, or a zip that is read in place."""

import csv
import io
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from evalkit.benchmarks.files import expecting, json_lines, text_at
from evalkit.errors import ConfigError, suggest
from evalkit.records import Document
from evalkit.store.files import file_sha256
from evalkit.text.cells import header_key

Judgments = dict[str, dict[str, int]]
_QRELS_COLUMNS = ("queryid", "corpusid", "score")


def _grade(text: str) -> int:
    if not float(text).is_integer():
        raise ValueError(f"the score {text} is not a whole number")
    return int(float(text))


class Collection:
    """Reads one collection's corpus, queries and judgments."""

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
            places = None  # with no header that names them, there are three columns, in the usual order
            for number, row in enumerate(rows):
                if not number and set(_QRELS_COLUMNS) <= set(header := list(map(header_key, row))):
                    places = [header.index(column) for column in _QRELS_COLUMNS]
                    continue
                query, document, grade = (
                    cell.strip() for cell in ([row[n] for n in places] if places else row)
                )
                if number or not grade.isalpha():
                    judged.setdefault(self._prefix + query, {})[self._prefix + document] = _grade(grade)
        return judged

    def queries(self) -> dict[str, str]:
        path = self.path / "queries.jsonl"
        with expecting(path, "queries with _id and text"):
            return {
                f"{self._prefix}{row['_id']}": text_at(row, "text")
                for row in json_lines(path, self._open(path.name))
            }

    def documents(self) -> Iterator[Document]:
        path = self.path / "corpus.jsonl"
        with expecting(path, "documents with _id and text"):
            for row in json_lines(path, self._open(path.name)):
                yield Document(f"{self._prefix}{row['_id']}", row["text"] or "", row.get("title") or "")
