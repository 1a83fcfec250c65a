"""Which of a table's columns plays which role, and a row as a case."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Annotated, Any

from pydantic import BeforeValidator

from evalkit.benchmarks.document_names import DocumentNames
from evalkit.benchmarks.tables.rows import Row, reading
from evalkit.records import NOT_ANSWERABLE, Case, Gold, Question
from evalkit.settings import Names, Settings, as_list
from evalkit.text.cells import as_answers, as_items, as_text, flattened, header_key, is_blank, structured
from evalkit.text.matching import normalise
from evalkit.text.quotes import letters
from evalkit.text.values import plain_number
from evalkit.text.words import fold

LIST = "|;,\n"
_LETTERED = re.compile(r"\(?([A-Za-z])[.):]\s*(.*)", re.DOTALL)
_PAGES = re.compile(r"(?:(?:pp?\.?|pages?)\s*)?(\d{1,5})(?:\.0*)?(?:\s*[-–]\s*(\d{1,5}))?", re.IGNORECASE)
_QUOTE_KEYS = ("quote", "text", "content", "page_content", "evidence_text")
_RAGAS_MARK = re.compile(r"\A<\d+-hop>\s*")
_UNANSWERABLE = (NOT_ANSWERABLE.lower(), "unanswerable")
# promptfoo writes an assertion where the answer would stand.
_ASSERTION = re.compile(
    r"(?:not-)?(?:i?contains(?:-(?:any|all|json|sql|xml|html))?|equals|regex|starts-with|similar|llm-rubric|grade"
    r"|factuality|model-graded-[a-z-]+|g-eval|levenshtein|rouge-[nls]|bleu|answer-relevance|context-[a-z]+)"
    r"(?:\([\d.]+\))?:|(?:not-)?is-(?:json|sql|xml|html|refusal)\b|(?:javascript|python|fn|eval):.*(?:\boutput\b|file://)"
)


def _by_name(value: Any) -> Any:
    return value if isinstance(value, dict) else {name: name for name in as_list(value)}


Named = Annotated[dict[str, str], BeforeValidator(_by_name)]
"""Columns, listed or under names of your choice."""


class Columns(Settings):
    """`benchmark.columns`: the header, or path, of the column that plays each role."""

    id: str | None = "id"
    """The column that holds each case's id; without one, rows are numbered from 1."""
    question: str = "question"
    """The column that holds the question."""
    answer: Names = ["answer"]
    """The column or columns that hold the accepted answers; null if the table has none."""
    options: Names = []
    """The choices of a multiple-choice question: one column that holds a list, or a column for each."""
    documents: str | None = None
    """The column that names the documents that hold the evidence."""
    pages: str | None = None
    """The column that gives the pages that hold the evidence, counted from 1."""
    evidence: str | None = None
    """The column that holds quotes from the documents that support the answer."""
    scope: str | None = None
    """The column that names the documents that a question is about; unlike evidence, the system is told them."""
    conversation: str | None = None
    """The column whose value is shared by the turns of one conversation."""
    turn: str | None = None
    """The column that gives the order of a conversation's turns."""
    images: Names = []
    """Columns of images that are shown with the question: bytes in Parquet, paths, or lists of either."""
    slices: Named = {}
    """Columns by which the results are broken down, as a list or as `name: column`."""
    inputs: Named = {}
    """Columns that prompts and requests may use, as a list or as `name: column`."""

    def header_for(self, name: str) -> str:
        """The header that a check means by a name. `answer` is the answer column, whatever its header."""
        return self.answer[0] if name == "answer" and self.answer else name

    def named(self) -> dict[str, str]:
        """The role of each column that is named, the question's first."""
        roles = {self.question: "question"}
        for role, value in self:
            roles |= dict.fromkeys(value.values() if isinstance(value, dict) else as_list(value), role)
        return roles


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


def _pages(cell: Any, offset: int) -> tuple[int, ...]:
    pages: list[int] = []
    for item in as_items(cell, LIST):
        if not (match := _PAGES.fullmatch(plain_number(normalise(item)))) or int(match[2] or match[1]) < int(
            match[1]
        ):
            raise ValueError(f"'{item}' is not a page number, or a range such as 3-5")
        pages += range(int(match[1]) + offset, int(match[2] or match[1]) + offset + 1)
    return tuple(pages)


def _answers(cell: Any, column: str, separator: str) -> list[str]:
    is_assertion = isinstance(cell, str) and (
        _ASSERTION.match(cell.strip())
        or (header_key(column).startswith("expected") and cell.startswith("file://"))
    )
    if is_assertion:
        raise ValueError(
            f"'{cell[:40]}' is an assertion of promptfoo, not an answer. Keep only the answer, and say how to compare "
            "it with a check, such as benchmark.checks.says.check=includes benchmark.checks.says.expected=answer. "
            'If that text is meant, write it as a list: ["..."]'
        )
    spans = flattened(structured(cell))
    if spans and all(isinstance(span, dict) and "text" in span for span in spans):  # as SQuAD has them
        return as_items([span["text"] for span in spans], "")
    return as_answers(cell, separator)


def answer_cell(answer: str) -> str | list[str]:
    """An answer as it is or, if its cell would be read as something else, in a list."""
    return answer if re.fullmatch(r"[\w$€£][^|]*", answer) and not _ASSERTION.match(answer) else [answer]


