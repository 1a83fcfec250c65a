"""An answer's usage: that of all the calls that went into it, whichever reply its system returned."""

from functools import reduce
from operator import add

from msgspec.structs import replace

from evalkit.calls import Caller
from evalkit.records import Failure, Reply
from evalkit.store.attempts import Spending


def with_all_costs(outcome: Reply | Failure, caller: Caller) -> Reply | Failure:
    """Give an answer the usage of its caller's calls, and log any cost that the system states beyond theirs."""
    calls = caller.replies
    if isinstance(outcome, Failure):
        return outcome
    if calls and calls[-1].priced_by and outcome.priced_by is None:
        outcome = replace(outcome, priced_by=calls[-1].priced_by)
    if any(reply.batched for reply in calls):  # any time that the system measured is mostly the wait
        outcome = replace(outcome, batched=True, latency_s=None)
    if len(calls) == 1 and calls[0].usage is outcome.usage:
        return outcome
    stated = outcome.usage.cost_usd
    if not calls:
        if stated != 0 and not outcome.reused:
            caller.session.attempts.append(
                Spending(caller.arm, stated or 0.0, unknown_costs=int(stated is None))
            )
        return outcome
    usage = reduce(add, (reply.usage for reply in calls))
    beyond = (stated or 0.0) - sum(reply.usage.cost_usd or 0.0 for reply in calls)
    if beyond > 1e-12:  # it also paid for something that evalkit did not send
        caller.session.attempts.append(Spending(caller.arm, beyond))
        usage = replace(usage, cost_usd=stated)
    return replace(outcome, usage=usage, reused=beyond <= 1e-12 and all(reply.reused for reply in calls))
