"""Finding a quote in a passage by its letters and digits alone, even where the passage's edge cuts it."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex

from evalkit.text.words import UNSPACED_RUN, fold

Span = tuple[int, int]
"""A start and an end among a text's letters."""

# A part of a quote that is shorter could stand at a passage's edge by chance.
_SHORTEST_PART, _SHORTEST_UNSPACED_PART = 12, 5
# A passage that has no more of a quote than this, and then goes on, may only share its title.
_LONGEST_HEADING = 40
_NOT_A_LETTER = regex.compile(r"[^\p{L}\p{M}\p{N}]+|\p{Default_Ignorable_Code_Point}+")
_ASCII_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())
_TAGS = "a|b|i|u|p|br|em|strong|mark|code|span|div|sub|sup|img|li|ul|ol|h[1-6]|table|thead|tbody|tr|td|th"
# A link's address, which the passage's end may cut; a tag of HTML; Ragas' mark on a context; a footnote's mark.
_MARKUP = re.compile(
    rf"""\]\((?:[^()\s]|\([^()\s]*\)){{0,2000}}+(?: "[^"\n]{{0,200}}")?(?:\)|\Z)"""
    rf"|</?(?:{_TAGS})(?: [\w-]+=[^<>]{{0,500}})? ?/?>|<\d-hop>|\[\^?\d{{1,3}}\](?!\()"
)
_ENTITY = re.compile(r"&#?\w{2,8};")
_ENTITY_OR_CHARACTER = regex.compile(rf"{_ENTITY.pattern}|\X")
_BLOCK_EDGE = re.compile(r"(\n[ \t\r]*\n|\n[ \t]*\d{1,3}[.)] )")  # a blank line, or a list's number
_DIGITS = re.compile(r"\d+")


