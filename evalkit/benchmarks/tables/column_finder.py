"""Settling which columns a sheet is read with: those that were named, or those of the tool that wrote it."""

from dataclasses import dataclass
from typing import Any

from evalkit.benchmarks.base import Loading
from evalkit.benchmarks.tables.columns import Columns
from evalkit.benchmarks.tables.layouts import GENERATED_COLUMNS, GOLD_LAYOUTS, QUOTE_COLUMN, WRITER_COLUMN
from evalkit.benchmarks.tables.rows import Sheet
from evalkit.errors import ConfigError, suggest


@dataclass(frozen=True)
class ColumnFinder:
    """Holds each of a table's sheets against the columns that its config names."""

    columns: Columns
    expected: dict[str, str]  # the columns that checks name, each with the key that names it
    has_checks: bool
    has_documents: bool

    def _missing_column(
        self, sheet: Sheet, columns: Columns, needs_answers: bool = True
    ) -> tuple[str, str] | None:
        """The first needed column that the sheet lacks, with the key that names it. `id` and `answer` may be optional."""
        has_other_gold = self.has_checks or columns.documents or columns.evidence
        optional = {"id"} | ({"answer"} if has_other_gold or not needs_answers else set())
        wanted = {
            column: f"columns.{role}" for column, role in columns.named().items() if column not in optional
        }
        for name, key in self.expected.items():
            wanted[columns.header_for(name)] = key
        return next(((column, key) for column, key in wanted.items() if not sheet.has(column)), None)

    def _with_evident_columns(self, sheet: Sheet, loading: Loading) -> Columns:
        """The named columns, with the evidence of a sheet that `evalkit generate` or Ragas wrote."""
        own = self.columns
        found: dict[str, Any] = {}
        if all(map(sheet.has, (*GENERATED_COLUMNS, WRITER_COLUMN))):
            found = {"evidence": "evidence", "slices": {"kind": "kind"}}
            if self.has_documents:  # with no folder to match them to, a system's ids are unlikely to be these
                found |= {"documents": "documents", "pages": "pages"}
        elif not own.evidence and QUOTE_COLUMN not in own.named() and sheet.fills(QUOTE_COLUMN):
            found = {"evidence": QUOTE_COLUMN}
            loading.notes.append(f"{sheet.name} was read with benchmark.columns.evidence={QUOTE_COLUMN}.")
        return own.model_copy(update={role: name for role, name in found.items() if not getattr(own, role)})

    def columns_of(self, sheet: Sheet, loading: Loading) -> Columns:
        """The columns that were named or, if the sheet lacks the default ones, those of the tool that wrote it."""
        own, default = self._with_evident_columns(sheet, loading), Columns()
        if (missing := self._missing_column(sheet, own)) is None:
            return own
        for layout in GOLD_LAYOUTS:
            found: dict[str, Any] = {
                role: [column] if role == "answer" else column
                for role, column in layout._asdict().items()
                if role != "tool"
                and column
                and getattr(own, role) == getattr(default, role)
                and sheet.has(column)
            }
            if self.has_documents:  # those are ids of chunks, and not of the folder's files
                found.pop("documents", None)
            columns = own.model_copy(update=found)
            has_gold = sheet.has(layout.answer) or "documents" in found or own.evidence
            if has_gold and columns.question == layout.question and not self._missing_column(sheet, columns):
                keys = " ".join(f"benchmark.columns.{role}={getattr(layout, role)}" for role in found)
                loading.notes.append(
                    f"{sheet.name} has the columns of {layout.tool}, and was read with {keys}."
                )
                return columns
        if not loading.needs_answers and (missing := self._missing_column(sheet, own, False)) is None:
            return own
        column, key = missing
        without_gold = " With no gold, set it to null." if key == "columns.answer" else ""
        raise ConfigError(
            f"{sheet.path} has no column '{column}'. Name yours with benchmark.{key}.{without_gold} "
            f"{suggest(column, sheet.paths())}"
        )
