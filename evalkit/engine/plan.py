"""Estimating what a job has still to pay for. Nothing here spends anything."""

from itertools import product

from evalkit.benchmarks.dataset import Conversation
from evalkit.calls import Caller, Estimate
from evalkit.engine.arms import RunningArm
from evalkit.engine.job import Job

Plan = dict[str, Estimate]
"""An estimate for each line of spending: an arm's ingest, its answers, or the verdicts on them."""

_USUAL_REPLY = " " * 4000


async def make_plan(job: Job, asking: bool = True) -> Plan:
    """Estimate the whole job. Without `asking`, as in a rescore, only the judge is counted."""
    lines: Plan = {}
    if asking:
        lines = {name: line for name, line in (await plan_ingest(job)).items() if line != Estimate()}
        for arm in job.arms:
            lines[arm.name] = await _estimate_arm(job, arm)
    for arm in job.arms if job.experiment.is_judged else ():
        total = lines[f"{arm.name} judge"] = Estimate()
        for conversation, repeat in product(job.conversations, range(job.state.repeats)):
            total.add(estimate_judging(job, arm, conversation, repeat))
    for name, line in lines.items():
        if line.unpriced and job.experiment.run.budget_usd is not None:
            job.notes.warn(
                f"The budget cannot cover {name}: its cost is not known before a call. What it reports "
                "afterwards is counted, so the calls in flight can pass the cap; what it never reports is not."
            )
    return lines


async def plan_ingest(job: Job) -> Plan:
    """Estimate each arm's ingest, and warn of the documents that turn out to be unreadable."""
    lines = {f"{arm.name} ingest": await arm.system.survey() for arm in job.arms}
    for name, problem in job.reader.unreadable.items():
        job.notes.warn(f"{name} cannot be read: {problem}. Questions about it fail.")
    return lines


async def _estimate_arm(job: Job, arm: RunningArm) -> Estimate:
    total = Estimate()
    for conversation in job.conversations:
        job.session.raise_if_stopped()
        for repeat in range(job.state.repeats):
            if job.answers.is_settled(arm, conversation, repeat):
                total.paid += sum(map(arm.applies_to, conversation))
            else:
                total.add(await estimate_answers(job, arm, conversation, repeat))
    return total


async def estimate_answers(job: Job, arm: RunningArm, conversation: Conversation, repeat: int) -> Estimate:
    """Estimate one arm's answers to a conversation. Earlier turns count at the usual length of a reply."""
    total = Estimate()
    history: list[tuple[str, str]] = []
    for case in conversation:
        question, turn = job.question(arm, case), job.turn(arm, case, repeat)
        turn.history = tuple(history)
        total.add(await arm.system.estimate(question, turn))
        history.append((question.prompt, _USUAL_REPLY))
    return total


def estimate_judging(job: Job, arm: RunningArm, conversation: Conversation, repeat: int) -> Estimate:
    """Estimate the verdicts on one arm's answers to a conversation."""
    total = Estimate()
    for case in filter(arm.applies_to, conversation):
        entry = job.answers.get(arm.name, case.id, repeat)
        caller = Caller(job.session, "judge", arm.name, case.id, repeat)
        for scorer in job.scorers:
            if estimate := scorer.estimate(case, entry.reply if entry else None, caller):
                total.add(estimate)
    return total
