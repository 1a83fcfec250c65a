"""Estimates, and a cap on spending that counts calls in flight."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout
from msgspec import Struct

from evalkit.errors import Stopped
from evalkit.store.files import digest, file_lock, read_json, write_json


class Estimate(Struct, gc=False):
    """Calls still to be paid for, beside the count of those that already are."""

    calls: int = 0
    paid: int = 0
    shared: int = 0  # unpaid, but counted under another job or arm
    unpriced: int = 0  # of `calls`: those whose price is unknown, and is in none of the sums below
    input_tokens: int = 0
    output_tokens: int = 0  # at most
    low_usd: float = 0.0
    high_usd: float = 0.0
    bound_usd: float = 0.0  # what a budget sets aside

    @property
    def is_settled(self) -> bool:
        return not self.calls and not self.shared

    def add(self, other: "Estimate") -> "Estimate":
        self.shared += other.shared
        self.calls += other.calls
        self.paid += other.paid
        self.unpriced += other.unpriced
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.low_usd += other.low_usd
        self.high_usd += other.high_usd
        self.bound_usd += other.bound_usd
        return self


@dataclass(slots=True)
class Hold:
    """Money set aside for one piece of work, and not yet spent."""

    left: float
    promised: float = 0.0  # to calls in flight


class Budget:
    """A ledger in a folder that the jobs of a sweep share; each job has an account in it."""

    def __init__(self, cap_usd: float, directory: Path, account: str, spent_usd: float) -> None:
        self.cap_usd = cap_usd
        self._ledger = directory / "ledger.json"
        self._account = account
        self._lock = file_lock(directory / ".ledger.lock")
        self._alive = file_lock(self._life_sign(account))
        self._alive.acquire()
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()
        self._reached = False
        self._in_flight = self._topping_up = 0
        self._overrun = 1.0  # how far a reported cost has passed its bound
        with self._accounts() as accounts:
            own = accounts.setdefault(account, {"spent": 0.0, "held": 0.0, "in_flight": 0.0})
            # Calls that were in flight when an earlier process died were probably billed.
            own.update(spent=max(own["spent"] + own["in_flight"], spent_usd), held=0.0, in_flight=0.0)

    def _life_sign(self, account: str) -> Path:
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
            with file_lock(self._life_sign(account)).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _reserve(self, amount: float) -> bool:
        """Set money aside. False if it must wait for other work to end."""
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
    async def hold(self, amount: float) -> AsyncIterator[Hold]:
        """Admit work in order of arrival, so that what was done is a prefix of the run's random order."""
        async with self._queue:
            amount *= self._overrun
            if self._reached:
                raise self._refusal(amount)
            while self._topping_up or not self._reserve(amount):
                await self._wait_for_money()
        hold = Hold(amount)
        try:
            yield hold
        finally:
            self._change(held=-hold.left)
            self._released.set()

    async def _wait_for_money(self) -> None:
        self._released.clear()
        other_jobs = asyncio.get_running_loop().call_later(0.2, self._released.set)
        await self._released.wait()
        other_jobs.cancel()

    async def promise(self, hold: Hold, bound: float) -> None:
        """An attempt is about to be sent. After a billed failure, its hold may need topping up."""
        short = bound - (hold.left - hold.promised)
        if short > 1e-12:
            self._topping_up += 1
            try:
                while not self._reserve(short):
                    if not self._in_flight:  # only work that is waiting too holds the rest
                        raise self._refusal(short)
                    await self._wait_for_money()
            finally:
                self._topping_up -= 1
            hold.left += short
        hold.promised += bound
        self._in_flight += 1
        self._change(in_flight=bound)

    def settle(self, hold: Hold, bound: float, cost: float) -> None:
        covered = min(cost, hold.left)
        hold.left -= covered
        hold.promised -= bound
        self._in_flight -= 1
        if bound:
            self._overrun = max(self._overrun, 1.1 * cost / bound if cost > bound else 1.0)
        self._change(spent=cost, held=-covered, in_flight=-bound)

    def close(self) -> None:
        self._alive.release()
