"""Excel's number formats (ECMA-376, 18.8.31): a value and a format code, as the text that the cell shows."""

import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|(?P<space>_.)|(?P<fill>\*.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]'
    r"|\[(?P<comparison>[<>=]{1,2})(?P<bound>-?\d+(?:\.\d+)?)\]|(?P<elapsed>\[(?:h+|m+|s+)\])|(?P<colour>\[[^\]]*\])"
    r"|(?P<code>general|am/pm|a/p|y+|m+|d+|h+|s+|e[+-]|[0#?.,%/@;])|(?P<other>.)",
    re.IGNORECASE | re.DOTALL,
)
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = ("0", "#", "?")
_EPOCH = datetime(1899, 12, 30)
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)


class _Token(NamedTuple):
    code: str  # in lower case; empty for literal text
    text: str


class _Section(NamedTuple):
    tokens: list[_Token]
    conditions: list[tuple[str, float]]


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[_Section]:
    sections = [_Section([], [])]
    for match in _TOKEN.finditer(number_format):
        code = match["code"] or match["elapsed"]
        if code == ";":
            sections.append(_Section([], []))
        elif code:
            sections[-1].tokens.append(_Token(code.lower(), code))
        elif match["comparison"] in _COMPARISONS:
            sections[-1].conditions.append((match["comparison"], float(match["bound"])))
        elif text := match["quoted"] or match["escaped"] or match["currency"] or match["other"]:
            sections[-1].tokens.append(_Token("", text))
    return sections


def general(value: float) -> str:
    """A number in Excel's General format."""
    return f"{value:.15g}"


def format_text(text: str, number_format: str) -> str:
    """Text as a cell with this format shows it."""
    tokens = _sections(number_format)[-1].tokens
    if not any(token.code == "@" for token in tokens):
        return text
    return "".join(text if token.code == "@" else token.text for token in tokens)


def format_number(value: float, number_format: str) -> str:
    """A number as a cell with this format shows it."""
    sections = [s for s in _sections(number_format) if not any(token.code == "@" for token in s.tokens)]
    if not sections:
        return general(value)
    section, has_own_sign = _section_for(value, sections)
    text = _number(abs(value), section.tokens).strip()
    if not any(map(str.isalnum, text)):  # a hidden value, or the dash that accountants write for 0
        return general(value)
    return f"-{text}" if value < 0 and not has_own_sign and re.search("[1-9]", text) else text


def _section_for(value: float, sections: list[_Section]) -> tuple[_Section, bool]:
    """The section that shows a value, and whether it is the one for negative numbers."""
    if sections[0].conditions:
        fitting = (
            s for s in sections if all(_COMPARISONS[sign](value, bound) for sign, bound in s.conditions)
        )
        return next(fitting, sections[-1]), False
    if value < 0 and len(sections) > 1:
        return sections[1], True
    return sections[2 if value == 0 and len(sections) > 2 else 0], False


def _number(value: float, tokens: list[_Token]) -> str:
    codes = [token.code for token in tokens]
    if "general" in codes or not any(code in _DIGITS for code in codes):
        return "".join(general(value) if token.code == "general" else token.text for token in tokens)
    exact = Decimal(general(value)).scaleb(2 * codes.count("%"))
    if "/" in codes and codes[codes.index("/") - 1] in _DIGITS:
        return _fraction(exact, "".join(token.text for token in tokens))
    marker = next((code for code in codes if code in ("e+", "e-")), None)
    if marker and any(code in _DIGITS for code in codes[: codes.index(marker)]):
        return _scientific(exact, tokens, codes.index(marker))
    return _decimal(exact, tokens)


def _decimal(value: Decimal, tokens: list[_Token]) -> str:
    codes = "".join(token.code[:1] if token.code in (*_DIGITS, ".", ",") else " " for token in tokens)
    whole_codes, point, decimal_codes = codes.partition(".")
    thousands = sum(map(len, re.findall(r"(?<=[0#?]),+(?![0#?,])", codes)))  # each trailing comma divides
    places = [code for code in decimal_codes if code in _DIGITS]
    rounded = _EXACT.quantize(value.scaleb(-3 * thousands), Decimal(1).scaleb(-len(places)))
    whole, _, decimals = f"{rounded:f}".partition(".")
    whole = whole.lstrip("0").zfill(len(re.sub(r"^[^0]*|[^0#?]", "", whole_codes)))
    decimals = decimals.rstrip("0").ljust(len("".join(places).rstrip("#?")), "0")
    digits = list(whole)
    if re.search(r"[0#?],+[0#?]", whole_codes):
        digits = [re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)]
    shown = ["" if token.code == "," else token.text for token in tokens]
    # Digits fill their places from the point outwards, and the first place takes all that are left.
    before = [position for position, code in enumerate(whole_codes) if code in _DIGITS]
    for position in reversed(before[1:]):
        shown[position] = digits.pop() if digits else ""
    first = before[0] if before else len(whole_codes)
    shown[first] = "".join(digits) + ("" if before else point)
    after = (
        position for position, code in enumerate(codes) if code in _DIGITS and position > len(whole_codes)
    )
    for index, position in enumerate(after):
        shown[position] = decimals[index : index + 1]
    return "".join(shown)


