"""The answers that a job has so far."""

from collections import defaultdict
from collections.abc import Iterator

from evalkit.benchmarks.dataset import Conversation
from evalkit.engine.arms import RunningArm
from evalkit.records import Case, Entry, Failure, Reply
from evalkit.store.journal import Journal, latest_answers


class Answers:
    """The latest answer for each arm, case and repeat. It starts from the journal, and writes through to it.

    The answers are as they were saved, with any secret masked.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._latest: dict[tuple[str, int], dict[str | None, Entry]] = defaultdict(dict)  # by arm and repeat
        for entry in latest_answers(journal.entries).values():
            self._latest[entry.arm, entry.repeat][entry.case] = entry

    def __iter__(self) -> Iterator[Entry]:
        return (entry for by_case in self._latest.values() for entry in by_case.values())

    def __len__(self) -> int:
        return sum(map(len, self._latest.values()))

    def get(self, arm: str, case: str, repeat: int) -> Entry | None:
        return self._latest[arm, repeat].get(case)

    def of_parent(self, arm: RunningArm, case: Case, repeat: int) -> Entry | None:
        """The answer of the arm whose passages this one is given."""
        return self.get(arm.parent.name, case.id, repeat) if arm.parent else None

    def save(self, arm: str, case: Case, repeat: int, session: str, outcome: Reply | Failure) -> None:
        """Journal an answer. `session` is the id of this attempt at the case's conversation."""
        reply, failure = (outcome, None) if isinstance(outcome, Reply) else (None, outcome)
        in_session = session if case.question.conversation else None
        entry = Entry("answer", arm, case.id, repeat, session=in_session, reply=reply, failure=failure)
        self._latest[arm, repeat][case.id] = self._journal.append(entry)

    def forget(self, arm: str, case: str, repeat: int) -> None:
        """Have the case asked again. Its entry stays in the journal, where the next one will supersede it."""
        self._latest[arm, repeat].pop(case, None)

    def is_settled(self, arm: RunningArm, conversation: Conversation, repeat: int) -> bool:
        """True if nothing is left to ask: each turn was answered or failed for good, all in one session."""
        if arm.skipped and not any(map(arm.applies_to, conversation)):
            return True
        sessions = set()
        for case in conversation:
            entry = self.get(arm.name, case.id, repeat)
            if entry is None or (entry.failure and not entry.failure.permanent):
                return False
            sessions.add(entry.session)
        return len(sessions) == 1
