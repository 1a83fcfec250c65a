"""Collecting the batches that an earlier command submitted for this run."""

from collections.abc import Mapping

from evalkit import progress
from evalkit.calls.batch_api import BatchApi
from evalkit.calls.batch_tracker import Order
from evalkit.calls.meter import Meter
from evalkit.calls.pool import run_all
from evalkit.calls.session import Session
from evalkit.records import Failure, Reply
from evalkit.store.attempts import Ended
from evalkit.store.tickets import Ticket


async def collect_earlier_batches(session: Session, apis: Mapping[str, BatchApi]) -> None:
    """Wait for those of these models, by fingerprint. The calls that they were for then find their outcomes."""
    attempts, tickets = session.attempts, session.tickets.own()
    for number in attempts.awaited.keys() - {n for ticket in tickets for n in ticket.attempts.values()}:
        attempts.append(Ended(number, "lost", reason="It has no ticket."))

    async def collect(ticket: Ticket) -> None:
        api = apis[ticket.model]
        orders = {
            key: Order(Meter.of_awaited(session, api.server, key, attempts.awaited[number]))
            for key, number in ticket.attempts.items()
            if number in attempts.awaited
        }
        if not orders:
            return
        progress.say(f"Collecting {len(orders):,} requests that were submitted to {api.name} as a batch.")
        for key, outcome in (await session.tracker(api).collect(ticket, orders)).items():
            if isinstance(outcome, Reply):
                session.collected[key] = session.own_replies[key] = outcome
            elif outcome.action == "fail":
                session.collected[key] = Failure(outcome.reason, permanent=True)

    await run_all([ticket for ticket in tickets if ticket.model in apis], collect, len(tickets))
    session.raise_if_stopped()
