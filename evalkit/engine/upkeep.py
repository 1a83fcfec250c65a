"""Work on an experiment's corpus that asks no question: status, warm and teardown."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit.benchmarks.base import NotReady
from evalkit.calls import Budget
from evalkit.engine.experiment import Experiment
from evalkit.engine.job import Job
from evalkit.engine.plan import Plan
from evalkit.store.journal import Journal
from evalkit.systems.base import Readiness


@asynccontextmanager
async def opened(experiment: Experiment) -> AsyncIterator[Job]:
    """A job with no run folder. What it pays for is kept in the data store."""
    job = Job(experiment, Journal(None), Path())
    try:
        yield job
    finally:
        await job.close()


async def status(experiment: Experiment) -> list[Readiness]:
    async with opened(experiment) as job:
        try:
            job.load(read_only=True)
        except NotReady as missing:
            return [Readiness("dataset", False, str(missing))]
        parts = [Readiness("dataset", True, f"{len(job.cases):,} cases")]
        if ledger := job.state.dataset.get("ledger"):
            parts.append(Readiness("ledger", True, ledger))
        return parts + await _readiness(job)


async def _readiness(job: Job) -> list[Readiness]:
    return [
        part._replace(part=f"{arm.name} {part.part}")
        for arm in job.arms
        for part in await arm.system.status()
    ]


async def warm(
    experiment: Experiment, show_plan: Callable[[Plan], None], budget_usd: float | None
) -> tuple[float, list[Readiness]]:
    """Download and ingest. Returns what was spent, and the parts that are still not ready."""
    async with opened(experiment) as job:
        with TemporaryDirectory() as ledger:
            job.calls.budget = None if budget_usd is None else Budget(budget_usd, Path(ledger), "warm", 0)
            with closing(job.calls.budget) if job.calls.budget else nullcontext():
                job.load()
                for model, sends in (use for arm in job.arms for use in arm.system.ingest_models()):
                    model.preflight()
                    await model.connect(job.calls, sends)
                show_plan({f"{arm} ingest": estimate for arm, estimate in (await job.survey()).items()})
                await job.ingest()
        return job.calls.spent_usd, [part for part in await _readiness(job) if not part.ready]


async def teardown(experiment: Experiment, whole_suite: bool) -> list[str]:
    async with opened(experiment) as job:
        if whole_suite:
            job.adopt([])
        else:
            job.load()
        return [name for arm in job.arms for name in await arm.system.teardown(whole_suite)]
