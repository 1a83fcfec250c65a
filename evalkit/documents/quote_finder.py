"""Where in a corpus a quote stands."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from evalkit.text.matching import plain_typography
from evalkit.text.quotes import letters, parts_in, searchable, share_found, shortest_part

_NEARLY_ALL = 0.9  # of a quote that a page break, with its header and footer, interrupts
_NUMBER = re.compile(r"(?:(?<![\w-])-)?\d+(?:[.,]\d+)*")

PagedText = Sequence[tuple[int | None, str]]
"""A document's text, by page number. A text file has one page, with no number."""


def _numbers(text: str) -> str:
    return " " + "".join(f"{number} " for number in _NUMBER.findall(plain_typography(text)))


class Place(NamedTuple):
    """The document that holds a quote, and its pages that do."""

    document: str
    pages: tuple[int, ...]


class QuoteFinder:
    """Finds quotes in documents, whatever their spacing, letter case, hyphenation and markup."""

    def __init__(self, documents: Mapping[str, PagedText]) -> None:
        self._documents = documents
        self._letters = {name: [letters(text) for _, text in pages] for name, pages in documents.items()}

    def find(self, quote: str, likely: Iterable[str] = (), pages: Sequence[int] = ()) -> Place | None:
        """Where the quote is. Of several places, one in the `likely` documents and `pages` is taken."""
        wanted = letters(quote)
        first = [name for name in likely if name in self._documents]
        for names in (first, self._documents) if wanted else ():
            found = (self._on_one_page(wanted, name, pages) for name in names)
            spread = (self._over_pages(wanted, name) for name in names)
            if place := next(filter(None, found), None) or next(filter(None, spread), None):
                return place
        return None

    def has_numbers_of(self, quote: str, place: Place) -> bool:
        """True if a place has a quote's numbers as they are. By letters and digits alone, 1.5 is the same as 15."""
        texts = (text for number, text in self._documents[place.document] if number in (None, *place.pages))
        return _numbers(quote) in _numbers("\n".join(texts))

    def _on_one_page(self, quote: str, name: str, likely: Sequence[int]) -> Place | None:
        pages = zip(self._documents[name], self._letters[name], strict=True)
        numbers = [n for (n, text), own in pages if quote in own and share_found(quote, [text]) == 1]
        if not numbers:
            return None
        number = next((number for number in numbers if number in likely), numbers[0])
        return Place(name, (number,) if number else ())

    def _over_pages(self, quote: str, name: str) -> Place | None:
        size, own = shortest_part(quote), self._letters[name]
        if not any(quote[:size] in page or quote[-size:] in page for page in own):
            return None
        holding = [(n, text) for n, text in self._documents[name] if parts_in(quote, searchable(text))]
        if share_found(quote, (text for _, text in self._documents[name])) < _NEARLY_ALL:
            return None
        return Place(name, tuple(number for number, _ in holding if number))
