"""Which of a table's columns plays which role, and a row as a case."""

import re
from collections.abc import Collection
from functools import lru_cache
from string import ascii_uppercase
from typing import Annotated, Any

from pydantic import BeforeValidator

from evalkit.cells import as_items, as_text, header_key, is_blank, structured
from evalkit.records import NOT_ANSWERABLE, Case, Gold, Question
from evalkit.settings import Names, Settings, as_list
from evalkit.words import fold

LIST = "|;,\n"
_LETTERED = re.compile(r"\(?([A-Za-z])[.):]\s*(.*)", re.DOTALL)
_PAGES = re.compile(r"(?:pp?\.?\s*)?(\d{1,5})(?:\.0)?(?:\s*[-–]\s*(\d{1,5}))?")


def _by_name(value: Any) -> Any:
    return value if isinstance(value, dict) else {name: name for name in as_list(value)}


Named = Annotated[dict[str, str], BeforeValidator(_by_name)]
"""Columns, listed or under names of your choice."""


class Columns(Settings):
    id: str | None = "id"
    question: str = "question"
    answer: Names = ["answer"]
    options: Names = []  # one column with a list, or a column for each
    documents: str | None = None  # where the evidence is
    pages: str | None = None
    scope: str | None = None  # what the question is about, which systems are told
    conversation: str | None = None
    turn: str | None = None
    slices: Named = {}
    inputs: Named = {}

    def header_for(self, name: str) -> str:
        """To a check, `answer` is the answer column, whatever its header."""
        return self.answer[0] if name == "answer" and self.answer else name

    def named(self) -> dict[str, str]:
        """The role of each column that is named, the question's first."""
        roles = {self.question: "question"}
        for role, value in self:
            roles |= dict.fromkeys(value.values() if isinstance(value, dict) else as_list(value), role)
        return roles


_key = lru_cache(maxsize=1024)(header_key)


class Row:
    def __init__(self, cells: dict[str, Any]) -> None:
        self.cells = cells
        self._by_key = {_key(name): value for name, value in cells.items()}

    def __getitem__(self, column: str | None) -> Any:
        return self._by_key.get(_key(column)) if column else None

    def text(self, column: str | None) -> str:
        return as_text(self[column])


def _options(row: Row, columns: list[str]) -> dict[str, str] | None:
    if len(columns) != 1:
        return {
            letter: row.text(c) for letter, c in zip(ascii_uppercase, columns, strict=False) if row.text(c)
        } or None
    if isinstance(listed := structured(row[columns[0]]), dict):
        return {str(letter).upper(): as_text(text) for letter, text in listed.items()}
    items = as_items(listed, next((mark for mark in "\n|;" if mark in as_text(listed)), ""))
    lettered = [match for item in items if (match := _LETTERED.fullmatch(item))]
    if "".join(match[1] for match in lettered).upper() == ascii_uppercase[: len(items)]:
        items = [match[2] for match in lettered]
    if len(items) == 1:
        raise ValueError("there is only one option. Put each on its own line, or part them with |")
    return dict(zip(ascii_uppercase, items, strict=False)) or None


def _letter(answer: str, options: dict[str, str]) -> str:
    lettered = _LETTERED.fullmatch(answer)
    letter = (lettered[1] if lettered else answer).upper()
    worded = next((key for key, text in options.items() if fold(text) == fold(answer)), None)
    if answer not in options and worded:
        return worded
    if letter not in options:
        raise ValueError(f"the answer '{answer}' is none of its options, by letter or by wording")
    return letter


def _pages(cell: Any) -> tuple[int, ...]:
    pages: list[int] = []
    for item in as_items(cell, LIST):
        if not (match := _PAGES.fullmatch(item)):
            raise ValueError(f"'{item}' is not a page number, or a range such as 3-5")
        pages += range(int(match[1]), int(match[2] or match[1]) + 1)
    return tuple(pages)


def to_case(row: Row, name: str, columns: Columns, expected: Collection[str], answer_separator: str) -> Case:
    """Raises ValueError for a cell that cannot be read."""
    answers = [answer for column in columns.answer for answer in as_items(row[column], answer_separator)]
    if options := _options(row, columns.options) if columns.options else None:
        answers = [_letter(answer, options) for answer in answers]
    documents = as_items(row[columns.documents], LIST) if columns.documents else []
    inputs = {key: "" if row[column] is None else row[column] for key, column in columns.inputs.items()}
    scope = tuple(as_items(row[columns.scope], LIST)) if columns.scope else ()
    question = Question(
        name,
        row.text(columns.question),
        "",
        scope,
        options,
        inputs or None,
        row.text(columns.conversation) or None,
    )
    gold = Gold(
        tuple(answers),
        unanswerable=len(answers) == 1 and answers[0].lower() == NOT_ANSWERABLE.lower(),
        documents=dict.fromkeys(documents, 1) or None,
        pages=_pages(row[columns.pages]) if columns.pages else (),
        fields={name: cell for name in expected if not is_blank(cell := row[columns.header_for(name)])}
        or None,
    )
    slices: dict[str, str | list[str]] = {
        key: as_items(value, "") if isinstance(value, list) else as_text(value)
        for key, column in columns.slices.items()
        if not is_blank(value := structured(row[column]))
    }
    return Case(question, gold, slices or None, row=row.cells)
