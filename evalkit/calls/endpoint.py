"""One server's health, and how many calls it is sent at once."""

import asyncio
import time
from collections import deque

from evalkit.calls.retry import CallError, RetryPolicy

_REFUSALS = 4  # connection attempts in a row, before a server counts as dead
_STREAK = 20  # failed attempts in a row, before it counts as broken
_SUBJECTS = 3  # one oversized PDF fails every time, and says nothing about the server


class Endpoint:
    """Limits the calls in flight to one server, and notices when the server is down.

    The limit falls by a quarter on a 429, and rises by one with each round of successes.
    """

    def __init__(self, concurrency: int, policy: RetryPolicy) -> None:
        self.limit = float(concurrency)
        self._ceiling = concurrency
        self._patience_s = 20 * policy.backoff_s
        self._active = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._slowed_at = 0.0
        self._streak = 0
        self._streak_began = 0.0
        self._failing: set[str] = set()

    async def enter(self) -> None:
        """Wait for a free slot, and take it. `leave` gives it back."""
        while self._active >= int(self.limit):
            turn = asyncio.get_running_loop().create_future()
            self._waiting.append(turn)
            await turn
        self._active += 1

    def leave(self) -> None:
        self._active -= 1
        free = int(self.limit) - self._active
        while free > 0 and self._waiting:
            turn = self._waiting.popleft()
            if not turn.done():
                turn.set_result(None)
                free -= 1

    def succeeded(self) -> None:
        self._streak = 0
        if self.limit < self._ceiling:
            self.limit = min(self._ceiling, self.limit + 1 / self.limit)

    def failed(self, error: CallError, subject: str, sent_at: float, attempt: int, last: bool) -> bool:
        """Note a retryable failure. True if the server is now taken to be down."""
        now = time.monotonic()
        if error.status == 429:
            if sent_at > self._slowed_at:  # calls sent before the last cut say nothing new
                self.limit, self._slowed_at = max(1.0, self.limit * 0.75), now
            if not last:
                return False
        if self._streak == 0:
            self._streak_began, self._failing = now, set()
        self._streak += attempt if error.status == 429 else 1
        self._failing.add(subject)
        if error.unreachable:
            return last or min(attempt, self._streak) >= _REFUSALS
        lasting = now - self._streak_began >= self._patience_s
        return lasting and self._streak >= _STREAK and len(self._failing) >= _SUBJECTS
