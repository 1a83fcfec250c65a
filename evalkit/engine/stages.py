"""A run from start to scores: load, plan, ingest, ask. Each stage does only what is still needed."""

import asyncio
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evalkit.benchmarks.dataset import Dataset
from evalkit.calls import Budget
from evalkit.calls.pool import run_async
from evalkit.engine.conditions import warn_of_changed_data, warn_of_unfair_prompts, warn_of_unused_sections
from evalkit.engine.early_stop import EarlyStopMonitor
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED, stopping_on_signals
from evalkit.engine.job import Job, dataset_for, open_job, session_for, state_for
from evalkit.engine.notes import Notes
from evalkit.engine.plan import Plan, make_plan
from evalkit.engine.preparation import connect_models, ingest, prepare_scoring
from evalkit.engine.resuming import carry_over, saved_dataset
from evalkit.engine.scheduler import Scheduler
from evalkit.engine.scoreboard import Scoreboard
from evalkit.engine.withholding import withhold_unearned
from evalkit.errors import Stopped
from evalkit.records import Case
from evalkit.settings import relative_path
from evalkit.store.journal import Journal
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.scores import Outcomes, score_table

_PACKAGES = ("evalkit", "hydra-core", "httpx", "pymupdf", "pypdf", "rapidocr", "bm25s", "scipy")


@dataclass(frozen=True)
class Sweep:
    """The sweep that a job belongs to. Its jobs share one budget, whose ledger is in `directory`."""

    directory: Path
    parallel: bool = False  # other jobs may run at the same time


def execute(
    experiment: Experiment,
    folder: RunFolder,
    show_plan: Callable[[Plan], None],
    *,
    ask: bool = True,
    sweep: Sweep | None = None,
) -> Run:
    """Run the experiment in the folder, going on from any replies that it holds, and save the scores.

    Without `ask`, the saved replies are scored again and no system is called. A run that is stopped, by its
    budget or by Ctrl-C, still returns: `state.stopped` says why.
    """
    with closing(Journal(folder.journal)) as journal:
        stages = _Stages(experiment, folder, show_plan, ask)
        dataset = stages.load()  # outside the event loop, so that Ctrl-C ends a download at once
        cases, outcomes = run_async(stages.run(dataset, journal, sweep))
    run = Run(folder.path, stages.state, cases, journal.entries, score_table(stages.state, cases, outcomes))
    folder.write_results(run)
    return run


class _Stages:
    def __init__(
        self, experiment: Experiment, folder: RunFolder, show_plan: Callable[[Plan], None], ask: bool
    ) -> None:
        self._experiment, self._folder, self._show_plan, self._asks = experiment, folder, show_plan, ask
        self._earlier = earlier = folder.read_state() if folder.has_replies else None
        self._uses_saved_cases = False
        self.state = state = state_for(experiment)
        state.project = relative_path(experiment.project, folder.path)
        state.started = earlier.started if earlier else datetime.now(UTC).isoformat(timespec="seconds")
        state.stages = earlier.stages if earlier else {}
        state.versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}

    @contextmanager
    def _stage(self, name: str) -> Iterator[dict[str, Any]]:
        """Add the time spent inside to the stage's record, and note whether it finished."""
        record = self.state.stages.setdefault(name, {"seconds": 0.0})
        record["status"] = "unfinished"
        started = time.perf_counter()
        try:
            yield record
            record["status"] = "done"
        finally:
            record["seconds"] = round(record["seconds"] + time.perf_counter() - started, 3)

    def load(self) -> Dataset:
        gone = next((source for source in self._experiment.benchmark.sources() if not source.exists()), None)
        with self._stage("load"):
            if gone and self._earlier and not self._asks and self._folder.cases.exists():
                Notes(self.state).warn(
                    f"{gone.name} is gone, so the saved cases were scored, without their documents."
                )
                self._uses_saved_cases = True
                return saved_dataset(self._folder, self._earlier)
            return dataset_for(self._experiment)

    async def run(
        self, dataset: Dataset, journal: Journal, sweep: Sweep | None
    ) -> tuple[list[Case], Outcomes]:
        saved = self._earlier if self._uses_saved_cases else None
        is_parallel = bool(sweep and sweep.parallel)
        async with (
            session_for(self._experiment, journal, self._budget(journal, sweep), is_parallel) as session,
            open_job(
                self._experiment,
                dataset,
                session,
                self.state,
                self._folder.path,
                saved.arms if saved else None,
            ) as job,
        ):
            if saved:
                job.state.fingerprints, job.state.shards = saved.fingerprints, saved.shards
            self._check_conditions(job)
            return list(job.dataset.cases), await self._ask_and_score(job)

    def _budget(self, journal: Journal, sweep: Sweep | None) -> Budget | None:
        cap, path = self._experiment.run.budget_usd, self._folder.path
        if cap is None:
            return None
        if sweep is None:
            return Budget(cap, path, "run", journal.spent_usd())
        account = relative_path(path.resolve(), sweep.directory.resolve())
        return Budget(cap, sweep.directory, account, journal.spent_usd())

    def _check_conditions(self, job: Job) -> None:
        for arm in job.arms if self._asks else ():
            arm.state.origin = arm.system.origin()
        if self._earlier:
            carry_over(job, self._earlier, self._folder)
        else:
            warn_of_changed_data(job)
        warn_of_unused_sections(job)
        warn_of_unfair_prompts(job)

    def _checkpoint(self) -> None:
        """Save the state, unless the folder has scores: those keep theirs until new scores replace both."""
        if not (self._folder.scores.exists() and self._earlier):
            self._folder.scores.unlink(missing_ok=True)
            self._folder.write_state(self.state)

    async def _ask_and_score(self, job: Job) -> Outcomes:
        board = Scoreboard(job)
        monitor = EarlyStopMonitor(job, board.outcomes) if job.experiment.run.stop_early else None
        scheduler = Scheduler(job, board, monitor)
        self._checkpoint()
        await prepare_scoring(job)
        work = asyncio.create_task(self._ask(job, scheduler) if self._asks else self._rescore(job, scheduler))
        with stopping_on_signals(job.session, work):
            try:
                await work
            except (Stopped, asyncio.CancelledError) as stop:
                job.session.stop(str(stop) or INTERRUPTED)
            except OSError as error:
                job.session.stop(
                    f"Cannot read or write a file: {error}. If the disk is full, free some space."
                )
        job.state.stopped = job.session.stopped
        await scheduler.score_saved(quiet=True)  # those that a stop left unscored
        if monitor:
            monitor.conclude()
        withhold_unearned(job, board.outcomes)
        for scorer in job.scorers:
            job.state.checks |= scorer.finish()
        return board.outcomes

    async def _ask(self, job: Job, scheduler: Scheduler) -> None:
        with self._stage("plan"):
            await connect_models(job)
            self._show_plan(await make_plan(job))
        with self._stage("ingest") as record:
            await ingest(job)
            for name, count in job.reader.work.items():
                record[name] = record.get(name, 0) + count
        self._checkpoint()
        with self._stage("ask"):
            if job.experiment.run.stop_early:  # the saved replies may have settled it already
                await scheduler.score_settled()
            try:
                await scheduler.ask()
            finally:
                for arm in job.arms:
                    arm.state.corpus_changes += await arm.system.corpus_changes()

    async def _rescore(self, job: Job, scheduler: Scheduler) -> None:
        with self._stage("rescore"):
            if job.experiment.is_judged:
                await connect_models(job, asking=False)
                self._show_plan(await make_plan(job, asking=False))
            await scheduler.score_saved()
