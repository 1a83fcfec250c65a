"""A workbook's cell, as the text that Excel shows."""

from datetime import date, datetime, time, timedelta
from typing import Any

from openpyxl.styles.numbers import BUILTIN_FORMATS

from evalkit.text.number_formats import format_moment, format_number, format_text

_BUILT_IN = {
    # Excel shows these two in the reader's own locale, which the file does not record.
    BUILTIN_FORMATS[14]: "yyyy-mm-dd",
    BUILTIN_FORMATS[22]: "yyyy-mm-dd hh:mm",
    # openpyxl spells these two without their separators.
    BUILTIN_FORMATS[44]: '"$"#,##0.00;"$"(#,##0.00);"$"-',
    BUILTIN_FORMATS[47]: "mm:ss.0",
}
# What pandas and openpyxl give to every date, whether or not it has a time.
_LIBRARY_DATES = ("yyyy-mm-dd h:mm:ss", "yyyy-mm-dd hh:mm:ss")


def shown(cell: Any) -> str:
    """The text of one of openpyxl's cells."""
    value, number_format = cell.value, _BUILT_IN.get(cell.number_format, cell.number_format or "General")
    if isinstance(value, bool) or value is None:
        return "" if value is None else str(value).lower()
    if isinstance(value, int | float):
        return format_number(value, number_format)
    if isinstance(value, datetime) and value.time() == time() and number_format.lower() in _LIBRARY_DATES:
        return value.date().isoformat()
    if isinstance(value, date | time | timedelta):
        if number_format == "General":
            return str(value).removesuffix(" 00:00:00")
        return format_moment(value, number_format)
    return format_text(str(value).replace("_x000D_", "").replace("\r\n", "\n"), number_format)