def _scientific(value: Decimal, tokens: list[_Token], marker: int) -> str:
    mantissa_tokens = tokens[:marker]
    whole_codes, _, decimal_codes = "".join(token.code for token in mantissa_tokens).partition(".")
    step = max(1, sum(code in _DIGITS for code in whole_codes))
    value = Context(prec=len(decimal_codes) + 1, rounding=ROUND_HALF_UP).plus(value) if step == 1 else value
    exponent = value.adjusted() // step * step if value else 0
    sign = "-" if exponent < 0 else "+" if tokens[marker].code == "e+" else ""
    rest = tokens[marker + 1 :]
    power = (
        _decimal(Decimal(abs(exponent)), rest)
        if any(token.code in _DIGITS for token in rest)
        else abs(exponent)
    )
    return f"{_decimal(value.scaleb(-exponent), mantissa_tokens)}{tokens[marker].text[0]}{sign}{power}"


def _fraction(value: Decimal, code: str) -> str:
    parts = re.fullmatch(r"(.*?)([0#?]+ +)?[0#?]+/([0#?]{1,9}|[1-9]\d{0,8})(.*)", code, re.DOTALL)
    if not parts:
        return general(float(value))
    before, has_whole, below, after = parts.groups()
    if below[0] in _DIGITS:
        numerator, denominator = Fraction(value).limit_denominator(10 ** len(below) - 1).as_integer_ratio()
    else:
        numerator, denominator = int((value * int(below)).to_integral_value(ROUND_HALF_UP)), int(below)
    whole, numerator = divmod(numerator, denominator) if has_whole else (0, numerator)
    pieces = [str(whole) if whole or not numerator else "", f"{numerator}/{denominator}" if numerator else ""]
    return before + " ".join(filter(None, pieces)) + after


def format_moment(value: datetime | date | time | timedelta, number_format: str) -> str:
    """A date, a time or a duration. Months and days are named in English."""
    if isinstance(value, timedelta):
        moment = _EPOCH + abs(value)
    elif isinstance(value, time):
        moment = datetime.combine(_EPOCH, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    tokens = _sections(number_format)[0].tokens
    codes = [token.code for token in tokens]
    if "0" not in codes:
        moment += timedelta(milliseconds=500)  # seconds are rounded, and larger units are cut
    twelve_hours = "am/pm" in codes or "a/p" in codes
    second_decimals = iter(f"{moment.microsecond:06d}")
    shown = [
        next(second_decimals, "0")
        if token.code == "0"
        else _moment_part(moment, token, _means_minutes(codes, position), twelve_hours)
        for position, token in enumerate(tokens)
    ]
    is_negative = isinstance(value, timedelta) and value < timedelta()
    return ("-" if is_negative else "") + "".join(shown)


def _means_minutes(codes: list[str], position: int) -> bool:
    """`m` and `mm` are minutes after hours or before seconds, and months elsewhere."""
    units = [code.strip("[]")[:1] if code.strip("[]").isalpha() else "" for code in codes]
    earlier, later = "".join(units[:position]), "".join(units[position + 1 :])
    return codes[position] in ("m", "mm") and (earlier.endswith("h") or later.startswith("s"))


def _moment_part(moment: datetime, token: _Token, is_minutes: bool, twelve_hours: bool) -> str:
    code = token.code
    if code in ("am/pm", "a/p"):
        return token.text.split("/")[moment.hour >= 12]
    if code.startswith("["):
        seconds = {"h": 3600, "m": 60, "s": 1}[code[1]]
        return str(int((moment - _EPOCH).total_seconds()) // seconds).zfill(len(code) - 2)
    if code.startswith("y"):
        return f"{moment.year:04d}"[-2 if len(code) < 3 else 0 :]
    if code.startswith(("mmm", "ddd")):
        name = moment.strftime("%B" if code[0] == "m" else "%A")
        return name[:3] if len(code) == 3 else name[0] if code == "mmmmm" else name
    numbers = {
        "m": moment.minute if is_minutes else moment.month,
        "d": moment.day,
        "h": (moment.hour % 12 or 12) if twelve_hours else moment.hour,
        "s": moment.second,
    }
    if code[:1] in numbers:
        return str(numbers[code[0]]).zfill(min(2, len(code)))
    return "" if code == "@" else token.text
