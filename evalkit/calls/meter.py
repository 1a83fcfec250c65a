"""Accounting for each attempt at one call: in the budget, the log of attempts and the journal."""

from typing import Any, Literal

from evalkit.calls.budget import Reservation
from evalkit.calls.call import Call
from evalkit.calls.retry import CallError
from evalkit.calls.session import Session
from evalkit.errors import file_problem
from evalkit.records import Entry, Failure, Reply, Usage
from evalkit.store.attempts import Ended, Sent

_ROUNDING = 1 - 1e-9  # a cost that equals its bound is no overrun

Purpose = tuple[str, str | None, int, str | None]
"""The arm, case, repeat and cache key of a call."""


class Meter:
    """Commits money and writes the attempt down before it is sent, so that not even a kill can hide its cost."""

    def __init__(
        self, session: Session, call: Call[Any], reservation: Reservation | None, purpose: Purpose
    ) -> None:
        self._session, self._call, self._reservation, self._purpose = session, call, reservation, purpose
        self._unusable_before = session.unusable_replies.get(purpose, 0)
        self._bound = 0.0
        self._number: int | None = None  # of the attempt that is sent, and has not ended
        self._committed: float | None = None

    @classmethod
    def of_awaited(cls, session: Session, server: str, key: str, sent: Sent) -> "Meter":
        """A meter that ends an attempt which an earlier command put in a batch."""
        call = Call(server, None, key=key, bound_usd=sent.bound_usd)
        meter = cls(session, call, None, (sent.arm, sent.case, 0, key))
        meter._number = sent.attempt
        return meter

    async def sending(self) -> None:
        await self.commit()
        try:
            self._session.raise_if_stopped()
            self.note_sent()
        except BaseException:
            self._settle(0.0)
            raise

    async def commit(self) -> None:
        session = self._session
        self._bound = self._call.bound_usd or session.attempts.highest_unpriced.get(self._purpose[0], 0.0)
        if session.budget and self._reservation:
            self._committed = await session.budget.commit(self._reservation, self._bound)

    def note_sent(self, batched: bool = False) -> int:
        """Write the attempt down, and return its number."""
        arm, case, _, _ = self._purpose
        self._number = self._session.attempts.sent(arm, case, self._bound, self._call.bound_usd > 0, batched)
        return self._number

    def leave(self) -> None:
        """Stop waiting for an attempt. Its money is freed if it was never sent, and otherwise assumed spent."""
        if self._number is not None:
            self._session.attempts.leave(self._number)
        self._settle(0.0 if self._number is None else None)
        self._number = None

    def succeeded(self, result: Reply) -> None:
        self._end("reply", result.usage.cost_usd)

    def failed(self, error: CallError) -> None:
        usage = error.usage or Usage()
        cost = usage.cost_usd
        if cost is None and not error.maybe_billed:
            cost = 0.0
        is_lost = error.lost and not self._call.bills_failures
        self._end("lost" if is_lost else "failure", cost, error.reason[:200])
        if error.unusable or cost or (cost is None and not is_lost):
            arm, case, repeat, key = self._purpose
            reply, failure = Reply(usage=usage), Failure(error.reason)
            self._session.journal.append(
                Entry("retry", arm, case, repeat, key, None, reply, failure, error.unusable)
            )
        if error.unusable and error.action == "retry":
            self._limit_purchases(error)

    def _limit_purchases(self, error: CallError) -> None:
        """End the retries of a reply that keeps coming unusable. A resume buys it once more, and then gives up."""
        session = self._session
        session.unusable_replies[self._purpose] += 1
        most = session.endpoint(self._call.server).most_purchases()
        # If its arm has answered nothing, the fault is more likely the server's than this case's.
        if self._unusable_before >= most and session.journal.has_answered(arm=self._purpose[0]):
            error.action = "fail"
        elif session.unusable_replies[self._purpose] >= most:
            error.attempts = 1

    def _end(
        self, outcome: Literal["reply", "failure", "lost"], cost: float | None, reason: str = ""
    ) -> None:
        session, call = self._session, self._call
        overrun = cost / call.bound_usd if cost and 0 < call.bound_usd < cost * _ROUNDING else None
        number, self._number = self._number, None
        if number is None:  # it was left, and whoever collects its batch will end it
            return
        try:
            session.attempts.append(Ended(number, outcome, cost, overrun, reason))
        except OSError as error:  # the reply is paid for, and may yet be saved
            session.stop(file_problem(error))
        self._settle(cost)

    def _settle(self, cost: float | None) -> None:
        if self._session.budget and self._reservation and self._committed is not None:
            self._session.budget.settle(self._reservation, self._committed, cost)
        self._committed = None
