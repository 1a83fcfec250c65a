"""A cap on spending that counts calls in flight, and that several processes can share."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import Timeout

from evalkit.errors import Stopped
from evalkit.store.files import digest, file_lock, read_json, write_json


@dataclass(slots=True)
class Reservation:
    """Money set aside for one piece of work, and not yet spent."""

    left: float
    committed: float = 0.0  # to calls in flight


class Budget:
    """A spending cap. Work is `reserve`d, each attempt is `commit`ted, and its real cost is then `settle`d.

    The ledger is a file in `directory`, in which each job of a sweep has an `account`. With no directory it
    lasts only until the budget is closed. `spent_usd` is what the account's journal shows as spent before.
    """

    def __init__(
        self, cap_usd: float, directory: Path | None = None, account: str = "run", spent_usd: float = 0.0
    ) -> None:
        self.cap_usd = cap_usd
        self._resources = ExitStack()
        directory = directory or Path(self._resources.enter_context(TemporaryDirectory()))
        self._ledger = directory / "ledger.json"
        self._account = account
        self._lock = file_lock(directory / ".ledger.lock")
        self._resources.enter_context(file_lock(self._liveness_lock(account)))
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()
        self._reached = False
        self._in_flight = self._topping_up = 0
        self._overrun = 1.0  # how far a reported cost has passed its bound
        with self._accounts() as accounts:
            own = accounts.setdefault(account, {"spent": 0.0, "held": 0.0, "in_flight": 0.0})
            # Calls that were in flight when an earlier process died were probably billed.
            own.update(spent=max(own["spent"] + own["in_flight"], spent_usd), held=0.0, in_flight=0.0)

    def _liveness_lock(self, account: str) -> Path:
        """The lock file that an account's process holds for as long as it runs."""
        return self._ledger.with_name(f".ledger-{digest(account)[:12]}.lock")

    @contextmanager
    def _accounts(self) -> Iterator[dict[str, dict[str, float]]]:
        with self._lock:
            accounts = read_json(self._ledger) if self._ledger.exists() else {}
            yield accounts
            write_json(self._ledger, accounts)

    def _change(self, **amounts: float) -> None:
        with self._accounts() as accounts:
            for name, amount in amounts.items():
                accounts[self._account][name] += amount

    def _is_running(self, account: str) -> bool:
        try:
            with file_lock(self._liveness_lock(account)).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _set_aside(self, amount: float) -> bool:
        """Add to this account's held money. False if that must wait for other work to end."""
        with self._accounts() as accounts:
            gone = held = 0.0
            for name, account in accounts.items():
                gone += account["spent"]
                if account["held"] > 1e-9 and self._is_running(name):
                    held += account["held"]
                else:
                    gone += account["in_flight"]
            if gone + amount > self.cap_usd:
                raise self._refusal(amount)
            if gone + held + amount > self.cap_usd:
                return False
            accounts[self._account]["held"] += amount
            return True

    def _refusal(self, amount: float) -> Stopped:
        self._reached = True
        return Stopped(
            f"The budget of ${self.cap_usd:g} is reached: the next step could cost up to ${amount:.4f}. "
            "To go on, add a higher run.budget_usd=... to the resume command."
        )

    @asynccontextmanager
    async def reserve(self, amount: float) -> AsyncIterator[Reservation]:
        """Set money aside for a piece of work, or raise `Stopped` if the cap cannot cover it.

        Work is admitted in order of arrival, so that what was done is a prefix of the run's random order.
        """
        async with self._queue:
            amount *= self._overrun
            if self._reached:
                raise self._refusal(amount)
            while self._topping_up or not self._set_aside(amount):
                await self._wait_for_money()
        reservation = Reservation(amount)
        try:
            yield reservation
        finally:
            self._change(held=-reservation.left)
            self._released.set()

    async def _wait_for_money(self) -> None:
        self._released.clear()
        other_jobs = asyncio.get_running_loop().call_later(0.2, self._released.set)
        await self._released.wait()
        other_jobs.cancel()

    async def commit(self, reservation: Reservation, bound: float) -> None:
        """Mark money as in flight, before an attempt. After a billed failure, this tops the reservation up."""
        short = bound - (reservation.left - reservation.committed)
        if short > 1e-12:
            self._topping_up += 1
            try:
                while not self._set_aside(short):
                    if not self._in_flight:  # only work that is waiting too holds the rest
                        raise self._refusal(short)
                    await self._wait_for_money()
            finally:
                self._topping_up -= 1
            reservation.left += short
        reservation.committed += bound
        self._in_flight += 1
        self._change(in_flight=bound)

    def settle(self, reservation: Reservation, bound: float, cost: float) -> None:
        """Replace the `bound` that was committed for an attempt by what the attempt cost."""
        covered = min(cost, reservation.left)
        reservation.left -= covered
        reservation.committed -= bound
        self._in_flight -= 1
        if bound:
            self._overrun = max(self._overrun, 1.1 * cost / bound if cost > bound else 1.0)
        self._change(spent=cost, held=-covered, in_flight=-bound)

    def close(self) -> None:
        self._resources.close()
