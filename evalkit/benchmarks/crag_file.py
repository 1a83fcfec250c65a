"""CRAG's file, which unpacks to gigabytes. It is read a row at a time, and the data store keeps what it gave."""

import bz2
import json
from collections.abc import Generator, Iterator
from contextlib import closing
from html import unescape
from pathlib import Path
from typing import Any

import msgspec
from w3lib.html import remove_tags

from evalkit import progress
from evalkit.benchmarks.base import Loading
from evalkit.benchmarks.files import expecting, text_at
from evalkit.benchmarks.web_pages import CONVERTER, PageText, page_text
from evalkit.errors import ConfigError
from evalkit.records import Corpus, Document, Record
from evalkit.store.files import digest, file_lock, file_sha256, read_json, write_json
from evalkit.text.cells import as_items, as_text
from evalkit.text.strings import well_formed

MAX_ROW_BYTES = 128 * 2**20
_REVISION = 1  # raise it when a row or a page is read differently
_SLICES = ("domain", "question_type", "static_or_dynamic", "popularity", "split")
_SPLITS = {"0": "validation", "1": "test"}
_FEWEST_FOR_WORKERS = 30  # questions


class Row(Record, frozen=True):
    """A row of the file, without its pages."""

    id: str
    query: str
    time: str
    answers: tuple[str, ...]
    slices: dict[str, str]
    urls: list[str]

    @property
    def page_ids(self) -> tuple[str, ...]:
        """A row with no page has one empty one, since a question with no scope would search every page."""
        return tuple(f"{self.id}/{number}" for number in range(1, max(1, len(self.urls)) + 1))


class CragFile:
    """The file's questions, and its pages as text."""

    def __init__(self, path: Path, loading: Loading) -> None:
        self._path, self._loading = path, loading
        self.sha256 = file_sha256(path)
        self._folder = loading.store.path("crag", digest(_REVISION, self.sha256))

    def rows(self) -> list[Row]:
        """Every question. The file is read only the first time."""
        stored = self._folder / "questions.json"
        if not stored.exists():
            self._loading.about_to(f"read {self._path.name}")
            with file_lock(self._folder / "questions.lock"):
                if not stored.exists():
                    write_json(stored, [row for row, _ in _read(self._path, "read questions")])
        return msgspec.convert(read_json(stored), list[Row])

    def pages_of(self, ids: list[str]) -> tuple[Corpus, dict[str, str]]:
        """The corpus of these questions' pages, and the reason for each page whose HTML gave no text."""
        files = {name: self._folder / f"pages-{CONVERTER}" / f"{digest(name)}.json" for name in ids}
        if not all(file.exists() for file in files.values()):
            self._loading.about_to(f"extract the pages of {self._path.name}")
            with file_lock(self._folder / "pages.lock"):
                self._extract({name: file for name, file in files.items() if not file.exists()})

        def pages() -> Iterator[dict[str, str]]:
            return (page for file in files.values() for page in read_json(file))

        def find(name: str) -> Document | None:
            own = read_json(files[name.rpartition("/")[0]])
            return next((_document(page) for page in own if page["id"] == name), None)

        without_text = {page["id"]: page["problem"] for page in pages() if page["problem"]}
        fingerprint = digest(self._folder.name, CONVERTER, sorted(ids))
        return Corpus(fingerprint, lambda: map(_document, pages()), find=find), without_text

    def _extract(self, files: dict[str, Path]) -> None:
        """Save these questions' pages, each question's as soon as they are ready, so that it can be resumed."""
        from joblib import Parallel, delayed

        def jobs() -> Iterator[Any]:
            left = set(files)
            with closing(_read(self._path, None)) as rows:
                while left and (found := next(rows, None)):
                    if (name := found[0].id) in left:
                        left.remove(name)
                        yield delayed(_save_pages)(*found, files[name])

        # A batch, or a long queue, would hold many rows in memory.
        workers = Parallel(
            n_jobs=-1 if len(files) >= _FEWEST_FOR_WORKERS else 1,
            batch_size=1,
            return_as="generator_unordered",
        )
        list(progress.bar("extract pages", len(files), "question", iterable=workers(jobs())))


def _document(page: dict[str, str]) -> Document:
    return Document(page["id"], page["text"], page["title"])


def _save_pages(row: Row, results: list[dict[str, str]], target: Path) -> None:
    pages = []
    if not results:
        pages.append({"id": row.page_ids[0], "title": "", "text": "", "problem": "the search found no page"})
    for name, result in zip(row.page_ids, results, strict=False):
        found = page_text(result["page_result"]) if result["page_result"] else PageText("", "it has no HTML")
        title, snippet = (unescape(remove_tags(result[key])).strip() for key in ("page_name", "page_snippet"))
        text = f"{snippet}\n\n{found.text}".strip()
        pages.append({"id": name, "title": title, "text": text, "problem": found.problem})
    write_json(target, pages)


def _read(path: Path, activity: str | None) -> Generator[tuple[Row, list[dict[str, str]]], None, None]:
    """Each row, with its distinct search results. `activity` names the progress bar, if there is to be one."""
    count = 0
    for number, line in _lines(path, activity):
        with expecting(Path(f"{path}, line {number}"), "a row of CRAG"):
            found = _parsed(json.loads(line))
        count += 1
        yield found
    if not count:
        raise ConfigError(f"{path} has no rows.")


def _lines(path: Path, activity: str | None) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, with their numbers, whether or not the file is compressed."""
    size = path.stat().st_size
    with (
        path.open("rb") as file,
        progress.bar(activity or "", size, "B", unit_scale=True, disable=not activity, delay=2) as bar,
    ):
        start = file.peek(64)
        if start.startswith(b"version https://git-lfs"):
            raise ConfigError(f"{path} is a Git LFS pointer, and not the data. Run `git lfs pull` beside it.")
        source = bz2.BZ2File(file) if start.startswith(b"BZh") else file
        try:
            for number, line in enumerate(iter(lambda: source.readline(MAX_ROW_BYTES + 1), b""), 1):
                if len(line) > MAX_ROW_BYTES:
                    raise ConfigError(
                        f"{path}, line {number} is over {MAX_ROW_BYTES >> 20} MB. CRAG has a question on each line."
                    )
                bar.update(file.tell() - bar.n)
                if not line.isspace():
                    yield number, line
        except (EOFError, OSError) as error:
            raise ConfigError(f"{path} is cut off or damaged ({error}). Fetch it again.") from None


def _parsed(row: dict[str, Any]) -> tuple[Row, list[dict[str, str]]]:
    """Read a row in the current layout, or in the older one of the authors' sample."""
    results: dict[str, dict[str, str]] = {}
    for given in row["search_results"] or ():
        keys = ("page_url", "page_name", "page_snippet", "page_result")
        result = {key: well_formed(as_text(given.get(key))) for key in keys}
        # A URL can be repeated, and only one of its copies may have the HTML.
        place = result["page_url"] or digest(result)
        if place not in results or not results[place]["page_result"]:
            results[place] = result
    others = as_items(row.get("alt_ans", row.get("alternative_answers")), "")
    answers = tuple(map(well_formed, dict.fromkeys(filter(None, [as_text(row["answer"]), *others]))))
    slices = {key: as_text(row[key]) or "none" for key in _SLICES if key in row}
    if "split" in slices:
        slices["split"] = _SPLITS.get(slices["split"], slices["split"])
    query, time = (well_formed(text_at(row, key)) for key in ("query", "query_time"))
    urls = [result["page_url"] for result in results.values()]
    return Row(str(row["interaction_id"]), query, time, answers, slices, urls), list(results.values())
