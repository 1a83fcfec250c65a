"""What a job would still have to pay for."""

from itertools import product
from pathlib import Path

from evalkit.calls import Estimate
from evalkit.engine.conditions import name_unused_sections
from evalkit.engine.estimates import estimate_answers, estimate_judging
from evalkit.engine.experiment import Experiment
from evalkit.engine.job import Job
from evalkit.store.journal import Journal

Plan = dict[str, Estimate]


async def plan(job: Job, asking: bool = True) -> Plan:
    """By line of spending: each arm's ingest, answers and judging. Spends nothing."""
    lines = {
        f"{arm} ingest": estimate
        for arm, estimate in (await job.survey() if asking else {}).items()
        if estimate != Estimate()
    }
    for arm in job.arms if asking else ():
        total = lines[arm.name] = Estimate()
        for conversation in job.conversations:
            job.calls.go_on()
            for repeat in range(job.state.repeats):
                if job.is_settled(arm, conversation, repeat):
                    total.paid += sum(job.applies(arm.name, case) for case in conversation)
                else:
                    total.add(await estimate_answers(job, arm, conversation, repeat))
    for arm in job.arms if job.experiment.is_judged else ():
        total = lines[f"{arm.name} judge"] = Estimate()
        for conversation, repeat in product(job.conversations, range(job.state.repeats)):
            total.add(estimate_judging(job, arm, conversation, repeat))
    if job.experiment.run.budget_usd is not None:
        for name in (name for name, line in lines.items() if line.unpriced):
            job.warn(
                f"The budget cannot cover {name}: its cost is not known before a call. What it reports "
                "afterwards is counted, so the calls in flight can pass the cap; what it never reports is not."
            )
    return lines


async def plan_only(experiment: Experiment, counted: set[str]) -> tuple[int, Plan]:
    """The number of cases, and the plan. `counted` holds the calls that earlier jobs' plans include."""
    job = Job(experiment, Journal(None), Path())
    job.calls.planned = counted if experiment.run.reuse else set()
    try:
        job.load()
        name_unused_sections(job)
        await job.prepare_scorers()
        await job.connect()
        return len(job.cases), await plan(job)
    finally:
        await job.close()
