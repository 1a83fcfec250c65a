"""`attempts.jsonl`: each attempt at a paid call, written before it is sent. All spending is added up from it."""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from evalkit.records import Entry
from evalkit.store.files import AppendLog, write_file
from evalkit.store.journal import read_entries, read_rows
from evalkit.store.ledger import recorded_total

ATTEMPTS = "attempts.jsonl"
_OVERRUN_MARGIN = 1.1


class _Row(Struct, tag_field="event", tag=str.lower, omit_defaults=True, gc=False):
    pass


class Sent(_Row):
    """An attempt is about to be sent. If no `Ended` follows, its process died first."""

    attempt: int
    arm: str
    case: str | None = None
    bound_usd: float = 0.0
    is_priced: bool = True  # False: the bound is only the highest cost that its arm's unpriced calls have had
    batched: bool = False  # it is in a batch, so it can still end after its process has


class Ended(_Row):
    """How an attempt ended. A `lost` one, such as on a dropped connection, may never have been run."""

    attempt: int
    outcome: Literal["reply", "failure", "lost"]
    cost_usd: float | None = None
    overrun: float | None = None  # its cost as a multiple of its bound, if that is over 1
    reason: str = ""


class Spending(_Row):
    """Money that was spent. As a row, it adds spending that no attempt in the log accounts for."""

    arm: str = ""
    billed_usd: float = 0.0  # the costs that were reported, or worked out from reported tokens
    assumed_usd: float = 0.0  # the most that the attempts with no such cost can have come to
    assumed_attempts: int = 0
    unknown_costs: int = 0  # calls that certainly ran, at a cost that nobody reported
    released_usd: float = 0.0  # assumed once, until the user said that it was not billed

    @property
    def spent_usd(self) -> float | None:
        """What was billed, or None if a call certainly added an unknown amount to that."""
        return None if self.unknown_costs else self.billed_usd


class Released(_Row):
    """The user has said that what was assumed until now was not billed."""


Row = Sent | Ended | Spending | Released


def total(parts: Iterable[Spending]) -> Spending:
    """Add some spending up. The sums are exact, so the order makes no difference."""
    parts = list(parts)
    return Spending(
        "",
        math.fsum(part.billed_usd for part in parts),
        math.fsum(part.assumed_usd for part in parts),
        sum(part.assumed_attempts for part in parts),
        sum(part.unknown_costs for part in parts),
        math.fsum(part.released_usd for part in parts),
    )


@dataclass
class _Tally:
    costs: array = field(default_factory=lambda: array("d"))
    bounds_usd: float = 0.0
    assumed_attempts: int = 0
    unknown_costs: int = 0
    released_usd: float = 0.0


