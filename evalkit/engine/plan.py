"""What a job would still have to pay for."""

from evalkit.calls import Estimate
from evalkit.engine.job import Job

Plan = dict[str, Estimate]


async def plan(job: Job) -> Plan:
    """By line of spending: each arm's ingest, answers and judging. Spends nothing."""
    lines = {
        f"{arm} ingest": estimate for arm, estimate in (await job.survey()).items() if estimate != Estimate()
    }
    for arm in job.arms:
        total = lines[arm.name] = Estimate()
        for conversation in job.conversations:
            job.calls.go_on()
            for repeat in range(job.state.repeats):
                if job.is_settled(arm, conversation, repeat):
                    total.paid += len(conversation)
                else:
                    total.add(await job.estimate(arm, conversation, repeat))
    return lines
