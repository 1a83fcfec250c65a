"""A user's own golden set."""

import glob
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec.structs import replace
from pydantic import BeforeValidator, Field

from evalkit.benchmarks.base import Benchmark, Loading, corpus_of
from evalkit.benchmarks.document_names import DocumentNames
from evalkit.benchmarks.folders import HIDDEN, Listing, is_hidden, list_documents
from evalkit.benchmarks.tables.ambiguities import ambiguous_answers, unsplit_slices
from evalkit.benchmarks.tables.column_finder import ColumnFinder
from evalkit.benchmarks.tables.columns import CellRules, Columns, to_case
from evalkit.benchmarks.tables.layouts import (
    GOLD_LAYOUTS,
    MODEL_WRITTEN,
    WRITER_COLUMN,
)
from evalkit.benchmarks.tables.rows import Row, Sheet, reading
from evalkit.benchmarks.tables.sheets import SUFFIXES, SheetReader
from evalkit.documents import formats
from evalkit.errors import Caution, ConfigError, some, suggest
from evalkit.records import Case, Corpus
from evalkit.settings import Names, ScoringOnly, UserPath, as_list
from evalkit.store.files import readable_name
from evalkit.text.cells import as_text

_OPTIONS = "{% if options %}\n\n\n{% for letter, text in options.items() %}\n{{ letter }}. {{ text }}\n{% endfor %}\n{% endif %}"
_SHORT = '\n\nEnd your reply with "Answer: " and the shortest complete answer.'
_MOST_PROBLEMS = 10
_MOST_FILES_NAMED = 30


class _Loaded(NamedTuple):
    case: Case
    turn: int
    place: str


def _tables(paths: Iterable[Path]) -> list[Path]:
    return sorted(p for p in paths if p.suffix.lower() in SUFFIXES and p.is_file() and not is_hidden(p.name))


def _note_writers(cases: list[Case], loading: Loading) -> None:
    """Say how many of the questions `evalkit generate` wrote."""
    cells = (as_text(case.row.get(WRITER_COLUMN)) for case in cases if case.row)
    if writers := Counter(
        cell.removeprefix(MODEL_WRITTEN) for cell in cells if cell.startswith(MODEL_WRITTEN)
    ):
        loading.facts["model_written"] = writers.total()
        loading.notes.append(
            Caution(
                f"{writers.total():,} of the sheet's {len(cases):,} questions are model-written, by {some(writers)}. "
                "They may be easier than real users' questions, above all for keyword search."
            )
        )


