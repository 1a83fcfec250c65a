"""A cap on spending that counts calls in flight."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from evalkit.calls.shared_ledger import Others, SharedLedger
from evalkit.errors import Stopped
from evalkit.store.attempts import AttemptLog
from evalkit.text.figures import money

_ROUNDING_USD = 1e-12
_POLL_S = 0.2  # while other jobs hold the money
_LEASE_S = 1.0


@dataclass(slots=True)
class Reservation:
    """Money set aside for one piece of work, and not yet spent."""

    left: float
    committed: float = 0.0  # to calls in flight


def budget_reached(cap_usd: float, billed_usd: float, assumed_usd: float, next_usd: float) -> str:
    """Why work stopped at a cap, and how to go on."""
    facts, release = [f"{money(billed_usd)} is billed"], ""
    if assumed_usd:
        facts.append(f"{money(assumed_usd)} is assumed for attempts whose cost was never reported")
        release = " If your provider did not bill those attempts, add run.release_assumed=true instead."
    if next_usd:
        facts.append(f"and the next step could cost up to {money(next_usd)}")
    return (
        f"The budget of ${cap_usd:g} is reached: {', '.join(facts)}. "
        f"To go on, add a higher run.budget_usd=... to the resume command.{release}"
    )


class Budget:
    """A spending cap. Work is `reserve`d, each attempt is `commit`ted, and it is then `settle`d.

    What is spent, or assumed to be, is read from the log of `attempts`. Jobs that share a cap share a `ledger`.
    Each then leases a part of what is free for a moment, so that a call needs no lock and no file.
    """

    def __init__(
        self, cap_usd: float, attempts: AttemptLog | None = None, ledger: SharedLedger | None = None
    ) -> None:
        self.cap_usd = cap_usd
        self.attempts = attempts or AttemptLog()
        self._refused_usd: float | None = None
        self._ledger = ledger
        self._others = ledger.others_at_start if ledger else Others()
        self._allowance = 0.0 if ledger else cap_usd  # the most that this job may have spent and set aside
        self._held = 0.0
        self._refused_lease_at = -_POLL_S
        self._lease_timer: asyncio.TimerHandle | None = None
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()
        self._in_flight = self._topping_up = 0

    @property
    def gone_usd(self) -> float:
        """This job's billed and assumed spending."""
        return self.attempts.billed_usd + self.attempts.assumed_usd

    def _set_aside(self, amount: float) -> bool:
        """Add to the money that is held. False if that must wait for other work to end."""
        wanted = self.gone_usd + self._held + amount - _ROUNDING_USD
        if self._ledger and wanted > self._allowance and time.monotonic() - self._refused_lease_at >= _POLL_S:
            self._lease(amount)
        if self._others.gone + self.gone_usd + amount - _ROUNDING_USD > self.cap_usd:
            raise self._refusal(amount)
        if wanted > self._allowance:
            return False
        self._held += amount
        return True

    def _lease(self, amount: float | None) -> None:
        """Write this job's account, and lease `amount` and more if it is free. None gives back what is unused."""
        assert self._ledger
        with self._ledger.opened() as (self._others, own):
            free = self.cap_usd - self._others.gone - self._others.held - self.gone_usd - self._held
            own.held = self._held
            if amount is not None and free + _ROUNDING_USD >= amount:
                own.held += amount + max(0.0, free - amount) / 4
            elif amount is not None:
                self._refused_lease_at = time.monotonic()
        self._allowance = self.gone_usd + own.held
        if own.held > _ROUNDING_USD and not self._lease_timer:
            self._lease_timer = asyncio.get_running_loop().call_later(_LEASE_S, self._end_lease)

    def _end_lease(self) -> None:
        self._lease_timer = None
        with suppress(OSError):  # the lease then stands, and the next write stops the run
            self._lease(None)

    def is_far_from_cap(self, bound: float) -> bool:
        """True if half of the cap would still be free, with this bound set aside too."""
        taken = self._others.gone + self._others.held + self.gone_usd + self._held
        return taken + self.scaled(bound) <= self.cap_usd / 2

    @property
    def is_reached(self) -> bool:
        return self._refused_usd is not None

    def why_reached(self) -> str:
        """The message for a budget that is reached, with the sums as they now stand."""
        billed, assumed = (
            self.attempts.billed_usd + self._others.billed,
            self.attempts.assumed_usd + self._others.assumed,
        )
        return budget_reached(self.cap_usd, billed, assumed, self._refused_usd or 0.0)

    def _refusal(self, amount: float) -> Stopped:
        self._refused_usd = self._refused_usd or amount
        return Stopped(self.why_reached())

    @asynccontextmanager
    async def reserve(self, bound: float) -> AsyncIterator[Reservation]:
        """Set money aside for a piece of work, or raise `Stopped` if the cap cannot cover it.

        Work is admitted in order of arrival, so that what was done is a prefix of the run's random order.
        """
        async with self._queue:
            if self.is_reached:
                raise self._refusal(self.scaled(bound))
            while self._topping_up or not self._set_aside(amount := self.scaled(bound)):
                await self._wait_for_money()
        reservation = Reservation(amount)
        try:
            yield reservation
        finally:
            self._held -= reservation.left
            self._released.set()

    def scaled(self, bound: float) -> float:
        """A bound, raised by as much as any reported cost has passed its own.

        Until this job has a cost to go by, those of the other jobs stand in.
        """
        return bound * (self.attempts.overrun if self.attempts.billed_usd else self._others.overrun)

    async def _wait_for_money(self) -> None:
        self._released.clear()
        other_jobs = asyncio.get_running_loop().call_later(_POLL_S, self._released.set)
        await self._released.wait()
        other_jobs.cancel()

    async def commit(self, reservation: Reservation, bound: float) -> float:
        """Mark money as in flight before an attempt, and return how much. The reservation is topped up if short."""
        amount = self.scaled(bound)
        short = amount - (reservation.left - reservation.committed)
        if short > _ROUNDING_USD:
            self._topping_up += 1
            patient_until = time.monotonic() + (3 * _LEASE_S if self._ledger else 0)  # for leases to end
            try:
                while not self._set_aside(short):
                    # With nothing in flight, the rest is held by work that is waiting too.
                    if not self._in_flight and time.monotonic() >= patient_until:
                        raise self._refusal(short)
                    await self._wait_for_money()
            finally:
                self._topping_up -= 1
            reservation.left += short
        reservation.committed += amount
        self._in_flight += 1
        return amount

    def settle(self, reservation: Reservation, committed: float, cost: float | None) -> None:
        """End an attempt for which `committed` was in flight. With no `cost`, all of that is assumed spent."""
        reservation.committed -= committed
        used = min(committed if cost is None else cost, reservation.left - reservation.committed)
        reservation.left -= used
        self._held -= used
        self._in_flight -= 1
        self._released.set()

    def close(self) -> None:
        if self._lease_timer:
            self._lease_timer.cancel()
        if self._ledger:
            self._ledger.close()
