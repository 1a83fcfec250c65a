"""A table of replies, in evalkit's columns or another tool's, as recorded rows."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from evalkit.benchmarks.tables.layouts import (
    AZURE_CONTEXTS,
    RECORDING_COLUMNS,
    REPLY_OR_GOLD,
    reference_column,
)
from evalkit.benchmarks.tables.rows import Row, Sheet, reading
from evalkit.benchmarks.tables.sheets import SheetReader
from evalkit.errors import ConfigError, suggest
from evalkit.records import Passage, Reply, Usage
from evalkit.settings import Settings
from evalkit.systems.passages import as_number
from evalkit.systems.recorded.rankings import is_passage_text, passages_in
from evalkit.text.cells import as_text, flattened, header_key, structured
from evalkit.text.finish_reasons import reports_truncation
from evalkit.text.json_in_text import message_text
from evalkit.text.matching import canonical, normalise

_MEASUREMENTS = ("input_tokens", "output_tokens", "cost_usd", "latency_s")
RANKINGS = ("passages", "passage_ids", "passage_texts")
_SPREADSHEETS = (".csv", ".tsv", ".txt", ".xlsx")


class RecordingColumns(Settings):
    """`system.columns`. A role that is not set is looked for under its own name, then under other tools' names."""

    id: str | None = None
    """The column that holds the id of the case that a row answers."""
    question: str | None = None
    """The column that holds the question, by which rows can be matched to cases."""
    reply: str | None = None
    """The column that holds what the system said: text, content blocks or a whole chat completion."""
    task: str | None = None
    """The column that holds a task's name, which is joined to the id as `task/id`."""
    repeat: str | None = None
    """The column that says which of `run.repeats` a row is, counted from 0 or from 1."""
    passages: str | None = None
    """The column that holds the passages: ids, texts, or objects with `document`, `text`, `page` and `score`."""
    passage_ids: str | None = None
    """The column that holds the ids of the retrieved documents."""
    passage_texts: str | None = None
    """The column that holds the texts of the retrieved passages."""
    citations: str | None = None
    """The column that holds the sources that the reply cites."""
    input_tokens: str | None = None
    """The column that holds the number of input tokens."""
    output_tokens: str | None = None
    """The column that holds the number of output tokens."""
    cost_usd: str | None = None
    """The column that holds the cost in dollars."""
    latency_s: str | None = None
    """The column that holds the seconds that the reply took."""


class RecordedRow(NamedTuple):
    """One row of a recording: its reply, and what can match it to a case."""

    number: int
    id: str  # empty if the recording has no ids, and so with `task` and `question`
    task: str
    question: str
    repeat: int
    reply: Reply


_ROLES = {header_key(role): role for role in RecordingColumns.model_fields}


