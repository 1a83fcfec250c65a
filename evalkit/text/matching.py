"""When two pieces of text say the same, and when one holds the other."""

import unicodedata
from functools import lru_cache

import regex

from evalkit.text.words import UNSPACED_RUN, fold

FULL_STOPS = ".!。｡．！।॥۔։።។။།܂᙮᠃꓿꘎"
_QUOTES = "\"'«»‹›「」『』"
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′´", "'") | dict.fromkeys("“”„‟″", '"') | dict.fromkeys("‐‑‒–—―−", "-") | {"⁄": "/"}
)
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
# Unicode's compatibility form would run these into the number before them: 10² is not 102.
_POWER = regex.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹⁻])")
_FRACTION = regex.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_OTHER_DIGIT = regex.compile(r"[^\D0-9]")
_DIGIT = regex.compile(r"\d")
# A point before three digits is a decimal point, unless a second one, or a comma after it, shows otherwise.
_GROUPED = regex.compile(
    r"(?<!\d[.,:/-]?)(?<!(?<!\w)\.)(?:"
    r"[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*+|[1-9]\d?(?:,\d\d)+,\d{3}"
    r"|[1-9]\d{0,2}\.\d{3}(?:(?:\.\d{3}){1,2}+(?!\.\d)|(?=,\d))"
    r")(?!\d)"
)
# Any comma that is left between digits then parts a list, as in "10,20,30" and "May 5,2024".
_DECIMAL_COMMA = regex.compile(
    r"(?<=(?<!\d[.,]?)\d+),(?=(?:\d\d?|(?!(?:19|20)\d\d\b)\d{4,})(?![.,]?\d))|(?<=(?<!\d[.,]?)0),(?=\d)"
)
# Not three of them, since 2.000 is also two thousand.
_ZERO_DECIMALS = regex.compile(r"(?<=(?<![\w.])\d+)\.(?!000(?!0))0++(?!\.?\d|e[+-])", regex.IGNORECASE)
_BARE_POINT = regex.compile(r"(?<![^\s$€£(-])(?=\.\d)")

_is_spaced = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Inherited}\d_]").match
_is_letter = regex.compile(r"[\p{L}\p{M}]").match
_NUMBER_BEFORE = regex.compile(r"(?<=\d[./:]?|(?<![\w.%)])[.-])")
_NUMBER_BEFORE_A_YEAR = regex.compile(r"(?<=\d|(?<![\d.])\d+\.)")
_NUMBER_AFTER = regex.compile(r"[./:^]?\d")
_YEAR = regex.compile(r"(?:19|20)\d\d(?![.,]?\d)")
_UNIT_GAP = regex.compile(r"(?<=\d) ?(?=[\p{L}%°€$£])|(?<=[€$£]) ?(?=\d)")


def without_invisibles(text: str) -> str:
    """The text without zero-width and other invisible characters."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def plain_typography(text: str) -> str:
    """The text with straight quotes, hyphens for dashes, ASCII digits, and no invisible character."""
    if text.isascii():
        return text
    text = _FRACTION.sub(" ", _POWER.sub("^", _INVISIBLE.sub("", text))).translate(_TYPOGRAPHY)
    text = text.replace("，", ", ")  # it parts clauses, even between two numbers
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], digit[0])), text)
    return text.replace("٬", ",").replace("٫", ".")


def plain_numbers(text: str) -> str:
    """The text with no thousands separators or `.00`, and a point for a decimal comma. `007` and `1.10` stay."""
    if not _DIGIT.search(text):
        return text
    text = _GROUPED.sub(lambda number: "".join(filter(str.isdigit, number[0])), text)
    return _BARE_POINT.sub("0", _ZERO_DECIMALS.sub("", _DECIMAL_COMMA.sub(".", text)))


def canonical(text: str) -> str:
    """One spelling for typography, spacing and numbers. Letter case is kept."""
    return plain_numbers(" ".join(plain_typography(text).split()))


@lru_cache(maxsize=16)  # each of a case's scorers asks in turn
def normalise(text: str) -> str:
    """`canonical`, without letter case, outer quotes or a final stop. Accents and signs still count."""
    text = fold(canonical(text))
    return text.lstrip(f" {_QUOTES}").rstrip(f" {_QUOTES}{FULL_STOPS}")


def joined_units(text: str) -> str:
    """The text with no space between a number and its unit: `5 mg` as `5mg`."""
    return _UNIT_GAP.sub("", text)


def _continues_word(edge: str, neighbour: str) -> bool:
    """True if `neighbour` is in the same word as `edge`. A change of script ends a word, as in "PDF로".

    In a script without spaces, every character does.
    """
    if not neighbour or UNSPACED_RUN.search(edge + neighbour):
        return False
    if _is_spaced(edge):
        return edge != "_" and bool(_is_spaced(neighbour))
    return bool(_is_letter(edge) and _is_letter(neighbour) and not _is_spaced(neighbour))


@lru_cache(maxsize=1024)
def _phrase_pattern(phrase: str) -> regex.Pattern[str]:
    return regex.compile(" ?".join(map(regex.escape, _UNIT_GAP.split(phrase))))


def _is_whole(text: str, start: int, end: int, quantity: bool) -> bool:
    first, last, before, after = text[start], text[end - 1], text[start - 1 : start], text[end : end + 1]
    number_before = _NUMBER_BEFORE_A_YEAR if _YEAR.match(text, start) else _NUMBER_BEFORE
    if (first.isdigit() and number_before.match(text, start)) or (
        last.isdigit() and _NUMBER_AFTER.match(text, end)
    ):
        return False
    if not quantity:
        return not (_continues_word(first, before) or _continues_word(last, after))
    is_rate = after == "/" and text[end + 1 : end + 2].isalnum()
    return last.isdigit() or not (_continues_word(last, after) or is_rate)


def contains(text: str, phrase: str, quantity: bool = False) -> bool:
    """Whether the phrase is in the text, and not as part of a longer word or number.

    Both are taken as given, so pass them through `normalise` or `canonical` first. A `quantity` that is a
    bare number may have a unit joined to it, and one that has a unit may not be part of a rate.
    """
    if not phrase or _UNIT_GAP.split(phrase, 1)[0] not in text:
        return False
    places = _phrase_pattern(phrase).finditer(text, overlapped=True)
    return any(_is_whole(text, place.start(), place.end(), quantity) for place in places)
