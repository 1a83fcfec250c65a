"""Which of a recording's rows answers which case."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from evalkit.benchmarks.document_names import loose_id
from evalkit.errors import ConfigError
from evalkit.records import Reply
from evalkit.store.trec import trec_id
from evalkit.systems.recorded.reading import RecordedRow
from evalkit.text.matching import normalise

Match = Literal["auto", "id", "loose_id", "question", "row"]


def _loose_key_for(names: Iterable[str]) -> Callable[[str], str]:
    """`loose_id`, also without a prefix that all these ids have, as in q1, q2, ..."""
    prefixes = {re.sub(r"\d.*", "", name, flags=re.DOTALL) for name in names}
    prefix = prefixes.pop() if len(prefixes) == 1 else ""
    return lambda name: loose_id(name.removeprefix(prefix) or name)


class Matching:
    """A recording's rows, matched to the cases of `questions`, which gives each one's text by its id."""

    def __init__(
        self, rows: list[RecordedRow], questions: Mapping[str, str], match: Match, file: str, section: str
    ) -> None:
        self._questions, self._file, self._section = questions, file, section
        self._key = f"{section}.match"
        # Repeats count from 0 here, whether the recording's count from 0 or from 1.
        repeats = {repeat: index for index, repeat in enumerate(sorted({row.repeat for row in rows}))}
        self._rows = [row._replace(repeat=repeats[row.repeat]) for row in rows]
        self.repeats = len(repeats)
        self.by = self._usual_match() if match == "auto" else match
        self._found = self._match(self.by)
        if match == "auto" and self.by == "id":
            self._refuse_shifted_ids()
        used = {id(row) for row in self._found.values()}
        self.unused = [row for row in self._rows if id(row) not in used]

    def reply(self, case: str, repeat: int) -> Reply | None:
        row = self._found.get((case, repeat))
        return row.reply if row else None

    def label(self, row: RecordedRow) -> str:
        return f"'{row.id}'" if self.by in ("id", "loose_id") else f"'{row.question[:60]}'"

    def _usual_match(self) -> Match:
        if any(row.id for row in self._rows):
            return "id"
        return "question" if any(row.question for row in self._rows) else "row"

    def _match(self, by: Match) -> dict[tuple[str, int], RecordedRow]:
        if by == "row":
            return self._by_row()
        if by == "question":
            return self._by_question()
        return self._by_id(*self._loose_keys()) if by == "loose_id" else self._by_id(trec_id, trec_id)

    def _loose_keys(self) -> tuple[Callable[[str], str], Callable[[str], str]]:
        """For the recording's ids, and for the cases'."""
        return _loose_key_for(row.id for row in self._rows), _loose_key_for(self._questions)

    def _by_id(
        self, key_of: Callable[[str], str], key_of_case: Callable[[str], str]
    ) -> dict[tuple[str, int], RecordedRow]:
        rows: dict[tuple[str, int], RecordedRow] = {}
        for row in self._rows:
            if not row.id:
                raise ConfigError(
                    f"{self._file}, row {row.number}: the id is empty. Fill it in, or delete the row."
                )
            name = f"{row.task}/{row.id}" if row.task else row.id
            if (other := rows.setdefault((key_of(name), row.repeat), row)) is not row:
                raise self._repeated(row, other, name)
        for row in (row for row in self._rows if row.task):  # the cases' ids may leave the task out
            rows.setdefault((key_of(row.id), row.repeat), row)
        keys = (
            (case, key_of_case(case), repeat) for case in self._questions for repeat in range(self.repeats)
        )
        return {(case, repeat): rows[key, repeat] for case, key, repeat in keys if (key, repeat) in rows}

    def _by_question(self) -> dict[tuple[str, int], RecordedRow]:
        """Match rows by their question's text. One that the cases ask several times is answered in the same order."""
        cases: dict[str, list[str]] = {}
        for case, text in self._questions.items():
            cases.setdefault(normalise(text), []).append(case)
        found: dict[tuple[str, int], RecordedRow] = {}
        seen: Counter[tuple[str, int]] = Counter()
        for row in self._rows:
            text = normalise(row.question)
            asking = cases.get(text, [])
            if asking and seen[text, row.repeat] == len(asking):
                raise self._repeated(row, found[asking[0], row.repeat], row.question[:60])
            if asking:
                found[asking[seen[text, row.repeat]], row.repeat] = row
                seen[text, row.repeat] += 1
        return found

    def _by_row(self) -> dict[tuple[str, int], RecordedRow]:
        found: dict[tuple[str, int], RecordedRow] = {}
        for repeat in range(self.repeats):
            rows = [row for row in self._rows if row.repeat == repeat]
            if len(rows) != len(self._questions):
                raise ConfigError(
                    f"{self._file} has {len(rows):,} rows for {len(self._questions):,} cases, so they cannot be "
                    f"matched in order. Give it a column of ids or questions: {self._section}.columns.id=HEADER."
                )
            found |= {(case, repeat): row for case, row in zip(self._questions, rows, strict=True)}
        return found

    def _repeated(self, row: RecordedRow, other: RecordedRow, name: str) -> ConfigError:
        return ConfigError(
            f"{self._file} has two replies for '{name}', in rows {other.number} and {row.number}. "
            "Keep one, or number them in a column headed repeat. A ranking goes in one row, as a list, or in a TREC run."
        )

    def _refuse_shifted_ids(self) -> None:
        """Refuse ids that match but mean other cases, which would score each reply against the wrong gold."""
        asked = {normalise(text) for text in self._questions.values()} if self._rows[0].question else set()
        for (case, _), row in self._found.items() if asked else ():
            recorded_question = normalise(row.question)
            if recorded_question in asked and recorded_question != normalise(self._questions[case]):
                raise ConfigError(
                    f"{self._file}, row {row.number}: its id '{row.id}' is that of '{self._questions[case][:60]}', but "
                    f"its question is '{row.question[:60]}'. Set {self._key}=question, or {self._key}=id if that is meant."
                )
        count = len(self._questions)
        recorded, from_0, from_1 = {row.id for row in self._rows}, range(count), range(1, count + 1)
        for theirs, ours in ((from_0, from_1), (from_1, from_0)):
            if (
                count > 1
                and recorded == set(map(str, theirs))
                and self._questions.keys() == set(map(str, ours))
            ):
                raise ConfigError(
                    f"The ids of {self._file} run from '{theirs[0]}' to '{theirs[-1]}', and the cases' from "
                    f"'{ours[0]}' to '{ours[-1]}'. Set {self._key}=row to match them in order, or {self._key}=id."
                )

    def mismatch(self, missing: list[str]) -> tuple[set[str], str] | None:
        """Of the cases that have no row, those that only a fault in the set-up explains; and its remedy."""
        if not missing or not self.unused:
            return None
        theirs, ours = self._loose_keys()
        alike = {theirs(row.id): row for row in self.unused if self.by == "id"}
        if near := [case for case in missing if ours(case) in alike]:
            return set(near), self._advice(near[0], alike[ours(near[0])], "loose_id")
        if self._found:
            return None
        asked = set(map(normalise, self._questions.values()))
        if self.by != "question" and any(normalise(row.question) in asked for row in self.unused):
            return set(missing), self._advice(missing[0], self.unused[0], "question")
        return set(missing), self._advice(missing[0], self.unused[0], "row")

    def _advice(self, case: str, row: RecordedRow, remedy: Match) -> str:
        by_question = self.by == "question"
        ours = self._questions[case][:60] if by_question else case
        how = {
            "loose_id": "To ignore letter case, leading zeros, a final .0 and a common prefix",
            "question": "To match them by their questions",
            "row": "Check that the file is of this benchmark. If it has a row for each case, in the same order",
        }[remedy]
        return (
            f"The {'questions' if by_question else 'ids'} of {self._file} do not match the cases': it has "
            f"{self.label(row)}, and they have '{ours}'. {how}, set {self._key}={remedy}."
        )
