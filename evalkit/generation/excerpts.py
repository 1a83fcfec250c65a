"""The documents, cut into the excerpts that questions are written about."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from evalkit.documents.quote_finder import PagedText
from evalkit.store.files import digest
from evalkit.systems.embedded.chunks import PARAGRAPH_END, SPACE, split
from evalkit.systems.embedded.index import bm25_model
from evalkit.systems.embedded.language import foreign_language
from evalkit.text.quotes import letters
from evalkit.text.sentences import SENTENCE_END
from evalkit.text.words import UNSPACED_RUN, stemmer, terms

_FEWEST_BYTES = 25  # of letters; with fewer, an excerpt is a heading or a stamp
_SAMPLED_EXCERPTS = 10
# Half a sentence gives half an answer, so a PDF's line break or the point in "No. 81" is not the first choice.
_BREAKS = (PARAGRAPH_END, SENTENCE_END, re.compile(r"\n"), SPACE)
_TABLE = re.compile(r"^(\|.*\|)\n(\|[ :|-]*-[ :|-]*\|)\n((?:\|.*\|(?:\n|\Z))+)", re.MULTILINE)
_FIGURE = re.compile(r"^\W*(?:fig(?:ure)?|table|chart|picture|scan|abb|tabelle|图|表)\W{0,2}\d", re.I | re.M)
_NUMBER = re.compile(r"\d[\d.,]*")


class Excerpt(Struct, frozen=True):
    """A piece of one page. A piece of a table starts with the table's header."""

    document: str
    page: int | None
    text: str

    @property
    def key(self) -> str:
        return digest(self.document, self.text)[:12]

    @property
    def header(self) -> str | None:
        """The header row of its table, if it is one."""
        return table[1] if (table := _TABLE.search(self.text)) else None

    @property
    def is_table_or_figure(self) -> bool:
        """A PDF's table has no marks, and shows only by its many numbers."""
        numbers = len(_NUMBER.findall(self.text))
        is_numeric = (
            numbers >= 8 and 3 * numbers > len(self.text.split()) and not UNSPACED_RUN.search(self.text)
        )
        return bool(is_numeric or self.header or _FIGURE.search(self.text))


def _pieces(text: str, size: int) -> Iterator[str]:
    """Prose in chunks, and tables in whole rows, each group under the header and any short title."""
    done = 0
    for table in _TABLE.finditer(text):
        *prose, title = [*split(text[done : table.start()], size, 0, _BREAKS)] or [""]
        if len(title) > size // 6:
            prose, title = [*prose, title], ""
        yield from prose
        head, rows = f"{title}\n\n{table[1]}\n{table[2]}\n".lstrip(), ""
        for row in table[3].splitlines(keepends=True):
            if rows and len(rows) + len(row) > size:
                yield head + rows.strip()
                rows = ""
            rows += row
        yield head + rows.strip()
        done = table.end()
    yield from split(text[done:], size, 0, _BREAKS)


class Library:
    """Every document's excerpts, in order, with each document's language and a keyword search."""

    def __init__(self, documents: Mapping[str, PagedText], size: int) -> None:
        self.by_document: dict[str, list[Excerpt]] = {}
        self.without_text: list[str] = []  # the documents that have nothing to ask about
        self.repeated: list[str] = []  # those whose every excerpt an earlier document has
        self._languages: dict[str, str | None] = {}
        seen: set[str] = set()
        for name, pages in documents.items():
            cut = (Excerpt(name, page, piece) for page, text in pages for piece in _pieces(text, size))
            own = {key: e for e in cut if len((key := letters(e.text)).encode()) >= _FEWEST_BYTES}
            if new := [excerpt for key, excerpt in own.items() if key not in seen]:
                self.by_document[name] = new
            else:
                (self.repeated if own else self.without_text).append(name)
            seen.update(own)
        self.excerpts = [excerpt for own in self.by_document.values() for excerpt in own]

    def language_of(self, document: str) -> str | None:
        """The code of a document's language. None for English, and where its prose does not tell."""
        if document not in self._languages:
            prose = [excerpt.text for excerpt in self.by_document.get(document, ()) if not excerpt.header]
            sample = prose[:: len(prose) // _SAMPLED_EXCERPTS + 1]
            self._languages[document] = foreign_language(text for text in sample if _is_prose(text))
        return self._languages[document]

    @cached_property
    def language(self) -> str:
        """The language to stem by: that of most documents, if it has a stemmer."""
        sample = list(self.by_document)[:: len(self.by_document) // 50 + 1]
        ((code, _),) = Counter(map(self.language_of, sample)).most_common(1) or [(None, 0)]
        return code if code and stemmer(code) else "en"

    @cached_property
    def _bm25(self) -> Any:
        return bm25_model((excerpt.text for excerpt in self.excerpts), self.language)

    def search(self, query: str, count: int) -> list[Excerpt]:
        """The excerpts that BM25 ranks first, of those that share a word with the query."""
        if not (self._bm25 and (asked := terms(query, self.language))):
            return []
        scores = self._bm25.get_scores(asked)
        return [self.excerpts[row] for row in np.argsort(-scores, kind="stable")[:count] if scores[row] > 0]


def _is_prose(text: str) -> bool:
    """Labels, names and figures are too little to tell a language by."""
    return any(len(line.encode()) > 50 for line in text.splitlines())
