"""Scoring replies as they come."""

from collections import Counter

from evalkit.calls import Caller
from evalkit.calls.budget import Hold
from evalkit.engine.experiment import Arm
from evalkit.engine.job import Job
from evalkit.records import Case, Reply, Score
from evalkit.scoring.base import Scores, is_cut_off
from evalkit.store.scores import Outcome, Outcomes

_NOTHING = Reply(passages=[], citations=[])


class Scoreboard:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.outcomes: Outcomes = {}
        self._sums: dict[str, float] = {arm.name: 0.0 for arm in job.arms}
        self._counts: Counter[str] = Counter()
        self._failed = 0

    def has(self, case: Case, repeat: int) -> bool:
        return (case.id, repeat) in self.outcomes

    async def score(self, case: Case, repeat: int, hold: Hold | None) -> None:
        job = self._job
        by_arm, replies, aligned = {}, {}, {}
        for arm in job.arms:
            if not job.applies(arm.name, case):
                by_arm[arm.name] = Outcome("skipped")
            elif entry := job.saved(arm.name, case, repeat):
                if entry.reply:
                    replies[arm.name], aligned[arm.name] = entry.reply, job.aligned(arm, entry.reply)
                    caller = Caller(job.calls, "judge", arm.name, case.id, repeat, hold)
                    by_arm[arm.name] = await self._answered(arm, case, entry.reply, aligned[arm.name], caller)
                elif entry.failure:
                    by_arm[arm.name] = Outcome("failed", self._missed(arm, case), entry.failure.reason)
        for scorer in job.experiment.scorers:
            await scorer.review(case, aligned if scorer.compares_sources else replies, by_arm)
        self.outcomes[case.id, repeat] = by_arm
        for name, outcome in by_arm.items():
            score = outcome.scores.get(job.state.primary)
            self._failed += outcome.status == "failed"
            job.state.arms[name].unjudged += any(found.retryable for found in outcome.scores.values())
            if score and score.value is not None:
                self._sums[name] += score.value
                self._counts[name] += 1

    async def _answered(self, arm: Arm, case: Case, reply: Reply, aligned: Reply, caller: Caller) -> Outcome:
        scores: Scores = {}
        for scorer in self._job.experiment.scorers:
            if arm.settings.task == "answer" or not scorer.reads_answer:
                scores |= await scorer.assess(case, aligned if scorer.compares_sources else reply, caller)
        primary = scores.get(self._job.state.primary)
        if primary and primary.value is None:
            return Outcome("failed", scores, primary.reason)
        if primary and primary.unparsed:
            return Outcome("truncated" if is_cut_off(reply) else "unparsed", scores)
        if primary and self._lost_to_the_cap(primary, reply):
            return Outcome("truncated", scores)
        return Outcome("ok", scores)

    def _lost_to_the_cap(self, score: Score, reply: Reply) -> bool:
        """A cut-off reply is scored as it stands, but the part that was cut might have corrected it."""
        if not is_cut_off(reply):
            return False
        scorer, name = self._job.experiment.primary_scorer, self._job.state.primary
        is_perfect = self._job.state.metrics[name].share and score.value == 1
        return not is_perfect and (
            scorer.reads_answer or "cited documents" in scorer.locators().get(name, ())
        )

    def _missed(self, arm: Arm, case: Case) -> Scores:
        """The metrics that a failed case would have had, with no value."""
        return {
            name: Score(None, weight=score.weight)
            for scorer in self._job.experiment.scorers
            if arm.settings.task == "answer" or not scorer.reads_answer
            for name, score in scorer.score(case, _NOTHING).items()
        }

    def running(self) -> str:
        means = [f"{name} {self._sums[name] / count:.1%}" for name, count in self._counts.items()]
        return ", ".join([*means, f"failed {self._failed}", f"${self._job.calls.spent_usd:.2f}"])
