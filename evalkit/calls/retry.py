"""What a failed attempt means, and how long to wait before the next."""

import random
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Literal

from pydantic import Field

from evalkit.records import Usage
from evalkit.secrets import redact
from evalkit.settings import Settings
from evalkit.text.strings import well_formed

Action = Literal["retry", "fail", "stop"]
_GATEWAY_TIMEOUTS = (504, 524)  # the model behind the gateway goes on, and bills
_WAIT_IN_WORDS = re.compile(
    r"""(?:(?:retry|try again) (?:in|after) |retryDelay["']: ?["'])(?:(\d+)h)?(?:(\d+)m)?(\d+(?:\.\d+)?) ?s"""
    r"""|retry_after["']: ?["']?(\d+(?:\.\d+)?)""",
    re.IGNORECASE,
)


class CallError(Exception):
    """One attempt failed. Its `action` says what follows.

    `retry` tries again, `fail` gives up on this call for good, and `stop` ends the run, which can be resumed.
    """

    def __init__(
        self,
        reason: str,
        action: Action = "retry",
        *,
        status: int | None = None,
        retry_after: float | None = None,
        unreachable: bool = False,
        maybe_billed: bool = False,
        lost: bool = False,
        unusable: bool = False,
        is_outage_like: bool = True,
        usage: Usage | None = None,
        response: object = None,
        attempts: int | None = None,
    ) -> None:
        self.reason = " ".join(redact(well_formed(reason)).split())[:700]
        super().__init__(self.reason)
        self.action = action
        self.status = status
        self.retry_after = retry_after
        self.unreachable = unreachable
        self.lost = lost or status in _GATEWAY_TIMEOUTS  # the request may or may not have been run
        self.maybe_billed = maybe_billed or self.lost
        self.unusable = unusable  # a reply came, and was empty or unreadable, as the next may well be
        self.is_outage_like = is_outage_like and not unusable  # waiting could mend it
        self.usage = usage
        self.response = response
        self.attempts = attempts  # a limit below the policy's, for a paid failure that is likely to recur

    @property
    def never_ran(self) -> bool:
        """True if the server did nothing, so that the request can be sent again even in a conversation."""
        return self.unreachable or self.status == 429


def action_for(status: int) -> Action:
    """What an HTTP error status calls for, when the body says no more."""
    if status in (401, 402, 404, 405, 407) or 300 <= status < 400:
        return "stop"
    return "retry" if status in (408, 409, 425, 429) or (status >= 500 and status != 501) else "fail"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a Retry-After header asks for, as a duration or as a date."""
    value = headers.get("retry-after", "").strip()
    if not value and (milliseconds := headers.get("retry-after-ms", "")).isdecimal():
        return int(milliseconds) / 1000
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)\s*(minute|second)?s?", value):
        return float(match[1]) * (60 if match[2] == "minute" else 1)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None


def wait_in_body(text: str) -> float | None:
    """The seconds that an error's body asks for: in words, or as Gemini's `retryDelay` or a `retry_after`."""
    waits = _WAIT_IN_WORDS.findall(text)
    return max((3600 * int(h or 0) + 60 * int(m or 0) + float(s or n) for h, m, s, n in waits), default=None)


class RetryPolicy(Settings):
    """The `run.retry` section."""

    attempts: int = Field(10, ge=1)
    """The most attempts at one call; with 1, no outage is waited out."""
    backoff_s: float = Field(0.25, gt=0)
    """The seconds to wait before the first retry; the wait then doubles, five times at most."""
    timeout_s: float = Field(300, gt=0)
    """The most seconds that one attempt may take."""
    deadline_s: float = Field(900, gt=0)
    """The most seconds that one call may take, with all its attempts and waits."""
    outage_s: float = Field(600, ge=0)
    """The most seconds to wait for a server that has answered before and then goes down."""

    @property
    def longest_wait_s(self) -> float:
        """How long to wait for a server, in an outage or when it asks, before the run stops."""
        return min(self.outage_s, self.deadline_s)

    def delay(self, attempt: int, asked_for: float | None = None) -> float:
        """The wait after an attempt: exponential backoff with jitter, on top of what the server asked for."""
        ceiling = self.backoff_s * 2 ** min(attempt - 1, 5)
        return (asked_for or 0) + random.uniform(ceiling / 2, ceiling)
