"""The answers and contexts in a service's logs, as the system."""

from collections.abc import Collection
from functools import cached_property

from evalkit.benchmarks.tables.layouts import LOG_COLUMNS
from evalkit.errors import ConfigError, suggest
from evalkit.systems.passages import looks_like_text, names_a_file
from evalkit.systems.recorded.matching import Match
from evalkit.systems.recorded.reading import RANKINGS, RecordedRow, RecordingReader
from evalkit.systems.recorded.system import Recorded

_KEYS = {"reply": "answer", "passages": "contexts", "passage_texts": "contexts"}  # under benchmark.columns


class _LogReader(RecordingReader):
    """Reads only the answers, the contexts and what is named: a log's other columns may hold anything."""

    def _leading_names(self) -> list[str]:
        return [*LOG_COLUMNS["reply"], *LOG_COLUMNS["question"]]

    def _usual_names(self, role: str, gold_keys: set[str]) -> list[str]:
        is_ranking_named = any(getattr(self._named, name) for name in RANKINGS)
        return (
            list(LOG_COLUMNS[role])
            if role == "reply" or (role == "passages" and not is_ranking_named)
            else []
        )

    def _key_of(self, role: str) -> str:
        return f"benchmark.columns.{_KEYS[role]}" if role in _KEYS else super()._key_of(role)

    def _find_columns(self, gold_keys: set[str], questions: Collection[str]) -> None:
        super()._find_columns(gold_keys, ())
        if self._columns.keys().isdisjoint(RANKINGS):
            raise self._no_column("passages", "contexts")

    def _decide_what_passages_are(self) -> None:
        """Texts, however short, unless they are the names of files or are ids."""
        strings = self._sampled_strings()
        self._passages_are_text = not strings or 2 * sum(map(_is_a_name, strings)) <= len(strings)

    def other_columns(self) -> str:
        return suggest("contexts", self._sheet.paths() - set(self._columns.values()))


def _is_a_name(text: str) -> bool:
    return not looks_like_text(text) and (names_a_file(text) or (text.isascii() and len(text.split()) == 1))


class Logged(Recorded):
    """Plays a log back, row by row."""

    match: Match = "row"

    def describe(self) -> str:
        return f"the answers logged in {self._name}"

    @cached_property
    def _rows(self) -> list[RecordedRow]:
        reader = _LogReader(self.path, self.columns, "benchmark", self.encoding, self.sheet, answering=True)
        rows = reader.rows((), ())
        passages = [passage for row in rows for passage in row.reply.passages or ()]
        if passages and not any(passage.text for passage in passages):
            raise ConfigError(
                f"The contexts in {self._name} are names or ids, such as '{passages[0].document[:60]}', and an audit "
                f"reads their text. Name its column with benchmark.columns.contexts=HEADER. {reader.other_columns()}"
            )
        for note in reader.notes:
            self.setup.warn(note)
        return rows
