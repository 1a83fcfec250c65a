"""Estimating what a job has still to pay for. Nothing here spends anything."""

import math

from evalkit.benchmarks.dataset import Conversation
from evalkit.calls import Caller, Estimate
from evalkit.engine.arms import RunningArm
from evalkit.engine.job import Job
from evalkit.errors import Caution

Plan = dict[str, Estimate]
"""An estimate for each line of spending: an arm's ingest, its answers, or the verdicts on them."""

_USUAL_REPLY = " " * 4000


async def make_plan(job: Job, asking: bool = True, with_ingest: bool = True) -> Plan:
    """Estimate the whole job. Without `asking`, as in a rescore, only the judge is counted."""
    lines: Plan = {}
    if asking and with_ingest:
        lines = {name: line for name, line in (await plan_ingest(job)).items() if line != Estimate()}
    verdicts: Plan = {}
    for arm in job.arms:
        answers, judging = await _estimate_arm(job, arm, asking)
        if asking:
            lines[arm.name] = answers
        if job.experiment.is_judged:
            verdicts[f"{arm.name} judge"] = judging
    lines |= verdicts
    for name, line in lines.items():
        if line.unpriced and job.experiment.run.budget_usd is not None:
            job.notes.warn(
                f"The budget cannot cover {name}: its cost is not known before a call. What it reports "
                "afterwards is counted, so its first calls can pass the cap; what it never reports is not."
            )
    _warn_of_more_waves(job, lines)
    return lines


def _warn_of_more_waves(job: Job, lines: Plan) -> None:
    run, bound = job.experiment.run, sum(line.bound_usd for line in lines.values())
    if run.batch and run.budget_usd and bound > run.budget_usd:
        job.notes.warn_while_true(
            f"The budget covers the highest cost of only {run.budget_usd / bound:.1%} of the calls at once, so they "
            f"go in turn, in about {math.ceil(bound / run.budget_usd):,} times as many batches. To send them "
            f"together, lower max_tokens or set run.budget_usd={math.ceil(bound)}."
        )


async def plan_ingest(job: Job) -> Plan:
    """Estimate each arm's ingest, and warn of the documents that turn out to be unreadable."""
    lines = {f"{arm.name} ingest": await arm.survey() for arm in job.arms}
    for name, problem in job.reader.unreadable.items():
        job.notes.warn(Caution(f"{name} cannot be read: {problem}. Questions about it fail."))
    return lines


async def _estimate_arm(job: Job, arm: RunningArm, asking: bool) -> tuple[Estimate, Estimate]:
    answers, judging = Estimate(), Estimate()
    for conversation in job.conversations:
        job.session.raise_if_stopped()
        bound = 0.0
        for repeat in range(job.state.repeats):
            if job.answers.is_settled(arm, conversation, repeat):
                answers.paid += sum(map(arm.applies_to, conversation))
            unit_answers, unit_judging = await estimate_unit(job, arm, conversation, repeat, asking)
            answers.add(unit_answers)
            judging.add(unit_judging)
            bound = max(bound, unit_answers.bound_usd + unit_judging.bound_usd)
        if job.session.budget:
            first = conversation[0].id
            job.planned_bounds[first] = job.planned_bounds.get(first, 0.0) + bound
    return answers, judging


async def estimate_unit(
    job: Job, arm: RunningArm, conversation: Conversation, repeat: int, asking: bool = True
) -> tuple[Estimate, Estimate]:
    """Estimate one arm's answers to a conversation, and the verdicts on them.

    Replies that exist, in the run, the store or a recording, count at their real size. Others count at a usual one.
    """
    answers, judging = Estimate(), Estimate()
    is_asked = asking and not job.answers.is_settled(arm, conversation, repeat)
    history: list[tuple[str, str]] = []
    for case in conversation:
        if is_asked:
            question, turn = job.question(arm, case), job.turn(arm, case, repeat)
            turn.history = tuple(history)
            estimate = await arm.estimate(question, turn)
            reply = estimate.reply if estimate.is_settled else None
            answers.add(estimate)
            history.append((question.prompt, reply.text if reply else _USUAL_REPLY))
        else:
            entry = job.answers.get(arm.name, case.id, repeat)
            reply = entry.reply if entry else None
        if (reply or is_asked) and arm.applies_to(case):
            caller = Caller(job.session, "judge", arm.name, case.id, repeat)
            for scorer in job.scorers_of(arm):
                if verdict := scorer.estimate(case, reply, caller):
                    judging.add(verdict)
    return answers, judging
