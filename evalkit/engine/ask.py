"""The one loop: each conversation, through every arm, then scored."""

import os
import time
from contextlib import nullcontext
from itertools import takewhile

from evalkit import progress
from evalkit.calls import run_all
from evalkit.calls.budget import Hold
from evalkit.engine.estimates import estimate_answers, estimate_judging
from evalkit.engine.experiment import Arm
from evalkit.engine.job import Job
from evalkit.engine.order import Conversation
from evalkit.engine.score import Scoreboard
from evalkit.engine.watch import Watch
from evalkit.records import Case, Entry, Failure, Reply

Unit = tuple[Conversation, int]


class Loop:
    def __init__(self, job: Job, board: Scoreboard, watch: Watch | None) -> None:
        self._watch = watch
        self._job, self._board = job, board
        self._shown_at = 0.0

    def _units(self) -> list[Unit]:
        job = self._job
        return [
            (c, r)
            for c in job.conversations
            for r in range(job.state.repeats)
            if not self._board.has(c[0], r)
        ]

    async def run(self, *, ask: bool, quiet: bool = False, settled_only: bool = False) -> None:
        """Without `ask`, only saved replies are scored."""
        job, units = self._job, self._units()
        if settled_only:
            units = [unit for unit in units if all(job.is_settled(arm, *unit) for arm in job.arms)]
        calls = job.calls
        with progress.bar(
            "ask" if ask else "score", sum(len(c) for c, _ in units), "case", disable=quiet
        ) as bar:

            async def work(unit: Unit) -> None:
                conversation, repeat = unit
                if ask:
                    calls.go_on()
                arms = [arm for arm in job.arms if ask and not job.is_settled(arm, conversation, repeat)]
                # The whole unit is reserved at once, so that a budget stops the arms evenly.
                budget = calls.budget if ask else None
                async with budget.hold(await self._bound(arms, unit)) if budget else nullcontext() as hold:
                    for arm in arms:
                        await self._converse(arm, conversation, repeat, hold)
                    for case in conversation:
                        await self._board.score(case, repeat, hold)
                if self._watch:
                    self._watch.advance()
                if time.monotonic() - self._shown_at > 0.2:
                    self._shown_at = time.monotonic()
                    bar.set_postfix_str(self._board.running(), refresh=False)
                bar.update(len(conversation))

            try:
                await run_all(
                    takewhile(lambda _: not (self._watch and self._watch.is_settled), units),
                    work,
                    calls.concurrency,
                )
            finally:
                bar.set_postfix_str(self._board.running(), refresh=False)

    async def _bound(self, arms: list[Arm], unit: Unit) -> float:
        answers = [await estimate_answers(self._job, arm, *unit) for arm in arms]
        verdicts = [estimate_judging(self._job, arm, *unit) for arm in self._job.arms]
        return sum(estimate.bound_usd for estimate in answers + verdicts)

    async def _converse(self, arm: Arm, conversation: Conversation, repeat: int, hold: Hold | None) -> None:
        """A system that remembers cannot be sent a turn twice, so a broken conversation starts again."""
        calls = self._job.calls
        replays = arm.system.remembers and conversation[0].question.conversation is not None
        for attempt in range(1, calls.policy.attempts + 1):
            failure = await self._session(arm, conversation, repeat, hold)
            if (
                not failure
                or failure.permanent
                or not replays
                or calls.stopped
                or attempt == calls.policy.attempts
            ):
                return
            await calls.pause(calls.policy.delay(attempt))

    async def _session(
        self, arm: Arm, conversation: Conversation, repeat: int, hold: Hold | None
    ) -> Failure | None:
        job, session = self._job, os.urandom(16).hex()
        respond = arm.system.answer if arm.settings.task == "answer" else arm.system.search
        history: list[tuple[str, str]] = []
        failure = None
        for case in conversation:
            question, parent = job.question(arm, case), job.parent_answer(arm, case, repeat)
            outcome: Reply | Failure
            if failure:
                outcome = Failure(f"An earlier turn failed: {failure.reason}", failure.permanent)
            elif parent and parent.failure:
                outcome = parent.failure
            else:
                turn = job.turn(arm, case, repeat, hold)
                turn.session, turn.history = session, tuple(history)
                outcome = await respond(question, turn)
            self._save(arm, case, repeat, case.question.conversation and session, outcome)
            if isinstance(outcome, Reply):
                history.append((question.prompt, outcome.text))
            else:
                failure = failure or outcome
        return failure

    def _save(self, arm: Arm, case: Case, repeat: int, session: str | None, outcome: Reply | Failure) -> None:
        if isinstance(outcome, Reply):
            entry = Entry("answer", arm.name, case.id, repeat, session=session, reply=outcome)
        else:
            entry = Entry("answer", arm.name, case.id, repeat, session=session, failure=outcome)
        self._job.journal.append(entry)
        self._job.answers[arm.name, case.id, repeat] = entry
