"""The questions in a service's logs. They have no gold."""

from collections.abc import Iterator

from pydantic import Field

from evalkit.benchmarks.base import Benchmark, Loading
from evalkit.benchmarks.tables.columns import Named, slices_of
from evalkit.benchmarks.tables.layouts import LOG_COLUMNS
from evalkit.benchmarks.tables.rows import Row, Sheet
from evalkit.benchmarks.tables.sheets import SheetReader
from evalkit.errors import ConfigError, some, suggest
from evalkit.records import Case, Gold, Question
from evalkit.settings import Settings, UserPath
from evalkit.text.cells import as_text, flattened


class LogColumns(Settings):
    """`benchmark.columns`. A role that is not set is looked for under its usual names."""

    id: str | None = None
    """The column that holds each row's id."""
    question: str | None = None
    """The column that holds what the user asked."""
    # conf/benchmark/logs.yaml hands these two to the system, which plays them back.
    answer: str | None = None
    """The column that holds what the service answered."""
    contexts: str | None = None
    """The column that holds the retrieved text, or a list of texts or of objects with a `text`."""
    slices: Named = {}
    """Columns by which the results are broken down, as a list or as `name: column`."""


class Logs(Benchmark):
    """A case for each row. Questions may repeat, and rows that have none are counted and left out."""

    path: UserPath
    """The file of logs, with a row for each question."""
    columns: LogColumns = Field(default_factory=LogColumns)
    """Which column holds what, where the usual headers are not found."""
    encoding: str = "utf-8"
    """The file's text encoding."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""

    def cases(self, loading: Loading) -> Iterator[Case]:
        if not self.path.is_file():
            raise ConfigError(
                f"{self.path} is not a file. Logs are a table of questions, answers and contexts."
            )
        named = self.columns
        usual = [named.question] if named.question else LOG_COLUMNS["question"]
        others = filter(None, (named.id, named.answer, named.contexts))
        reader = SheetReader([usual[0], *others], "benchmark", self.encoding, self.sheet, alternatives=usual)
        sheet = Sheet(self.path, list(reader.rows(self.path)))
        if not sheet.rows:
            raise ConfigError(f"{self.path} has no rows.")
        question = next(filter(sheet.has, usual), usual[0])
        slices = [("slices", column) for column in named.slices.values()]
        for key, column in [("question", question), ("id", named.id), *slices]:
            if column and not sheet.has(column):
                raise ConfigError(
                    f"{self.path} has no column '{column}'. Name yours with benchmark.columns.{key}=HEADER. "
                    f"{suggest(column, sheet.paths())}"
                )
        loading.notes += reader.notes
        if question not in ("question", named.question):
            loading.notes.append(f"{sheet.name} was read with benchmark.columns.question={question}.")
        for name, (number, cells) in zip(self._ids(sheet, loading), sheet.rows, strict=True):
            row = Row(cells)
            text = "\n".join(map(as_text, flattened(row.raw(question)))).strip()
            try:
                yield Case(Question(name, text), Gold(), slices_of(row, named.slices), row=cells)
            except ValueError as problem:
                raise ConfigError(f"{sheet.name}, row {number}: {problem}.") from None

    def _ids(self, sheet: Sheet, loading: Loading) -> list[str]:
        """The log's own ids, if each row has its own. Otherwise the rows' numbers in the file."""
        column = self.columns.id or "id"
        own = [as_text(cell) for _, cell in sheet.values(column)]
        if len(set(own) - {""}) == len(sheet.rows):
            return own
        if any(own):
            loading.notes.append(f"Column '{column}' repeats or has gaps, so the rows go by their numbers.")
        return [f"row {number}" for number, _ in sheet.rows]

    def sample(self, cases: list[Case], loading: Loading) -> list[Case]:
        blank = [case.id for case in cases if not case.question.text]
        loading.dropped("blank", len(blank), f"they have no question ({some(blank)})")
        return super().sample([case for case in cases if case.question.text], loading)
