"""Dates and numbers that are one value, spelled as different people and spreadsheets spell it.

Every function takes text that `normalise` has been applied to.
"""

import re
from datetime import date, timedelta
from decimal import Decimal

from evalkit.text.matching import joined_units

_MONTHS = (
    "jan(?:uary)?|januar|janvier|enero",
    "feb(?:ruary)?|februar|février|febrero",
    "mar(?:ch)?|märz|mars|marzo",
    "apr(?:il)?|avril|abril",
    "may|mai|mayo",
    "june?|juni|juin|junio",
    "july?|juli|juillet|julio",
    "aug(?:ust)?|août|agosto",
    "sep(?:t|tember)?|septembre|septiembre",
    "oct(?:ober)?|oktober|octobre|octubre",
    "nov(?:ember)?|novembre|noviembre",
    "dec(?:ember)?|dezember|décembre|diciembre",
)
_MONTH = "|".join(_MONTHS)
_DAY = r"\d\d?(?=(?:st|nd|rd|th|er)?\b)"
_DATE = re.compile(
    r"(?<![\w./-])(?:"
    r"(?P<year>\d{4})(?:[-/.]|[年년] ?)(?P<month>\d\d?)(?:[-/.]|[月월] ?)(?P<day>\d\d?)(?:[日일]|[ t]00:00(?::00)?z?)?"
    r"|(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)(?P=separator)(?P<last>\d{4}|(?<=/)\d\d)"
    rf"|(?P<day_first>{_DAY})\w*\.?[ -](?:of |de )?(?P<name>{_MONTH})\.?,?[ -](?:de )?(?P<year_last>\d{{4}}|(?<=-)\d\d)"
    rf"|(?P<name_first>{_MONTH})\.? (?P<day_second>{_DAY})\w*,? (?P<year_third>\d{{4}})"
    r")(?![./-]?\d)",
    re.ASCII,
)
_EXCEL_EPOCH, _USUAL_SERIALS = date(1899, 12, 30), range(10_000, 60_000)
POINT_OR_THOUSANDS = re.compile(r"(?<![\d.])([1-9]\d{0,2})\.(\d{3})(?![\d.])")
_EXPONENT = re.compile(r"-?\d(?:\.\d+)?e[+-]\d\d")  # as Excel saves a long number
_CURRENCY_OR_PADDING = re.compile(r"[$€£¥] ?| [€£$]|(?<=\.\d)0+\b")
_NEGATIVE = re.compile(r"\(([$€£]?\d+(?:\.\d+)?)\)|([$€£]?\d+(?:\.\d+)?)-")  # as accountants write it


def _iso(year: str, month: int, day: str) -> list[str]:
    century = 0 if len(year) == 4 else 2000 if int(year) < 30 else 1900  # as Excel does
    try:
        return [date(century + int(year), month, int(day)).isoformat()]
    except ValueError:
        return []


def _month_number(name: str) -> int:
    return next(number for number, names in enumerate(_MONTHS, 1) if re.fullmatch(names, name))


def _days(found: re.Match[str]) -> list[str]:
    if found["year"]:
        return _iso(found["year"], int(found["month"]), found["day"])
    if found["name"]:
        return _iso(found["year_last"], _month_number(found["name"]), found["day_first"])
    if found["name_first"]:
        return _iso(found["year_third"], _month_number(found["name_first"]), found["day_second"])
    day_first = _iso(found["last"], int(found["second"]), found["first"])
    month_first = (
        [] if found["separator"] == "." else _iso(found["last"], int(found["first"]), found["second"])
    )
    return list(dict.fromkeys(day_first + month_first))


def dates_of(text: str) -> list[str]:
    """The days that a text which is one date can mean, in ISO form: two for 03/04/2024. Otherwise none."""
    found = _DATE.fullmatch(text)
    return _days(found) if found else []


def _same_day(gold: list[str], given: list[str]) -> bool:
    """True if two dates can be the same day. If both are ambiguous, they are taken to be in the same order."""
    return gold == given if len(gold) == len(given) else not set(gold).isdisjoint(given)


def plain_number(text: str) -> str:
    """`1.825e+04` as `18250`, and `(5)` and `5-` as `-5`. Any other text is unchanged."""
    if _EXPONENT.fullmatch(text):
        return f"{Decimal(text).normalize():f}"
    negative = _NEGATIVE.fullmatch(text)
    return f"-{plain_number(negative[1] or negative[2])}" if negative else text


def _gold_days(gold: str) -> list[str]:
    """The days that the gold can mean. A date cell that lost its format holds Excel's number for the day."""
    if len(gold) == 5 and gold.isdecimal() and int(gold) in _USUAL_SERIALS:
        return [(_EXCEL_EPOCH + timedelta(int(gold))).isoformat()]
    return dates_of(gold)


def same_value(gold: str, given: str) -> bool:
    """True if two normalised texts are the same text, number or date."""
    first, second = plain_number(gold), plain_number(given)
    if first.replace(" ", "") == second.replace(" ", "") and joined_units(first) == joined_units(second):
        return True
    days = _gold_days(gold)
    return bool(days) and _same_day(days, dates_of(given))


def might_be_same(gold: str, given: str) -> str | None:
    """What could make two values that differ the same one, if that is too uncertain to count."""
    if POINT_OR_THOUSANDS.sub(r"\1\2", gold) == POINT_OR_THOUSANDS.sub(r"\1\2", given):
        return "if the point parts thousands"
    if _CURRENCY_OR_PADDING.sub("", gold) == _CURRENCY_OR_PADDING.sub("", given):
        return "if currency signs and trailing zeros do not count"
    return "if a spreadsheet turned the date into its number" if same_value(gold=given, given=gold) else None


def holds_date(text: str, gold: str) -> bool:
    """Whether the gold is a date, and the text has that day in any spelling."""
    days = _gold_days(gold)
    return bool(days) and any(_same_day(days, _days(found)) for found in _DATE.finditer(text))
