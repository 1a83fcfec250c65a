"""Workbooks, as another library reads them."""

from pathlib import Path

import openpyxl
from hypothesis import given, settings, strategies
from openpyxl.utils.escape import unescape

from evalkit.views.workbook import LONGEST_CELL, write_workbook

AWKWARD = ["=1+1", "<r>", "</t>", "&amp;", "_x0041_", "_x005F", "\x00", "\r\n", "\ufffe", "😀", "007", " "]


def written(sheets, widths=None):
    write_workbook(Path("book.xlsx"), sheets, widths)
    return openpyxl.load_workbook("book.xlsx")


@settings(max_examples=40)
@given(strategies.lists(strategies.sampled_from(AWKWARD) | strategies.text(max_size=3)).map("".join))
def test_any_text_comes_back_as_text(text):
    cell = written({"cases": (["text"], [[f"={text}."]])})["cases"]["A2"]
    assert (cell.data_type, unescape(cell.value)) == ("s", f"={text}.")


def test_only_finite_floats_are_numbers():
    row = [0.25, -1e-30, float("nan"), 7, True, None, "", ["a"], "x" * 40_000]
    sheet = written({"cases": (list("abcdefghi"), [row])})["cases"]
    expected = [0.25, -1e-30, "nan", "7", "true", None, None, '["a"]', "x" * LONGEST_CELL]
    assert [cell.value for cell in sheet[2]] == expected


def test_the_layout_of_wide_and_oddly_named_sheets():
    header = [f"column {n}" for n in range(800)]
    book = written({"rag": (header, [header]), "a/b": (["x"], []), "history": ([], [])}, {"column 1": 60})
    sheet = book["rag"]
    assert book.sheetnames == ["rag", "Arm 2", "Arm 3"] and [cell.value for cell in sheet[2]] == header
    assert (sheet.freeze_panes, sheet["A1"].font.b, sheet.column_dimensions["B"].width) == ("A2", True, 60)
    assert sheet["B2"].alignment.wrap_text and sheet["B2"].number_format == "@"
