"""The one path of every outside call: reuse a stored reply, or reserve money, send, retry and journal."""

from evalkit.calls.budget import Budget
from evalkit.calls.call import Call
from evalkit.calls.caller import Caller
from evalkit.calls.estimate import Estimate
from evalkit.calls.http import HttpClient, Response
from evalkit.calls.pool import run_all
from evalkit.calls.retry import CallError, RetryPolicy
from evalkit.calls.session import Session

__all__ = [
    "Budget",
    "Call",
    "CallError",
    "Caller",
    "Estimate",
    "HttpClient",
    "Response",
    "RetryPolicy",
    "Session",
    "run_all",
]
