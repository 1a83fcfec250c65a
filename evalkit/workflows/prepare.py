"""Work on an experiment that asks no question and needs no run folder: plan, warm, status and teardown."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.benchmarks.base import NotReady
from evalkit.benchmarks.dataset import Dataset
from evalkit.calls import Budget
from evalkit.calls.pool import run_async
from evalkit.config.invocation import Invocation, JobSpec, compose_jobs
from evalkit.config.overrides import key_of
from evalkit.engine.conditions import warn_of_unused_sections
from evalkit.engine.experiment import Experiment
from evalkit.engine.job import Job, dataset_for, open_job, session_for
from evalkit.engine.plan import Plan, make_plan, plan_ingest
from evalkit.engine.preparation import connect_models, ingest, prepare_scoring
from evalkit.errors import ConfigError
from evalkit.progress import say
from evalkit.store.attempts import Spending, total
from evalkit.systems.base import Readiness
from evalkit.views.plan import plan_blocks
from evalkit.views.terminal import terminal


class PlannedJobs(NamedTuple):
    """The plan of a run or of a whole sweep."""

    lines: Plan
    sizes: list[int]  # the numbers of cases that the jobs have, each once


class Warmed(NamedTuple):
    """What `warm` spent, and the parts that are still not ready."""

    spending: Spending
    unready: list[Readiness]


def show_plan(lines: Plan) -> None:
    """Show a plan on standard error, just before its work starts."""
    if any(line.calls for line in lines.values()):
        say(terminal(plan_blocks(lines, "Plan")) + "\n")
    else:
        stored = sum(line.paid + line.shared for line in lines.values())
        say(f"Plan: no call to pay for{f', and {stored:,} paid for already' if stored else ''}.")


def plan(arguments: Sequence[str]) -> PlannedJobs:
    """Estimate every job's calls and cost, and spend nothing. A call that jobs share is counted once."""
    invocation = compose_jobs(arguments)
    lines: Plan = {}
    counted: set[str] = set()
    sizes = set()
    for number, job in enumerate(invocation.jobs):
        experiment = job.experiment
        keys = counted if experiment.run.reuse else set()
        size, own = run_async(_plan(experiment, dataset_for(experiment), keys))
        prefix = f"{number} {_varied_overrides(job, invocation)}: " if invocation.sweep_directory else ""
        lines |= {prefix + name: line for name, line in own.items()}
        sizes.add(size)
    return PlannedJobs(lines, sorted(sizes))


def _varied_overrides(job: JobSpec, invocation: Invocation) -> str:
    varied = [item for item in job.overrides if any(item not in other.overrides for other in invocation.jobs)]
    return " ".join(sorted((item.lstrip("+") for item in varied), key=key_of))


async def _plan(experiment: Experiment, dataset: Dataset, counted: set[str]) -> tuple[int, Plan]:
    async with (
        session_for(experiment, planned_keys=counted) as session,
        open_job(experiment, dataset, session) as job,
    ):
        warn_of_unused_sections(job)
        await prepare_scoring(job)
        await connect_models(job)
        return len(job.dataset.cases), await make_plan(job)


def warm(arguments: Sequence[str]) -> Warmed:
    """Download and ingest for every job, under one budget. What it pays for is kept in the data store."""
    spent, unready = Spending(), []
    for job in compose_jobs(arguments).jobs:
        cap = job.experiment.run.budget_usd
        left = None if cap is None else cap - spent.billed_usd - spent.assumed_usd
        warmed = run_async(_warm(job.experiment, dataset_for(job.experiment), left))
        spent = total([spent, warmed.spending])
        unready += warmed.unready
    return Warmed(spent, unready)


async def _warm(experiment: Experiment, dataset: Dataset, budget_usd: float | None) -> Warmed:
    budget = None if budget_usd is None else Budget(budget_usd)
    async with (
        session_for(experiment, budget=budget) as session,
        open_job(experiment, dataset, session) as job,
    ):
        for arm in job.arms:
            for model, sends in arm.system.ingest_models():
                model.preflight()
                await model.connect(session, sends)
        show_plan(await plan_ingest(job))
        await ingest(job)
        return Warmed(session.attempts.total(), [part for part in await _readiness(job) if not part.ready])


def status(arguments: Sequence[str]) -> list[tuple[Experiment, list[Readiness]]]:
    """For each job, whether its dataset and each arm's ingest are ready. It downloads and builds nothing."""
    return [(job.experiment, _status(job.experiment)) for job in compose_jobs(arguments).jobs]


def require_ready(experiment: Experiment) -> None:
    """Raise `ConfigError` unless `warm` has done all that the experiment needs."""
    for part in _status(experiment):
        if not part.ready:
            raise ConfigError(
                f"run.require_ready: {part.part} is not ready ({part.detail}). Run `evalkit warm` first."
            )


def _status(experiment: Experiment) -> list[Readiness]:
    try:
        dataset = dataset_for(experiment, read_only=True)
    except NotReady as missing:
        return [Readiness("dataset", False, str(missing))]
    return run_async(_status_of_loaded(experiment, dataset))


async def _status_of_loaded(experiment: Experiment, dataset: Dataset) -> list[Readiness]:
    async with session_for(experiment) as session, open_job(experiment, dataset, session) as job:
        parts = [Readiness("dataset", True, f"{len(job.dataset.cases):,} cases")]
        if ledger := dataset.facts.get("ledger"):
            parts.append(Readiness("ledger", True, ledger))
        return parts + await _readiness(job)


async def _readiness(job: Job) -> list[Readiness]:
    return [
        part._replace(part=f"{arm.name} {part.part}")
        for arm in job.arms
        for part in await arm.system.status()
    ]


def teardown(arguments: Sequence[str], whole_suite: bool) -> list[str]:
    """Delete what each job's systems made on servers, or all that its suite's did. Returns the names."""
    deleted = []
    for job in compose_jobs(arguments).jobs:
        dataset = Dataset(cases=()) if whole_suite else dataset_for(job.experiment)
        deleted += run_async(_teardown(job.experiment, dataset, whole_suite))
    return deleted


async def _teardown(experiment: Experiment, dataset: Dataset, whole_suite: bool) -> list[str]:
    arms = experiment.scenario.arms if whole_suite else None
    async with (
        session_for(experiment) as session,
        open_job(experiment, dataset, session, fixed_arms=arms) as job,
    ):
        return [name for arm in job.arms for name in await arm.system.teardown(whole_suite)]
