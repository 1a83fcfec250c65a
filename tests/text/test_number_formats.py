"""Cells as Excel shows them. The expected texts are LibreOffice Calc's, for the same values and formats."""

from datetime import datetime, time, timedelta

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles.numbers import BUILTIN_FORMATS

from evalkit.text.number_formats import format_moment, format_number
from tests.benchmarks.test_table import read

MARCH = datetime(2024, 3, 1, 21, 5, 9)
SHOWN = [
    (MARCH, "mmm-yy", "Mar-24"),
    (MARCH, "d-mmm", "1-Mar"),
    (MARCH, "dd/mm/yyyy", "01/03/2024"),
    (MARCH, "d.m.yyyy hh:mm", "1.3.2024 21:05"),
    (MARCH, r"[$-409]dddd\,\ mmmm\ d\,\ yyyy;@", "Friday, March 1, 2024"),
    (MARCH, 'yyyy"年"m"月"d"日"', "2024年3月1日"),
    (MARCH, "h:mm AM/PM", "9:05 PM"),
    (MARCH, "YYYY", "2024"),
    (time(9, 30), "h:mm", "9:30"),
    (time(0, 3, 7), "mm:ss", "03:07"),
    (time(0, 3, 7, 250000), "m:ss.00", "3:07.25"),
    (timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
    (5, '0" mg"', "5 mg"),
    (5, r"0\ \m\g", "5 mg"),
    (1.25, 'General" kg"', "1.25 kg"),
    (18250, "#,##0", "18,250"),
    (-1234.5, "#,##0.00_);(#,##0.00)", "(1,234.50)"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (-3, "0;[Red]-0", "-3"),
    (12.5, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "$12.50"),
    (-12.5, BUILTIN_FORMATS[44], "$(12.50)"),
    (3.5, r"#,##0.00\ [$€-409]", "3.50 €"),
    (2.5, "0", "3"),
    (1.005, "0.00", "1.01"),
    (0.5, "#.##", ".5"),
    (1.5, "0.0#", "1.5"),
    (0.256, "0.0%", "25.6%"),
    (7, "000", "007"),
    (5551234, "000-0000", "555-1234"),
    (2125551234, "[<=9999999]###-####;(###) ###-####", "(212) 555-1234"),
    (1234567, '0.0,,"M"', "1.2M"),
    (12345, "0.00E+00", "1.23E+04"),
    (0.00099999, "0.0E+0", "1.0E-3"),
    (1.5, "# ?/?", "1 1/2"),
    (0.3, "?/8", "2/8"),
    (0, '"Yes";;"No"', "No"),
    (12, '"SKU-"0000', "SKU-0012"),
    ("north", '@" gate"', "north gate"),
]


def workbook(cells):
    book = openpyxl.Workbook()
    book.active.append(["question", "answer"])
    for row, (value, number_format) in enumerate(cells, 2):
        book.active.append(["?", value])
        book.active.cell(row, 2).number_format = number_format
    book.save("a.xlsx")
    return "a.xlsx"


def test_cells_are_read_as_shown():
    answers = [answers[0] for _, _, answers in read(workbook(cell[:2] for cell in SHOWN))]
    assert answers == [shown for _, _, shown in SHOWN]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (datetime(2024, 3, 15), "mm-dd-yy", "2024-03-15"),  # shown in the reader's own locale
        (datetime(2024, 3, 15), "YYYY-MM-DD HH:MM:SS", "2024-03-15"),
        (0, '#,##0;(#,##0);"-"', "0"),
        (4, ";;;", "4"),
    ],
)
def test_where_what_is_shown_is_unknown_or_nothing(value, number_format, text):
    assert read(workbook([(value, number_format)]))[0][2] == (text,)


@given(st.integers(-(10**14), 10**14))
def test_grouping_agrees_with_python(number):
    assert format_number(number, "#,##0.00") == f"{number:,}.00"


CODES = [
    "0",
    "#",
    "?",
    ".",
    ",",
    "%",
    "/",
    ";",
    "E+",
    " ",
    '"',
    "\\",
    "[",
    "]",
    "[h]",
    "[<1]",
    "m",
    "s",
    "@",
    "8",
]


@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.lists(st.sampled_from(CODES), max_size=8).map("".join),
)
def test_no_format_fails_or_loses_the_value(value, number_format):
    assert format_number(value, number_format) and isinstance(format_moment(MARCH, number_format), str)