class AttemptLog:
    """A run's attempts and their running totals. With no folder, they are kept in memory only."""

    def __init__(
        self, folder: Path | None = None, entries: list[Entry] | None = None, *, read_only: bool = False
    ) -> None:
        """`entries` are those of the folder's journal, if they have been read already."""
        self.highest_unpriced: dict[str, float] = {}  # by arm
        self.folder = folder
        self.awaited: dict[int, Sent] = {}  # in batches that nobody is following; they count as assumed
        self.billed_usd = 0.0
        self.overrun = 1.0  # what bounds must be multiplied by to cover the costs that were reported
        self._bounds_usd = self._awaited_usd = 0.0
        self._tallies: dict[str, _Tally] = {}
        self._in_flight: dict[int, Sent] = {}
        self._last_number = 0
        self._log: AppendLog | None = None
        if folder is None:
            return
        path = folder / ATTEMPTS
        is_logged = path.exists()
        journalled = list(spending_in(read_entries(folder / "replies.jsonl") if entries is None else entries))
        for row in (
            read_rows(path, Row, repair=not read_only) if is_logged else _of_format_1(folder, journalled)
        ):
            self._apply(row)
        self._give_up_on_those_in_flight()
        if not read_only:
            if not is_logged:
                write_spending(folder, self.by_arm().values())
            self._log = AppendLog(path)
        for missing in self._missing(journalled):
            self.append(missing)

    def _missing(self, journalled: list[Spending]) -> list[Spending]:
        """What the journal proves was billed, and a log that was cut off lacks."""
        missing = []
        for arm in {row.arm for row in journalled}:
            proven = [row.billed_usd for row in journalled if row.arm == arm and row.billed_usd]
            logged = [cost for cost in self._tallies.get(arm, _Tally()).costs if cost]
            # By count too, since an answer's cost includes any of its calls that were reused.
            if len(logged) < len(proven) and (short := math.fsum(proven) - math.fsum(logged)) > 1e-9:
                missing.append(Spending(arm, short))
        return missing

    @property
    def assumed_usd(self) -> float:
        return self.overrun * (self._bounds_usd + self._awaited_usd)

    def by_arm(self) -> dict[str, Spending]:
        """Each arm's spending. What cannot be put down to an arm is under ""."""
        spent = {
            arm: Spending(
                arm,
                math.fsum(t.costs),
                self.overrun * t.bounds_usd,
                t.assumed_attempts,
                t.unknown_costs,
                t.released_usd,
            )
            for arm, t in self._tallies.items()
        }
        for arm in {sent.arm for sent in self.awaited.values()}:
            bounds = [sent.bound_usd for sent in self.awaited.values() if sent.arm == arm]
            awaited = Spending(arm, 0.0, self.overrun * math.fsum(bounds), len(bounds))
            spent[arm] = msgspec.structs.replace(total([spent.get(arm, Spending()), awaited]), arm=arm)
        return spent

    def total(self) -> Spending:
        return total(self.by_arm().values())

    def sent(
        self, arm: str, case: str | None, bound_usd: float, is_priced: bool, batched: bool = False
    ) -> int:
        """Note an attempt before it is sent, and return its number."""
        row = Sent(self._last_number + 1, arm, case, bound_usd, is_priced, batched)
        if self._log:
            self._log.append(row)
        self._apply(row)
        return row.attempt

    def append(self, row: Ended | Spending | Released) -> None:
        """Add a row. It counts in memory even if the disk is full."""
        self._apply(row)
        if self._log:
            self._log.append(row)

    def leave(self, number: int) -> None:
        """Stop following an attempt. Unless it is in a batch, which can be collected later, it is lost."""
        if self._in_flight[number].batched:
            self.awaited[number] = sent = self._in_flight.pop(number)
            self._awaited_usd += sent.bound_usd
        else:
            self._apply(Ended(number, "lost"))

    def close(self) -> None:
        if self._log:
            self._log.close()

    def _apply(self, row: Row) -> None:
        if isinstance(row, Sent):
            self._in_flight[row.attempt] = row
            self._last_number = row.attempt
        elif isinstance(row, Ended):
            if sent := self._in_flight.pop(row.attempt, None):
                self._end(sent, row)
            elif sent := self.awaited.pop(row.attempt, None):
                self._awaited_usd = self._awaited_usd - sent.bound_usd if self.awaited else 0.0
                self._end(sent, row)
        elif isinstance(row, Spending):
            self._add(row)
        else:
            self._give_up_on_those_in_flight()
            self._bounds_usd = 0.0
            for tally in self._tallies.values():
                tally.released_usd += self.overrun * tally.bounds_usd
                tally.bounds_usd, tally.assumed_attempts = 0.0, 0

    def _end(self, sent: Sent, ended: Ended) -> None:
        if ended.overrun:
            self.overrun = max(self.overrun, _OVERRUN_MARGIN * ended.overrun)
        if ended.cost_usd and not sent.is_priced:
            self.highest_unpriced[sent.arm] = max(ended.cost_usd, self.highest_unpriced.get(sent.arm, 0.0))
        if ended.cost_usd is not None:
            self._add(Spending(sent.arm, ended.cost_usd))
        else:
            has_bound, has_run = sent.bound_usd > 0, ended.outcome != "lost"
            self._add(Spending(sent.arm, 0.0, sent.bound_usd, int(has_bound), int(has_run)))

    def _add(self, spending: Spending) -> None:
        tally = self._tallies.get(spending.arm) or self._tallies.setdefault(spending.arm, _Tally())
        tally.costs.append(spending.billed_usd)
        tally.bounds_usd += spending.assumed_usd
        tally.assumed_attempts += spending.assumed_attempts
        tally.unknown_costs += spending.unknown_costs
        tally.released_usd += spending.released_usd
        self.billed_usd += spending.billed_usd
        self._bounds_usd += spending.assumed_usd

    def _give_up_on_those_in_flight(self) -> None:
        for number in list(self._in_flight):
            self.leave(number)


def spending_in(entries: Iterable[Entry]) -> Iterator[Spending]:
    """What the replies in a journal cost, leaving out those that were reused."""
    for entry in entries:
        if entry.reply and not entry.reply.reused:
            cost = entry.reply.usage.cost_usd
            yield Spending(entry.arm, cost or 0.0, unknown_costs=int(cost is None))


def _of_format_1(folder: Path, rows: list[Spending]) -> list[Spending]:
    """The spending of a run that has no log, as format 1's release wrote none. Its ledger held the assumed part."""
    assumed = recorded_total(folder) - total(rows).billed_usd
    return [*rows, Spending(assumed_usd=assumed, assumed_attempts=1)] if assumed > 1e-9 else rows


def write_spending(folder: Path, parts: Iterable[Spending]) -> None:
    """Start a folder's log with some totals, in place of any that it has."""
    write_file(folder / ATTEMPTS, msgspec.json.Encoder().encode_lines(list(parts)))


def spending_of(folders: Iterable[Path]) -> Spending:
    """What these run folders have spent in all."""
    return total(AttemptLog(folder, read_only=True).total() for folder in folders)
