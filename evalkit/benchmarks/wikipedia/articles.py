"""An article as the data store keeps it, and articles in a user's folder."""

import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from evalkit import progress
from evalkit.benchmarks.base import Loading
from evalkit.benchmarks.files import expecting
from evalkit.benchmarks.folders import HIDDEN, list_folder
from evalkit.benchmarks.web_pages import CONVERTER, page_text
from evalkit.benchmarks.wikipedia.links import Title, canonical_title
from evalkit.errors import ConfigError, some
from evalkit.records import Record
from evalkit.store.files import digest, file_sha256, write_json

SUFFIXES = (".html", ".htm", ".md", ".markdown", ".txt", ".json")
# Footnote marks, lists of cited works, boxes of links, and keys that only sort a table.
_NOT_CONTENT = (
    "sup.reference, ol.references > li:has(cite), .mw-cite-backlink, .navbox, .catlinks, .printfooter, "
    '.sortkey, span[style*="display:none"]'
)
_REVISION_IN_PAGE = re.compile(rb'"wgRevisionId":(\d{1,12})|Special:Redirect/revision/(\d{1,12})')
_NOT_IN_A_FILE_NAME = re.compile(r'[\s/\\:*?"<>|.]+')


class Article(Record, frozen=True):
    """An article's text, or the reason that it has none."""

    id: str  # as its link has it
    title: str = ""  # after any redirect
    text: str = ""
    revision: int | None = None
    fetched: str | None = None  # when
    problem: str = ""


def article_from_html(name: str, title: str, html: str | bytes, revision: int | None) -> Article:
    """An article with its tables and infoboxes as Markdown."""
    found = page_text(html, _NOT_CONTENT)
    return Article(name, title, found.text, revision, problem=found.problem)


def read_article(path: Path) -> Article:
    """Read an article's JSON file, or a Markdown or text file."""
    if path.suffix.lower() == ".json":
        with expecting(path, "an article as evalkit stores it. Delete it, or mend it"):
            return msgspec.json.decode(path.read_bytes(), type=Article)
    with expecting(path, "UTF-8 text"):
        text = path.read_text(encoding="utf-8-sig").strip()
    return Article(path.stem, text=text, problem="" if text else "its file is empty")


def _as_file_name(title: str) -> str:
    """A title without the marks that a file's name cannot have, which people replace or drop."""
    return _NOT_IN_A_FILE_NAME.sub("", canonical_title(title))


def _files_by_title(folder: Path, files: dict[str, Path], titles: Collection[Title]) -> dict[Title, Path]:
    """Each title's file: the one that has its very name or, failing that, the only one that nearly has."""
    names = {
        path: read_article(path).id if path.suffix.lower() == ".json" else name.removesuffix(path.suffix)
        for name, path in files.items()
    }
    spellings = (canonical_title, _as_file_name, lambda title: _as_file_name(title).casefold())
    found: dict[Title, Path] = {}
    for spell in spellings:
        by_spelling: dict[str, list[Path]] = {}
        taken = set(found.values())
        for path, name in ((path, name) for path, name in names.items() if path not in taken):
            for key in {spell(name), spell(name.rpartition("/")[2] if path.parent != folder else name)}:
                by_spelling.setdefault(key, []).append(path)
        for title in (title for title in titles if title not in found):
            paths = by_spelling.get(spell(title.id), [])
            if len(paths) > 1:
                listed = some(sorted(path.relative_to(folder).as_posix() for path in paths))
                raise ConfigError(
                    f"benchmark.articles has several files for '{title.id}' ({listed}). Keep one."
                )
            if paths:
                found[title] = paths[0]
    return found


def _converted(path: Path, title: Title, loading: Loading) -> Path:
    """An HTML file's article in the data store, where it is put the first time."""
    stored = loading.store.path("articles", f"{digest(CONVERTER, _NOT_CONTENT, file_sha256(path))}.json")
    if not stored.exists():
        loading.about_to("read the articles' HTML")
        html = path.read_bytes()
        revision = int(found[1] or found[2]) if (found := _REVISION_IN_PAGE.search(html)) else None
        write_json(stored, article_from_html(title.id, "", html, revision))
    return stored


def folder_articles(
    folder: Path, titles: Collection[Title], all_titles: Collection[Title], loading: Loading
) -> dict[Title, Path]:
    """The file from which `read_article` reads each of `titles` that the folder has.

    A file that is none of `all_titles` is noted as omitted.
    """
    if not folder.is_dir():
        raise ConfigError(f"benchmark.articles: {folder} is not a folder.")
    listing = list_folder(folder, SUFFIXES)
    files = _files_by_title(folder, listing.files, all_titles)
    if not files:
        raise ConfigError(
            f"benchmark.articles: no file in {folder} is named after a linked article. Name each by its title, "
            f"as in James_Buchanan.html, with one of {', '.join(SUFFIXES[:-1])}."
        )
    used = set(files.values())
    unused = {name: reason for name, reason in listing.omitted.items() if reason != HIDDEN}
    unused |= {name: "no link names it" for name, path in listing.files.items() if path not in used}
    if unused:
        loading.omitted |= unused
        loading.notes.append(f"Not read from benchmark.articles, as no linked article: {some(unused, 10)}.")
    wanted = [title for title in titles if title in files]
    return {
        title: _converted(files[title], title, loading)
        if files[title].suffix.lower().startswith(".htm")
        else files[title]
        for title in progress.bar("read articles", len(wanted), "article", iterable=wanted, delay=2)
    }
