"""What one conversation would cost one arm: its answers, and the verdicts on them."""

from dataclasses import replace

from evalkit.calls import Caller, Estimate
from evalkit.engine.experiment import Arm
from evalkit.engine.job import Job
from evalkit.engine.order import Conversation


async def estimate_answers(job: Job, arm: Arm, conversation: Conversation, repeat: int) -> Estimate:
    """Later turns are priced with earlier ones at the usual length of a reply."""
    if len(conversation) == 1:
        (case,) = conversation
        return await arm.system.estimate(job.question(arm, case), job.turn(arm, case, repeat))
    total = Estimate()
    history: list[tuple[str, str]] = []
    for case in conversation:
        question = job.question(arm, case)
        total.add(
            await arm.system.estimate(question, replace(job.turn(arm, case, repeat), history=history[:]))
        )
        history.append((question.prompt, " " * 4000))
    return total


def estimate_judging(job: Job, arm: Arm, conversation: Conversation, repeat: int) -> Estimate:
    total = Estimate()
    for case in (case for case in conversation if job.applies(arm.name, case)):
        entry, caller = (
            job.saved(arm.name, case, repeat),
            Caller(job.calls, "judge", arm.name, case.id, repeat),
        )
        for scorer in job.experiment.scorers:
            if estimate := scorer.estimate(case, entry.reply if entry else None, caller):
                total.add(estimate)
    return total
