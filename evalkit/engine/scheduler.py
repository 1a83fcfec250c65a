"""The only scheduling loop: each conversation goes through every arm, and is then scored."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import takewhile

from evalkit import progress
from evalkit.benchmarks.dataset import Conversation
from evalkit.calls import Estimate
from evalkit.calls.budget import Reservation
from evalkit.engine.answer_costs import with_all_costs
from evalkit.engine.arms import RunningArm
from evalkit.engine.early_stop import EarlyStopMonitor
from evalkit.engine.job import Job
from evalkit.engine.pacing import UNPRICED_WEIGHT, Outlook, units_within
from evalkit.engine.plan import estimate_unit
from evalkit.engine.scoreboard import Scoreboard
from evalkit.engine.sweep import Sweep
from evalkit.records import Failure, Reply

Unit = tuple[Conversation, int]
"""The unit of work: one repeat of one conversation."""

_STATUS_INTERVAL_S = 0.2


class Scheduler:
    """Works through the units that have no scores yet, several at a time, until none is left or a stop."""

    def __init__(self, job: Job, board: Scoreboard, monitor: EarlyStopMonitor | None) -> None:
        self._job, self._board, self._monitor = job, board, monitor
        self._dependents: dict[str | None, list[RunningArm]] = defaultdict(list)  # by their parent's name
        for arm in job.arms:
            self._dependents[arm.parent.name if arm.parent else None].append(arm)

    async def work(self, ask: bool, sweep: Sweep | None = None) -> Outlook | None:
        """Score everything and, with `ask`, first ask whatever has no saved answer.

        In a round of a sweep it pauses at the round's share, if later units cost money, and returns what is left.
        """
        budget, units = self._job.session.budget, list(self._units())
        start, end = 0, len(units)
        if sweep and sweep.share_before is not None:  # what failed in an earlier round waits for a resume
            start = units_within(sweep.share_before, len(units))
            await self._work_through(units[:start], ask=False, quiet=True)
        estimates = []
        if sweep and budget and sweep.share < 1:
            estimates = [await self._estimate(*unit, ask) for unit in units[start:]]
            end = units_within(sweep.share, len(units))
        bounds = [estimate.bound_usd + UNPRICED_WEIGHT * estimate.unpriced for estimate in estimates]
        now, later = bounds[: end - start], bounds[end - start :]
        if budget is None or not any(later):
            await self._work_through(units[start:], ask, quiet=False)
            return None
        gone_before = budget.gone_usd
        await self._work_through(units[start:end], ask, quiet=False)
        if self._monitor and self._monitor.is_settled:
            return None
        return Outlook(
            done=end,
            bounds=list(map(budget.scaled, later)),
            is_priced=not any(estimate.unpriced for estimate in estimates),
            units_bought=sum(map(bool, now)),
            bound_usd=budget.scaled(sum(now)),
            spent_usd=budget.gone_usd - gone_before,
        )

    async def score_saved(self) -> None:
        """Score the saved answers that have no scores yet, and ask nothing."""
        await self._work_through(self._units(), ask=False, quiet=True)

    async def score_settled(self) -> None:
        """Score only the units that no arm has anything left to be asked in."""
        job = self._job
        settled = [unit for unit in self._units() if all(job.answers.is_settled(a, *unit) for a in job.arms)]
        await self._work_through(settled, ask=False, quiet=True)

    def _units(self) -> Iterator[Unit]:
        repeats = range(self._job.state.repeats)
        return ((conversation, repeat) for conversation in self._job.conversations for repeat in repeats)

    async def _work_through(self, units: Iterable[Unit], ask: bool, quiet: bool) -> None:
        """Work on those of the units that have no scores yet."""
        units = [unit for unit in units if not self._board.has(unit[0][0], unit[1])]
        monitor, shown_at = self._monitor, 0.0
        cases = sum(len(conversation) for conversation, _ in units)
        with progress.status_bar("ask" if ask else "score", cases, "case", disable=quiet) as bar:

            async def work(unit: Unit) -> None:
                nonlocal shown_at
                await (self._ask_and_score(*unit) if ask else self._score(*unit, None))
                if monitor:
                    monitor.advance()
                if time.monotonic() - shown_at > _STATUS_INTERVAL_S:
                    shown_at = time.monotonic()
                    bar.set_postfix_str(self._board.status_line(), refresh=False)
                bar.update(len(unit[0]))

            until_settled = takewhile(lambda _: not (monitor and monitor.is_settled), units)
            try:
                await self._job.session.run_all(until_settled, work)
            finally:
                bar.set_postfix_str(self._board.status_line(), refresh=False)

    async def _ask_and_score(self, conversation: Conversation, repeat: int) -> None:
        job = self._job
        job.session.raise_if_stopped()
        # The whole unit is reserved at once, so that a budget stops the arms evenly.
        async with job.session.reserve(await self._bound(conversation, repeat)) as reservation:
            await job.session.run_steps(
                self._dependents[None], partial(self._ask_arm, conversation, repeat, reservation)
            )
            await self._score(conversation, repeat, reservation)

    async def _bound(self, conversation: Conversation, repeat: int) -> float:
        """What to reserve for a unit. The plan's figure may be out of date, so it serves only far from the cap."""
        session, planned = self._job.session, self._job.planned_bounds.get(conversation[0].id)
        if session.budget is None:
            return 0.0
        if planned is not None and not session.batch and session.budget.is_far_from_cap(planned):
            return planned
        return (await self._estimate(conversation, repeat, ask=True)).bound_usd

    async def _ask_arm(
        self, conversation: Conversation, repeat: int, reservation: Reservation | None, arm: RunningArm
    ) -> None:
        """Ask an arm what it has left, and then the arms that are given its passages."""
        if not self._job.answers.is_settled(arm, conversation, repeat):
            await self._converse(arm, conversation, repeat, reservation)
        if dependents := self._dependents[arm.name]:
            await self._job.session.run_steps(
                dependents, partial(self._ask_arm, conversation, repeat, reservation)
            )

    async def _score(self, conversation: Conversation, repeat: int, reservation: Reservation | None) -> None:
        await self._job.session.run_steps(
            conversation, lambda case: self._board.score(case, repeat, reservation)
        )

    async def _estimate(self, conversation: Conversation, repeat: int, ask: bool) -> Estimate:
        """What is still to be paid for in one unit, over every arm and judge."""
        total = Estimate()
        for arm in self._job.arms:
            answers, judging = await estimate_unit(self._job, arm, conversation, repeat, ask)
            total.add(answers).add(judging)
        return total

    async def _converse(
        self, arm: RunningArm, conversation: Conversation, repeat: int, reservation: Reservation | None
    ) -> None:
        """Ask one arm a conversation. If the system keeps the history, a failed turn starts it all again."""
        session = self._job.session
        restarts = arm.system.remembers and conversation[0].question.conversation is not None
        attempts = session.policy.attempts if restarts else 1
        for attempt in range(1, attempts + 1):
            failure = await self._ask_turns(arm, conversation, repeat, reservation)
            if not failure or failure.permanent or session.stopped or attempt == attempts:
                return
            await session.pause(session.policy.delay(attempt))

    async def _ask_turns(
        self, arm: RunningArm, conversation: Conversation, repeat: int, reservation: Reservation | None
    ) -> Failure | None:
        """Make one attempt at a conversation, saving each turn. Returns its first failure, if it has one."""
        job, attempt_id = self._job, os.urandom(16).hex()
        history: list[tuple[str, str]] = []
        failure = None
        for case in conversation:
            question, parent = job.question(arm, case), job.answers.of_parent(arm, case, repeat)
            outcome: Reply | Failure
            if failure:
                outcome = Failure(f"An earlier turn failed: {failure.reason}", failure.permanent)
            elif parent and parent.failure:
                outcome = parent.failure
            else:
                turn = job.turn(arm, case, repeat, reservation)
                turn.session, turn.history = attempt_id, tuple(history)
                outcome = with_all_costs(await arm.respond(question, turn), turn.caller)
            job.answers.save(arm.name, case, repeat, attempt_id, outcome)
            if isinstance(outcome, Reply):
                history.append((question.prompt, outcome.text))
            else:
                failure = failure or outcome
        return failure