class Table(Benchmark):
    """Reads cases from CSV, Excel, JSON or Parquet, and documents from a folder."""

    path: Annotated[list[UserPath], BeforeValidator(as_list)] = Field(min_length=1)  # type: ignore[assignment]
    """The table of questions: a file, a list of files, a folder or a pattern."""
    columns: Columns = Field(default_factory=Columns)
    """Which column holds what, each named by its header or by a JMESPath into nested values."""
    documents: UserPath | None = None
    """The folder of documents, or the one document, that the questions are about."""
    suffixes: Names = []
    """Read only the documents with these extensions; by default, all that can be read."""
    encoding: str = "utf-8"
    """The table's text encoding."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""
    answer_separator: str = "|"
    """What separates several accepted answers in one cell."""
    slice_separator: ScoringOnly[str | dict[str, str] | None] = None
    """What parts the labels in a slice's cell, such as `|`: one for all slices, or one by slice. A list needs none."""
    page_offset: ScoringOnly[int] = 0
    """A number added to the table's page numbers; set it to 1 if they count from 0."""
    # A record states it, so a check added later changes no prompt.
    short_answers: bool = Field(default_factory=lambda given: not given.get("checks"))
    """Whether the default prompt asks for a closing "Answer: " line; it does unless there are checks."""

    def usual_retrieval_metric(self) -> str | None:
        return "evidence_recall" if self.columns.evidence else None

    def shows_images(self) -> bool:
        return bool(self.columns.images)

    def _slice_separators(self) -> dict[str, str]:
        """By the name of the slice."""
        slices = self.columns.slices
        if not isinstance(self.slice_separator, dict):
            return dict.fromkeys(slices, self.slice_separator) if self.slice_separator else {}
        for name in (name for name in self.slice_separator if name not in slices):
            raise ConfigError(
                f"benchmark.slice_separator: '{name}' is not in benchmark.columns.slices. {suggest(name, slices)}"
            )
        return self.slice_separator

    def sources(self) -> list[Path]:
        files = []
        for path in self.path:
            pattern = [] if path.exists() else _tables(map(Path, glob.iglob(str(path))))  # noqa: PTH207
            files += (_tables(path.iterdir()) if path.is_dir() else pattern) or [path]
        return files

    def template(self) -> str:
        if self.prompt:
            return self.prompt
        options = _OPTIONS if self.columns.options else ""
        return "{{ question }}" + options + (_SHORT if self.short_answers else "")

    def _expected_columns(self) -> dict[str, str]:
        checks = ((name, check) for name, check in self.checks.items() if check)
        return {
            str(c[key]): f"checks.{name}.{key}"
            for name, c in checks
            for key in ("expected", "when")
            if c.get(key)
        }

    def cases(self, loading: Loading) -> list[Case]:
        expected, files = self._expected_columns(), self.sources()
        reader = SheetReader(
            [*self.columns.named(), *expected],
            "benchmark",
            self.encoding,
            self.sheet,
            alternatives=[layout.question for layout in GOLD_LAYOUTS if self.columns.question == "question"],
            images=self.columns.images,
        )
        self.note_documents(loading)
        rules = CellRules(
            expected,
            self.answer_separator,
            self.page_offset,
            loading.document_names,
            self._slice_separators(),
        )
        finder = ColumnFinder(self.columns, expected, bool(self.checks), bool(self.documents))
        found: dict[str, _Loaded] = {}
        problems: list[str] = []
        for path in files:
            if not path.is_file():
                raise ConfigError(f"{path} holds no table: no {', '.join(SUFFIXES)} file.")
            sheet = Sheet(path, list(reader.rows(path)))
            if not sheet.rows:
                raise ConfigError(f"{path} has no rows.")
            columns = finder.columns_of(sheet, loading)
            loading.gold_columns += [(path, column) for column in columns.answer]
            prefix = f"{readable_name(path.stem)}/" if len(files) > 1 else ""
            problems += self._read_sheet(sheet, columns, rules, prefix, found, loading)
            loading.notes += ambiguous_answers(sheet, columns)
        cases = self._in_turn_order(list(found.values()), problems)
        if problems:
            lines = problems[:_MOST_PROBLEMS]
            if len(problems) > len(lines):
                lines.append(f"... and {len(problems) - len(lines)} more.")
            raise ConfigError("\n".join(lines))
        loading.notes += reader.notes + (unsplit_slices(cases) if self.columns.slices else [])
        self._note_gaps_in_gold(list(found.values()), loading)
        _note_writers(cases, loading)
        return cases

    def _note_gaps_in_gold(self, found: list[_Loaded], loading: Loading) -> None:
        blank = [item.place for item in found if not item.case.gold.answers]
        if 0 < len(blank) < len(found):
            loading.notes.append(
                Caution(
                    f"{len(blank):,} of {len(found):,} rows have no answer, so no metric of answers counts them "
                    f"({some(blank)}). Where a refusal is right, write: Not answerable."
                )
            )
        named = {name for item in found for name in item.case.gold.documents or ()}
        if self.documents and (absent := sorted(named - self._listing.files.keys())):
            loading.notes.append(
                Caution(f"Evidence that is not in benchmark.documents counts as missed: {some(absent)}.")
            )

    def _read_sheet(
        self,
        sheet: Sheet,
        columns: Columns,
        rules: CellRules,
        prefix: str,
        found: dict[str, _Loaded],
        loading: Loading,
    ) -> list[str]:
        """Add the sheet's cases to `found`, and return what is wrong with its other rows."""
        problems, has_ids = [], sheet.fills(columns.id)
        images = None
        if columns.images:
            from evalkit.benchmarks.tables.images import ImageReader

            images = ImageReader(sheet.path.parent, loading)
        for position, (number, cells) in enumerate(sheet.rows, 1):
            row, place = Row(cells), f"{sheet.name}, row {number}"
            try:
                name = row.one(columns.id) if has_ids else f"{prefix}{position}"
                if not row.one(columns.question) or not name:
                    role, column = ("question", columns.question) if name else ("id", columns.id)
                    raise ValueError(
                        f"the {role} is empty, in column '{column}'. Fill it in, or delete the row"
                    )
                if name in found:
                    raise ValueError(f"the id '{name}' is also that of {found[name].place}")
                case = self._with_known_documents(to_case(row, name, columns, rules), columns, rules.known)
                if images:
                    case = images.added_to(case, row, columns.images)
                with reading(columns.turn):
                    found[name] = _Loaded(case, self._turn(row), place)
            except ValueError as problem:
                problems.append(f"{place}: {problem}.")
        loading.notes += images.notes() if images else []
        return problems

    def _turn(self, row: Row) -> int:
        turn = row.text(self.columns.turn).removesuffix(".0")
        if turn and not turn.isdecimal():
            raise ValueError(f"the turn '{turn}' is not a whole number")
        if int(turn or 0) > 1 and not row.text(self.columns.conversation):
            raise ValueError(f"turn {turn} names no conversation. Give every turn its conversation")
        if self.columns.turn and not turn and row.text(self.columns.conversation):
            raise ValueError("it is in a conversation, and has no turn. Number it")
        return int(turn or 0)

    def _in_turn_order(self, found: list[_Loaded], problems: list[str]) -> list[Case]:
        if not self.columns.turn:
            return [case for case, _, _ in found]
        conversations: dict[object, dict[int, Case]] = {}
        for case, turn, place in found:
            turns = conversations.setdefault(case.question.conversation or (case.id,), {})
            if turns.setdefault(turn, case) is not case:
                problems.append(
                    f"{place}: conversation '{case.question.conversation}' already has a turn {turn}."
                )
        return [turns[turn] for turns in conversations.values() for turn in sorted(turns)]

    @cached_property
    def _listing(self) -> Listing:
        return list_documents(self.documents, self.suffixes, self.sources()) if self.documents else Listing()

    def note_documents(self, loading: Loading) -> None:
        """Tell `loading` the names of the documents, and of the files that are not read."""
        loading.document_names = DocumentNames(self._listing.files) if self.documents else None
        loading.document_files = self._listing.files
        loading.omitted |= self._listing.omitted
        by_reason: dict[str, list[str]] = {}
        for name, reason in sorted(self._listing.omitted.items()):
            by_reason.setdefault(reason, []).append(name)
        by_reason.pop(HIDDEN, None)
        for reason, names in by_reason.items():
            rest = " All are under `omitted` in report.json." if len(names) > _MOST_FILES_NAMED else ""
            loading.notes.append(
                Caution(
                    f"Not read from benchmark.documents, since {reason}: {some(names, _MOST_FILES_NAMED)}.{rest}"
                )
            )

    def _known_document(self, name: str, known: DocumentNames) -> str:
        matches = known.matches(name)
        if len(matches) == 1 or (not matches and self.missing_documents == "skip"):
            return matches[0] if matches else name
        omitted = self._listing.omitted
        for unread in [] if matches else DocumentNames(omitted).matches(name):
            raise ValueError(f"'{name}' is in benchmark.documents, but is not read, since {omitted[unread]}")
        advice = suggest(name, matches or known.names).rstrip(".")
        raise ValueError(
            f"'{name}' names {len(matches) or 'no'} files in benchmark.documents (drop it if unused). {advice}"
        )

    def _with_known_documents(self, case: Case, columns: Columns, known: DocumentNames | None) -> Case:
        if known is None:
            return case
        with reading(columns.documents):
            grades = {
                self._known_document(name, known): grade
                for name, grade in (case.gold.documents or {}).items()
            }
        with reading(columns.scope):
            scope = tuple(self._known_document(name, known) for name in case.question.scope)
        return replace(
            case,
            question=replace(case.question, scope=scope),
            gold=replace(case.gold, documents=grades or None),
        )

    def absent(self, cases: list[Case], loading: Loading) -> set[str]:
        named = {name for case in cases for name in case.question.scope}
        return named - self._listing.files.keys() if self.documents else set()

    def corpus(self, cases: list[Case], loading: Loading) -> Corpus:
        documents, undecodable = [], []
        for name, path in self._listing.files.items():
            try:
                documents.append(formats.format_of(path).document(name, path))
            except UnicodeDecodeError:
                undecodable.append(name)
        if undecodable:
            raise ConfigError(
                f"In benchmark.documents, these are not UTF-8 text: {some(undecodable, _MOST_FILES_NAMED)}. Save them as UTF-8."
            )
        if empty := [
            document.id for document in documents if not document.path and not document.text.strip()
        ]:
            loading.notes.append(f"These documents have no text: {some(empty, _MOST_FILES_NAMED)}.")
        return corpus_of(documents)