def _names(cell: Any, known: DocumentNames | None) -> list[str]:
    """The documents in a cell. A separator that is part of a known document's name does not split it."""
    listed = structured(cell)
    if any(isinstance(item, dict) for item in flattened(listed)):
        raise ValueError(
            "there are objects, and names are needed. Add their key to the column, as in COLUMN[].id"
        )
    if isinstance(listed, str) and re.search(r"^\[.*['\d] \.\.\. ['\d]", listed, re.DOTALL):
        raise ValueError("the list was shortened with '...' when it was saved. Save it as JSON")
    if not isinstance(listed, str) or known is None or not any(mark in listed for mark in LIST):
        return (
            [listed] if known and isinstance(listed, str) and known.matches(listed) else as_items(cell, LIST)
        )
    pieces = re.split(f"([{LIST}])", listed.strip())  # names at even places, separators at odd ones
    names, start = [], 0
    while start < len(pieces):
        ends = range(min(len(pieces), start + 11), start + 1, -2)
        end = next((end for end in ends if known.matches("".join(pieces[start:end]).strip())), start + 1)
        names.append("".join(pieces[start:end]).strip())
        start = end + 1
    return names if len(names) < len(pieces[::2]) else as_items(cell, LIST)


def _grades(cell: Any, known: DocumentNames | None) -> dict[str, int]:
    """Evidence: names, which are all relevant, or an object of names and grades."""
    graded = structured(cell)
    if not isinstance(graded, dict):
        return dict.fromkeys(filter(None, _names(cell, known)), 1)
    grades = {}
    for name, grade in graded.items():
        whole = re.fullmatch(
            r"(-?\d{1,9})(?:\.0*)?", as_text(int(grade) if isinstance(grade, bool) else grade)
        )
        if grade is not None and not whole:
            raise ValueError(f"the grade of '{name}' is '{as_text(grade)[:40]}', and not a whole number")
        if whole:  # Parquet gives every row the keys of all, with nulls
            grades[str(name)] = int(whole[1])
    return grades


def quotes_in(cell: Any) -> tuple[str, ...]:
    """The quotes in a cell: one text, or a list of texts or of objects that have one."""
    items = []
    for item in flattened(structured(cell)):
        if isinstance(item, dict):
            if (key := next((key for key in _QUOTE_KEYS if key in item), None)) is None:
                raise ValueError(
                    "there are objects with no text. Add their key to the column, as in COLUMN[].KEY"
                )
            item = item[key]
        items.append(_RAGAS_MARK.sub("", as_text(item)))
    return tuple(dict.fromkeys(filter(letters, items)))


def _labels(cell: Any, separator: str | None) -> str | list[str]:
    if isinstance(cell, list):
        return list(dict.fromkeys(as_items(cell, "")))
    if not separator:
        return as_text(cell)
    return list(dict.fromkeys(filter(None, map(str.strip, as_text(cell).split(separator)))))


def slices_of(
    row: Row, columns: dict[str, str], separators: Mapping[str, str] | None = None
) -> dict[str, str | list[str]] | None:
    """A row's value, or values, in each column that the report is broken down by. `separators` are by slice."""
    return {
        key: _labels(value, separators.get(key) if separators else None)
        for key, column in columns.items()
        if not is_blank(value := structured(row[column]))
    } or None


@dataclass(frozen=True)
class CellRules:
    """How a table's cells are read, besides which column plays which role."""

    expected: Collection[str] = ()  # the columns that checks name
    answer_separator: str = "|"
    page_offset: int = 0
    known: DocumentNames | None = None
    slice_separators: Mapping[str, str] | None = None


def to_case(row: Row, name: str, columns: Columns, rules: CellRules) -> Case:
    """Make a case from a row. Raises ValueError, which names the column, for a cell that cannot be read."""
    with reading(", ".join(columns.options)):
        options = _options(row, columns.options) if columns.options else None
    answers = []
    for column in columns.answer:
        with reading(column):
            accepted = _answers(row[column], column, rules.answer_separator)
            answers += [_letter(answer, options) for answer in accepted] if options else accepted
    with reading(columns.documents):
        documents = _grades(row[columns.documents], rules.known) if columns.documents else {}
    with reading(columns.pages):
        pages = _pages(row[columns.pages], rules.page_offset) if columns.pages else ()
    with reading(columns.evidence):
        quotes = quotes_in(row[columns.evidence]) if columns.evidence else ()
    with reading(columns.scope):
        scope = tuple(filter(None, _names(row[columns.scope], rules.known))) if columns.scope else ()
    inputs = {key: "" if row[column] is None else row[column] for key, column in columns.inputs.items()}
    question = Question(
        name,
        row.one(columns.question),
        "",
        scope,
        options,
        inputs or None,
        row.text(columns.conversation) or None,
    )
    gold = Gold(
        tuple(answers),
        unanswerable=len(answers) == 1 and normalise(answers[0]) in _UNANSWERABLE,
        documents=documents or None,
        pages=pages,
        fields={name: cell for name in rules.expected if not is_blank(cell := row[columns.header_for(name)])}
        or None,
        quotes=quotes,
    )
    return Case(question, gold, slices_of(row, columns.slices, rules.slice_separators), row=row.cells)
