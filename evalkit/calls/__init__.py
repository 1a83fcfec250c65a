"""The one path of every outside call: reuse, reserve budget, send, retry, journal."""

from evalkit.calls.budget import Budget, Estimate
from evalkit.calls.caller import Call, Caller, Calls
from evalkit.calls.faults import CallError, RetryPolicy
from evalkit.calls.pool import run_all
from evalkit.calls.wire import Response, Wire

__all__ = [
    "Budget",
    "Call",
    "CallError",
    "Caller",
    "Calls",
    "Estimate",
    "Response",
    "RetryPolicy",
    "Wire",
    "run_all",
]
