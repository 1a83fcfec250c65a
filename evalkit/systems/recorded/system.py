"""Replies that were recorded earlier, as the system."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace
from pydantic import Field

from evalkit.benchmarks.tables.sheets import SUFFIXES
from evalkit.calls import Estimate
from evalkit.errors import Caution, ConfigError, some
from evalkit.records import Failure, Question, Reply
from evalkit.settings import UserPath
from evalkit.store.files import file_sha256, readable_name
from evalkit.store.run_folder import RunFolder
from evalkit.store.trec import is_run, read_run
from evalkit.systems.base import System, Turn
from evalkit.systems.recorded.matching import Match, Matching
from evalkit.systems.recorded.reading import RecordedRow, RecordingColumns, RecordingReader
from evalkit.systems.recorded.runs import is_run_folder, rows_of_run
from evalkit.systems.reranking import Rerankable

_NOTHING_FOUND = Reply(passages=[], reused=True)


class Recorded(Rerankable, System):
    """Plays back a table of replies, a TREC run, or an arm of a run folder."""

    path: UserPath
    """The recording: a table of replies, a TREC run, or a run folder."""
    encoding: str = "utf-8"
    """The file's text encoding."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""
    columns: RecordingColumns = Field(default_factory=RecordingColumns)
    """Which column holds what, where the usual headers are not found."""
    match: Match = "auto"
    """How rows are matched to cases; `auto` takes the first of `id`, `question` and `row` that the file allows."""
    arm: str | None = None
    """The arm to play back from a run folder; by default, the last that has a system."""

    uses_model: ClassVar[bool] = False

    @property
    def _name(self) -> str:
        return readable_name(self.path.name)

    @cached_property
    def _file(self) -> Path:
        return RunFolder(self.path).journal if is_run_folder(self.path) else self.path

    def describe(self) -> str:
        return f"replies recorded in {self._name}"

    def preflight(self) -> None:
        if not self._file.is_file():
            raise ConfigError(
                f"{self.path} is not a file. A recording has rows of id and reply, or is a run folder."
            )

    def origin(self) -> str | None:
        return file_sha256(self._file) if self._file.is_file() else None

    def shows_passages(self) -> bool:
        return any(row.reply.passages is not None for row in self._rows)

    @cached_property
    def _is_trec_run(self) -> bool:
        suffix = self._file.suffix.lower()
        return self.role.task == "search" and (
            is_run(self.path) if suffix == ".tsv" else suffix not in SUFFIXES
        )

    @cached_property
    def _rows(self) -> list[RecordedRow]:
        if is_run_folder(self.path):
            return rows_of_run(self.path, self.arm, f"{self.role.section}.arm")
        if self._is_trec_run:
            rankings = enumerate(read_run(self.path, self.setup.warn).items(), 1)
            return [
                RecordedRow(n, query, "", "", 0, Reply(passages=found, reused=True))
                for n, (query, found) in rankings
            ]
        answering = self.role.task == "answer"
        reader = RecordingReader(
            self.path, self.columns, self.role.section, self.encoding, self.sheet, answering
        )
        gold_columns = [
            column for path, column in self.setup.questions.gold_columns if path.samefile(self.path)
        ]
        rows = reader.rows(gold_columns, self.setup.questions.texts.values())
        for note in reader.notes:
            self.setup.warn(note)
        return rows

    @cached_property
    def _matching(self) -> Matching:
        if not self._rows:
            raise ConfigError(f"{self.path} holds no reply.")
        return Matching(self._rows, self.setup.questions.texts, self.match, self._name, self.role.section)

    @cached_property
    def _missing(self) -> list[str]:
        return [case for case in self.setup.questions.asked if not self._matching.reply(case, 0)]

    @cached_property
    def _mismatch(self) -> tuple[set[str], str]:
        return self._matching.mismatch(self._missing) or (set(), "")

    async def survey(self) -> Estimate:
        self.preflight()
        matching, warn, (mismatched, advice) = self._matching, self.setup.warn, self._mismatch
        self.setup.state.facts["sha256"] = file_sha256(self._file)
        if self.match == "auto" and matching.by != "id":
            how = "by their questions" if matching.by == "question" else "in order"
            warn(f"{self._name} has no ids, so its rows were matched to the cases {how}.")
        if mismatched:
            warn(advice)
        elif matching.unused:
            examples = some(map(matching.label, matching.unused))
            warn(
                f"{len(matching.unused):,} entries of {self._name} match no case, and were not used: {examples}."
            )
        if absent := [f"'{case}'" for case in self._missing if case not in mismatched]:
            outcome = "count as having found nothing" if self._is_trec_run else "fail"
            warn(Caution(f"{len(absent):,} cases are not in {self._name}, and {outcome}: {some(absent)}."))
        if matching.repeats > self.setup.questions.repeats:
            warn(
                f"{self._name} has {matching.repeats} repeats. To use them all, set run.repeats={matching.repeats}."
            )
        return Estimate()

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        reply = await (self.answer if self.role.task == "answer" else self.search)(question, turn)
        return Estimate(paid=1, reply=reply if isinstance(reply, Reply) else Reply())

    def ranking_limit(self) -> int | None:
        return self.top_k if self.role.task == "search" else None

    def _lacks(self, what: str, question: Question) -> Failure:
        mismatched, advice = self._mismatch
        reason = advice if question.id in mismatched else f"{self._name} has no {what} for this case."
        return Failure(reason, permanent=True)

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        reply = self._matching.reply(question.id, 0 if self._is_trec_run else turn.caller.repeat)
        if self._is_trec_run and reply is None and question.id not in self._mismatch[0]:
            reply = _NOTHING_FOUND  # a run lists nothing for a query that found nothing
        if reply is None or reply.passages is None:
            return self._lacks("passages", question)
        return replace(reply, passages=reply.passages[: self.depth if self.rerank else self.top_k])

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        reply = self._matching.reply(question.id, turn.caller.repeat)
        return reply if reply and (reply.text.strip() or reply.truncated) else self._lacks("reply", question)