class RecordingReader:
    """Reads one file. `section` is the system's config section, and `notes` says what was assumed."""

    def __init__(
        self,
        path: Path,
        named: RecordingColumns,
        section: str,
        encoding: str,
        sheet: str | None,
        answering: bool,
    ) -> None:
        self._named, self._section, self._answering = named, section, answering
        self._needed = "reply" if answering else "passages"
        leading = [
            getattr(named, self._needed) or self._needed,
            *(column for _, column in named if column),
            "id",
        ]
        reader = SheetReader(
            leading,
            section,
            encoding,
            sheet,
            role=self._key_of(self._needed).rpartition(".")[2],
            alternatives=[] if getattr(named, self._needed) else self._leading_names(),
            measurements=[getattr(named, role) or role for role in _MEASUREMENTS],
        )
        self._sheet = Sheet(path, list(reader.rows(path)))
        self.notes = reader.notes
        self._columns: dict[str, str] = {}
        self._passages_are_text = False

    def _leading_names(self) -> list[str]:
        """The other columns by which the header row can be told."""
        return [
            *(name for role in ("reply", *RANKINGS) for name in RECORDING_COLUMNS[role]),
            *REPLY_OR_GOLD,
            *filter(None, (getattr(self._named, role) for role in RANKINGS)),
        ]

    def _key_of(self, role: str) -> str:
        """The config key that names a role's column."""
        return f"{self._section}.columns.{role}"

    def rows(self, gold_columns: Collection[str], questions: Collection[str]) -> list[RecordedRow]:
        """Read the rows. `gold_columns` are those of this file that hold gold, and `questions` are the benchmark's."""
        sheet = self._sheet
        if not sheet.rows:
            raise ConfigError(f"{sheet.path} holds no reply.")
        self._find_columns(set(map(header_key, gold_columns)), questions)
        self._decide_what_passages_are()
        rows = []
        for number, cells in sheet.rows:
            try:
                rows.append(self._row(number, Row(cells)))
            except ValueError as problem:
                raise ConfigError(f"{sheet.name}, row {number}: {problem}.") from None
        return rows

    def _usual_names(self, role: str, gold_keys: set[str]) -> list[str]:
        """The columns to try, in order, for a role that the user did not name."""
        names = list(RECORDING_COLUMNS.get(role, (role,)))
        if role == "reply":
            names += REPLY_OR_GOLD if reference_column(self._sheet) else ()
            return [name for name in names if name == role or header_key(name) not in gold_keys]
        # A ranking that is named, or found under `passages`, is the whole of it.
        has_ranking = "passages" in self._columns or any(getattr(self._named, other) for other in RANKINGS)
        return [] if role in RANKINGS and has_ranking else names

    def _find_columns(self, gold_keys: set[str], questions: Collection[str]) -> None:
        sheet, columns = self._sheet, self._columns
        for role, named in self._named:
            if named and not sheet.has(named):
                raise self._no_column(role, named)
            if found := named or next(filter(sheet.has, self._usual_names(role, gold_keys)), None):
                columns[role] = found
        is_azure = columns.get("reply", "").endswith("response") and columns.keys().isdisjoint(RANKINGS)
        if is_azure and (found := next(filter(sheet.has, AZURE_CONTEXTS), None)):
            columns["passage_texts"] = found
        if "reply" not in columns and (self._answering or columns.keys().isdisjoint(RANKINGS)):
            raise self._no_column(self._needed, self._needed, gold_keys)
        if columns.keys().isdisjoint(("id", "question")) and (found := self._column_of(questions)):
            columns["question"] = found
        assumed = [
            f"{self._key_of(role)}={column}"
            for role, column in columns.items()
            if column not in (role, getattr(self._named, role))
        ]
        if assumed:
            self.notes.append(f"{sheet.name} was read with {' '.join(assumed)}.")

    def _column_of(self, questions: Collection[str]) -> str | None:
        """The column, whatever its header, in which most cells are one of the benchmark's questions."""
        asked, rows = set(map(normalise, questions)), [cells for _, cells in self._sheet.rows[:50]]
        counts = Counter(
            name for cells in rows for name, cell in cells.items() if normalise(as_text(cell)) in asked
        )
        return next((name for name, count in counts.most_common(1) if 2 * count > len(rows)), None)

    def _no_column(self, role: str, column: str, gold_keys: Collection[str] = ()) -> ConfigError:
        paths = self._sheet.paths()
        advice = suggest(column, paths)
        reference = reference_column(self._sheet)
        if (
            reference
            and header_key(reference) not in gold_keys
            and not set(gold_keys).isdisjoint(REPLY_OR_GOLD)
        ):
            advice = f"If the replies are in the column that is read as gold, set benchmark.columns.answer={reference}."
        return ConfigError(
            f"{self._sheet.path} has no column '{column}'. Name yours with {self._key_of(role)}=HEADER. {advice}"
        )

    def _sampled_strings(self) -> list[str]:
        """The plain strings under `passages`, in the first rows."""
        cells = (
            structured(Row(cells).raw(self._columns.get("passages"))) for _, cells in self._sheet.rows[:200]
        )
        return [item for cell in cells for item in flattened(cell) if isinstance(item, str) and item.strip()]

    def _decide_what_passages_are(self) -> None:
        """Plain strings under `passages` are all ids or all texts, as most of them look."""
        column, strings = self._columns.get("passages"), self._sampled_strings()
        self._passages_are_text = 2 * sum(map(is_passage_text, strings)) > len(strings)
        if self._passages_are_text:
            self.notes.append(
                f"{self._sheet.name}: '{column}' was read as the passages' texts. If it holds ids, set "
                f"{self._section}.columns.passage_ids={column}."
            )

    def _row(self, number: int, row: Row) -> RecordedRow:
        columns = self._columns
        name = row.one(columns.get("id"))
        input_tokens, output_tokens, repeat = (
            None if (count := self._number(row, role, whole=True)) is None else int(count)
            for role in ("input_tokens", "output_tokens", "repeat")
        )
        with reading(columns.get("citations")):
            citations = passages_in(row[columns.get("citations")], are_text=False)
        reply = Reply(
            self._reply_text(row),
            self._ranking(row),
            citations,
            self._other_fields(row) or None,
            Usage(input_tokens, output_tokens, None, self._number(row, "cost_usd")),
            self._number(row, "latency_s"),
            truncated=reports_truncation([row.cells, structured(row.raw(columns.get("reply")))]),
            reused=True,
        )
        return RecordedRow(
            number, name, row.text(columns.get("task")), row.one(columns.get("question")), repeat or 0, reply
        )

    def _reply_text(self, row: Row) -> str:
        column = self._columns.get("reply")
        value = row[column] if self._sheet.path.suffix.lower() in _SPREADSHEETS else row.raw(column)
        if (said := message_text(structured(value))) is not None:
            return said
        is_projection = isinstance(value, list) and len(value) == 1 and "[]" in str(column)
        return as_text(value[0] if is_projection else value)

    @cached_property
    def _field_names(self) -> dict[str, str]:
        """By header, the name that checks know a column by. The reply and its sources are not among them."""
        taken = {header_key(self._columns.get(role, "")) for role in ("id", "reply", "citations", *RANKINGS)}
        keys = {name: header_key(name) for name in self._sheet.headers}
        return {name: _ROLES.get(key, name) for name, key in keys.items() if key not in taken}

    def _other_fields(self, row: Row) -> dict[str, Any]:
        names = self._field_names
        return {names[header]: value for header, value in row.cells.items() if header in names}

    def _number(self, row: Row, role: str, whole: bool = False) -> float | None:
        column = self._columns.get(role)
        if not (text := row.one(column)):
            return None
        # A comma before three digits parts thousands in a count. In a cost or a time, it may be a decimal one.
        is_ambiguous = not whole and re.fullmatch(r"\$?[1-9]\d{0,2},\d{3}", text)
        plain = canonical(text).removeprefix("$")
        number = as_number(plain)
        if is_ambiguous or number is None or number < 0 or (whole and not plain.isdecimal()):
            example = "a whole number such as 1200" if whole else "a number such as 0.25"
            raise ValueError(f"in column '{column}', '{text[:40]}' is not {example}")
        return number

    def _ranking(self, row: Row) -> list[Passage] | None:
        found = {}
        for role in (role for role in RANKINGS if role in self._columns):
            column = self._columns[role]
            cell = row[column]
            if (
                isinstance(cell, str)
                and header_key(column) == "retrievalcontext"
                and structured(cell) is cell
            ):
                cell = cell.split("|") if cell else None  # as DeepEval saves CSV
            with reading(column):
                are_text = role == "passage_texts" or (role == "passages" and self._passages_are_text)
                found[role] = passages_in(cell, are_text)
        ids, passages = found.get("passage_ids"), found.get("passages", found.get("passage_texts"))
        if ids is None or passages is None:
            return passages if ids is None else ids
        if len(ids) != len(passages):
            raise ValueError(
                f"column '{self._columns['passage_ids']}' has {len(ids)} ids for {len(passages)} passages"
            )
        return [
            replace(passage, document=named.document) for named, passage in zip(ids, passages, strict=True)
        ]