def _without_markup(text: str) -> str:
    if "]" in text or "<" in text:
        text = _MARKUP.sub(" ", text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _bare(text: str) -> str:
    if text.isascii():
        return text.encode().translate(None, _ASCII_NOT_LETTERS).lower().decode()
    return _NOT_A_LETTER.sub("", fold(text))


def letters(text: str) -> str:
    """A text's letters and digits, in one letter case, and without those of its markup."""
    return _bare(_without_markup(text))


def distinct_quotes(quotes: Iterable[str]) -> list[str]:
    """The letters of each quote, less any that another one holds."""
    found = list(dict.fromkeys(filter(None, map(letters, quotes))))
    return [quote for quote in found if not any(quote in other for other in found if other is not quote)]


class Searchable(NamedTuple):
    """A passage's letters, and the places among them at which a quote may be cut."""

    letters: str
    edges: list[int]
    text: str

    def splits_a_number(self, position: int) -> bool:
        """True if the position is inside a number, as the start of "90 days" is in "190 days"."""
        if not (position and self.letters[position - 1 : position + 1].isdecimal()):
            return False
        text, done, count = fold(self.text), 0, 0
        for number in _DIGITS.finditer(text):
            count += len(_bare(text[done : number.start()]))
            if count >= position or position < count + len(number[0]):
                return count < position
            done, count = number.end(), count + len(number[0])
        return False


@lru_cache(maxsize=1024)  # a chunk comes back for many questions
def searchable(passage: str) -> Searchable:
    """Prepare a passage. Its paragraphs and its first line have edges too, since a title may stand above a chunk."""
    text = _without_markup(passage).strip()
    first, newline, rest = text.partition("\n")
    blocks = [_bare(block) for block in (first, *_BLOCK_EDGE.split(newline + rest))]
    return Searchable("".join(blocks), sorted({0, *accumulate(map(len, blocks))}), text)


def shortest_part(quote: str) -> int:
    """The fewest of a quote's letters that count as found by themselves."""
    return min(len(quote), _SHORTEST_UNSPACED_PART if UNSPACED_RUN.search(quote) else _SHORTEST_PART)


def _places(part: str, whole: str) -> Iterator[int]:
    position = whole.find(part)
    while position >= 0:
        yield position
        position = whole.find(part, position + 1)


def _part_from(quote: str, start: int, passage: Searchable, position: int) -> Span:
    """The longest match from these two starts that runs to the quote's end, or to an edge of the passage."""
    if passage.letters.startswith(quote[start:], position):
        is_whole = not passage.splits_a_number(position + len(quote) - start)
        return start, len(quote) if is_whole else start
    end = start
    for index in range(bisect_right(passage.edges, position), len(passage.edges)):
        block = passage.letters[position + end - start : passage.edges[index]]
        if not quote.startswith(block, end):
            break
        end += len(block)
    return start, end


def parts_in(quote: str, passage: Searchable) -> list[Span]:
    """The parts of a quote's letters that a passage holds. Each ends only where the quote or the passage does.

    So a passage that opens like the quote, and then says something else, holds none of it.
    """
    shortest, text = shortest_part(quote), passage.letters
    if len(quote) < _SHORTEST_PART and quote in text and not _stands_as_words(quote, passage.text):
        return []
    starts = [(0, place) for place in _places(quote[:shortest], text) if not passage.splits_a_number(place)]
    for edge in passage.edges:
        if edge + shortest <= len(text):
            starts += [(start, edge) for start in _places(text[edge : edge + shortest], quote)]
    parts: list[Span] = []
    doubtful: list[Span] = []
    for start, position in starts:
        part = _, end = _part_from(quote, start, passage, position)
        if part == (0, len(quote)):
            return [part]
        goes_on = end < len(quote) and position + end - start < len(text)
        if end - start >= shortest:
            (doubtful if goes_on and end - start <= _LONGEST_HEADING else parts).append(part)
    continued = {start for start, _ in parts + doubtful}
    return parts + [part for part in doubtful if part[1] in continued]


def _stands_as_words(quote: str, text: str) -> bool:
    """For a very short quote: "Paris" is not in "comparison"."""
    pattern = r"(?<![^\W_])" + r"[\W_]*".join(map(re.escape, quote)) + r"(?![^\W_])"
    return bool(UNSPACED_RUN.search(quote) or re.search(pattern, fold(text)))


def count_covered(quote: str, parts: Iterable[Span], passages: Sequence[Searchable]) -> int:
    """How many of a quote's letters the parts cover, with any short rest that a passage starts or ends with."""
    count, done = 0, 0
    for start, end in sorted(parts):
        if start and not done and any(passage.letters.endswith(quote[:start]) for passage in passages):
            start = 0
        count += max(0, end - max(start, done))
        done = max(done, end)
    if 0 < done < len(quote) and any(passage.letters.startswith(quote[done:]) for passage in passages):
        count += len(quote) - done
    return count


def spans_in(text: str, quotes: Iterable[str]) -> list[tuple[int, int]]:
    """Where a passage's text has parts of the quotes' letters: starts and ends among its characters, in order."""
    passage = searchable(text)
    parts = {quote[start:end] for quote in quotes for start, end in parts_in(quote, passage)}
    if not parts:
        return []
    plain = _MARKUP.sub(lambda markup: " " * len(markup[0]), text)
    pieces = [
        (_bare(html.unescape(piece[0])), piece.span()) for piece in _ENTITY_OR_CHARACTER.finditer(plain)
    ]
    own = "".join(bare for bare, _ in pieces)
    places = [place for bare, place in pieces for _ in bare]  # of each of its letters
    spans: list[tuple[int, int]] = []
    for first, last in sorted((at, at + len(part) - 1) for part in parts for at in _places(part, own)):
        start, end = places[first][0], places[last][1]
        neighbours = plain[start - 1 : start] + plain[end : end + 1]
        is_short = last - first + 1 < _SHORTEST_PART and not UNSPACED_RUN.search(own[first : last + 1])
        if is_short and any(map(str.isalnum, neighbours)):
            continue
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def share_found(quote: str, texts: Iterable[str]) -> float:
    """The share of a quote's letters that some texts hold between them."""
    passages = list(map(searchable, texts))
    parts = [part for passage in passages for part in parts_in(quote, passage)]
    return count_covered(quote, parts, passages) / len(quote)
