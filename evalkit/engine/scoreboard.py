"""Scoring replies as they come."""

from collections import Counter

from msgspec.structs import replace

from evalkit.calls import Caller
from evalkit.calls.budget import Reservation
from evalkit.engine.arms import RunningArm
from evalkit.engine.job import Job
from evalkit.engine.score_checks import checked_scores
from evalkit.records import Case, Failure, Reply, Score
from evalkit.scoring import Scorer
from evalkit.scoring.base import Scores, is_cut_off
from evalkit.store.masked import masked_reply, unmasked
from evalkit.store.scores import PENDING, Outcome, Outcomes
from evalkit.text import figures

_MOST_MEANS_SHOWN = 3
_NOTHING = Reply(passages=[], citations=[])
_RESTS_ON_A_SECRET = "This score rests on text that is masked, as it holds a secret."


class Scoreboard:
    """Scores a job's saved answers with every scorer, and keeps the outcomes."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._primary_scorer = next(scorer for scorer in job.scorers if job.state.primary in scorer.metrics())
        self._comparing_scorers = [
            s for s in job.scorers if type(s).assess_together is not Scorer.assess_together
        ]
        self.outcomes: Outcomes = {(arm.name, n): {} for arm in job.arms for n in range(job.state.repeats)}
        self._sums: dict[str, float] = {arm.name: 0.0 for arm in job.arms}
        self._counts: Counter[str] = Counter()
        self._failed = 0

    def has(self, case: Case, repeat: int) -> bool:
        return any(case.id in self.outcomes[arm.name, repeat] for arm in self._job.arms)

    async def score(self, case: Case, repeat: int, reservation: Reservation | None) -> None:
        """Score every arm's answer to one repeat of a case. An arm that has none yet is pending."""
        job = self._job
        by_arm, replies, aligned, failures = {}, {}, {}, {}
        for arm in job.arms:
            if not arm.applies_to(case):
                by_arm[arm.name] = Outcome("skipped")
            elif entry := job.answers.get(arm.name, case.id, repeat):
                if entry.reply:
                    replies[arm.name], aligned[arm.name] = entry.reply, job.aligned(arm, entry.reply)
                elif entry.failure:
                    failures[arm.name] = entry.failure
        together = await self._assess_together(case, repeat, reservation, replies, failures)
        for arm in (arm for arm in job.arms if arm.name in failures):
            missed = self._missed_metrics(arm, case) | together.get(arm.name, {})
            by_arm[arm.name] = Outcome("failed", missed, failures[arm.name].reason)

        async def score_arm(arm: RunningArm) -> None:
            name, caller = arm.name, Caller(job.session, "judge", arm.name, case.id, repeat, reservation)
            by_arm[name] = await self._score_reply(
                arm, case, replies[name], aligned[name], caller, together.get(name, {})
            )

        await job.session.run_steps([arm for arm in job.arms if arm.name in replies], score_arm)
        by_arm = {arm.name: by_arm[arm.name] for arm in job.arms if arm.name in by_arm}
        for scorer in job.scorers:
            await scorer.review(case, aligned if scorer.compares_sources else replies, by_arm)
        for arm in job.arms:
            self.outcomes[arm.name, repeat][case.id] = by_arm.get(arm.name, PENDING)
        for name, outcome in by_arm.items():
            score = outcome.scores.get(job.state.primary)
            self._failed += outcome.status == "failed"
            job.state.arms[name].unjudged += any(found.retryable for found in outcome.scores.values())
            if score and score.value is not None:
                self._sums[name] += score.value
                self._counts[name] += 1

    async def _assess_together(
        self,
        case: Case,
        repeat: int,
        reservation: Reservation | None,
        replies: dict[str, Reply],
        failures: dict[str, Failure],
    ) -> dict[str, Scores]:
        """The scores, by arm, of the scorers that hold the arms' replies against each other."""
        found: dict[str, Scores] = {}
        for scorer in self._comparing_scorers:
            caller = Caller(self._job.session, "judge", "", case.id, repeat, reservation)
            for name, scores in (await scorer.assess_together(case, replies | failures, caller)).items():
                found[name] = found.get(name, {}) | scores
        return found

    async def _score_reply(
        self, arm: RunningArm, case: Case, reply: Reply, aligned: Reply, caller: Caller, together: Scores
    ) -> Outcome:
        scorers = self._job.scorers_of(arm)
        parts: list[Scores] = [{} for _ in scorers]

        async def assess(position: int) -> None:
            scorer = scorers[position]
            if reply.masked:
                parts[position] = await self._assess_masked(scorer, arm, case, reply, caller)
            else:
                scores = await scorer.assess(case, aligned if scorer.compares_sources else reply, caller)
                parts[position] = checked_scores(self._job, scorer, scores)

        await self._job.session.run_steps(range(len(scorers)), assess)
        scores = {name: score for part in (*parts, together) for name, score in part.items()}
        primary = scores.get(self._job.state.primary)
        if primary and primary.value is None:
            return Outcome("failed", scores, primary.reason)
        if primary and primary.unparsed:
            return Outcome("truncated" if is_cut_off(reply) else "unparsed", scores)
        if primary and self._lost_to_the_cap(primary, reply):
            return Outcome("truncated", scores)
        return Outcome("ok", scores)

    async def _assess_masked(
        self, scorer: Scorer, arm: RunningArm, case: Case, reply: Reply, caller: Caller
    ) -> Scores:
        """Score a reply that held a secret as it arrived, but word the reasons from the masked one."""

        async def assess(version: Reply) -> Scores:
            shown = self._job.aligned(arm, version) if scorer.compares_sources else version
            return checked_scores(self._job, scorer, await scorer.assess(case, shown, caller))

        if scorer.uses_judge_model:  # its provider is sent no secret
            return await assess(masked_reply(unmasked(reply)))
        real, safe = await assess(unmasked(reply)), await assess(reply)
        scores = {}
        for name, score in real.items():
            words = safe.get(name) or Score(None)
            reason = words.reason if words.value == score.value else _RESTS_ON_A_SECRET
            check = words.check and score.check and replace(words.check, passed=score.check.passed)
            scores[name] = replace(score, reason=reason, answer=words.answer, check=check)
        return scores

    def _lost_to_the_cap(self, score: Score, reply: Reply) -> bool:
        """True if the reply was cut off short of full marks, so that the missing part might have raised them."""
        if not is_cut_off(reply):
            return False
        scorer, name = self._primary_scorer, self._job.state.primary
        is_perfect = self._job.state.metrics[name].share and score.value == 1
        return not is_perfect and (
            scorer.reads_answer or "cited documents" in scorer.locators().get(name, ())
        )

    def _missed_metrics(self, arm: RunningArm, case: Case) -> Scores:
        """The metrics that a failed case would have had, with no value."""
        return {
            name: Score(None, weight=score.weight)
            for scorer in self._job.scorers_of(arm)
            for name, score in checked_scores(self._job, scorer, scorer.score(case, _NOTHING)).items()
        }

    def status_line(self) -> str:
        """The failures, the spending and the first arms' means so far, for the progress bar."""
        state = self._job.state
        share = state.metrics[state.primary].share
        means = [f"{name} {figures.score(self._sums[name] / n, share)}" for name, n in self._counts.items()]
        spent = figures.money(self._job.session.spent_usd)
        return ", ".join([f"failed {self._failed}", spent, *means[:_MOST_MEANS_SHOWN]])
