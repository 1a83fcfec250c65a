"""A run from start to scores: load, plan, ingest, ask. Each stage does only what is still needed."""

import asyncio
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec

from evalkit import progress
from evalkit.benchmarks.dataset import Dataset
from evalkit.calls import Budget
from evalkit.calls.pool import run_async
from evalkit.calls.sender import KnownServers
from evalkit.calls.shared_ledger import SharedLedger
from evalkit.engine.conditions import (
    warn_of_awaited_batches,
    warn_of_changed_data,
    warn_of_lost_secrets,
    warn_of_python_objects,
    warn_of_uncounted_spending,
    warn_of_unfair_prompts,
    warn_of_unused_sections,
)
from evalkit.engine.early_stop import EarlyStopMonitor
from evalkit.engine.experiment import Experiment
from evalkit.engine.gold_pages import save_gold_pages
from evalkit.engine.interrupts import INTERRUPTED, stopping_if_orphaned, stopping_on_signals
from evalkit.engine.job import Job, dataset_for, open_job, session_for, state_for
from evalkit.engine.notes import Notes
from evalkit.engine.pacing import PAUSED, Outlook
from evalkit.engine.plan import Plan, make_plan
from evalkit.engine.preparation import (
    collect_batches,
    connect_models,
    ingest,
    prepare_scoring,
    record_model_settings,
)
from evalkit.engine.resuming import carry_over, record_origins, saved_dataset
from evalkit.engine.scheduler import Scheduler
from evalkit.engine.scoreboard import Scoreboard
from evalkit.engine.second_thoughts import forget_doubtful_failures, retract_cut_replies
from evalkit.engine.sweep import Sweep
from evalkit.engine.withholding import withhold_unearned
from evalkit.errors import Stopped, file_problem
from evalkit.plugins import blaming_plugins
from evalkit.records import Case
from evalkit.secrets.masking import keep_readable
from evalkit.settings import relative_path
from evalkit.store.attempts import AttemptLog
from evalkit.store.data import Store
from evalkit.store.journal import Journal
from evalkit.store.origin import git_commit, time_now
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.scores import Outcomes, score_table

_PACKAGES = (
    "evalkit",
    "hydra-core",
    "httpx",
    "pymupdf",
    "pypdf",
    "rapidocr",
    "bm25s",
    "scipy",
    "genai-prices",
)


class Executed(NamedTuple):
    """A run, and what its sweep needs to know of how it ended."""

    run: Run
    outlook: Outlook | None  # if it was paused at its sweep's share
    is_out_of_money: bool


@blaming_plugins()
def execute(
    experiment: Experiment,
    folder: RunFolder,
    show_plan: Callable[[Plan], None],
    *,
    ask: bool = True,
    sweep: Sweep | None = None,
) -> Executed:
    """Run the experiment in the folder, going on from any replies that it holds, and save the scores.

    Without `ask`, the saved replies are scored again and no system is called. A run that is stopped, by its
    budget or by Ctrl-C, still returns: `state.stopped` says why.
    """
    known = sweep.known if sweep else KnownServers()
    is_first = sweep is None or sweep.is_first_round
    stages = _Stages(experiment, folder, show_plan if is_first else None, ask, sweep, known)
    executed = stages.execute()
    if stages.needs_another_pass:
        progress.say("Asking again what failed in an outage, or turned out to be cut off.")
        executed = _Stages(experiment.going_on(), folder, None, ask, sweep, known).execute()
    return executed


class _Stages:
    """One pass over a run. A later pass of the same command has no `show_plan`, and repeats no warning."""

    def __init__(
        self,
        experiment: Experiment,
        folder: RunFolder,
        show_plan: Callable[[Plan], None] | None,
        ask: bool,
        sweep: Sweep | None,
        known: KnownServers,
    ) -> None:
        self._experiment, self._folder, self._show_plan, self._asks = experiment, folder, show_plan, ask
        self._sweep, self._known = sweep, known
        self._outlook: Outlook | None = None
        self._is_out_of_money = self.needs_another_pass = False
        self._earlier = earlier = folder.read_state() if folder.has_replies else None
        self._uses_saved_cases = False
        self._quote_pages: dict[str, list[tuple[str, int]]] = {}
        self.state = state = state_for(experiment)
        state.project = relative_path(experiment.project, folder.path)
        state.started = earlier.started if earlier else time_now()
        state.commit = earlier.commit if earlier else git_commit(experiment.project)
        state.overrides = (earlier or folder.read_state()).overrides
        state.stages = earlier.stages if earlier else {}
        state.versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}

    def execute(self) -> Executed:
        folder = self._folder
        with (
            closing(Journal(folder.journal)) as journal,
            closing(AttemptLog(folder.path, journal.entries)) as attempts,
        ):
            dataset = self._load()  # outside the event loop, so that Ctrl-C ends a download at once
            cases, outcomes = run_async(self._run(dataset, journal, attempts))
        scores, spending = score_table(self.state, cases, outcomes), list(attempts.by_arm().values())
        outcomes.clear()  # the table has them now, in far less memory
        run = Run(folder.path, self.state, cases, journal.entries, scores, spending)
        folder.write_results(run)
        is_searching = self.state.trial == "search"
        if self.state.stopped != INTERRUPTED and not is_searching:
            store, most = Store.of_project(self._experiment.project), self._experiment.run.page_pictures
            save_gold_pages(run, dataset, self._quote_pages, store, most)
        return Executed(run, self._outlook, self._is_out_of_money)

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

    def _load(self) -> Dataset:
        gone = next((source for source in self._experiment.benchmark.sources() if not source.exists()), None)
        with self._stage("load"):
            if gone and self._earlier and not self._asks and self._folder.cases.exists():
                Notes(self.state).warn(
                    f"{gone.name} is gone, so the saved cases were scored, without their documents."
                )
                self._uses_saved_cases = True
                return saved_dataset(self._folder, self._earlier)
            return dataset_for(self._experiment)

    async def _run(
        self, dataset: Dataset, journal: Journal, attempts: AttemptLog
    ) -> tuple[list[Case], Outcomes]:
        saved = self._earlier if self._uses_saved_cases else None
        shown = self._earlier.notes if self._earlier and not self._show_plan else ()
        async with (
            session_for(self._experiment, journal, self._budget(attempts), attempts, self._known) as session,
            open_job(
                self._experiment,
                dataset,
                session,
                self.state,
                self._folder.path,
                saved.arms if saved else None,
                shown,
            ) as job,
        ):
            if saved:
                job.state.fingerprints, job.state.shards = saved.fingerprints, saved.shards
            self._check_conditions(job)
            self._quote_pages = job.quote_pages
            return list(job.dataset.cases), await self._ask_and_score(job)

    def _budget(self, attempts: AttemptLog) -> Budget | None:
        cap, sweep = self._experiment.run.budget_usd, self._sweep
        if cap is None:
            return None
        ledger = SharedLedger(sweep.directory, self._folder.path, attempts) if sweep else None
        return Budget(cap, attempts, ledger)

    def _check_conditions(self, job: Job) -> None:
        if self._asks:
            record_origins(job)
            forget_doubtful_failures(job)
        keep_readable(msgspec.json.encode(case).decode() for case in job.dataset.cases)
        warn_of_lost_secrets(job)
        if self._earlier:
            carry_over(job, self._earlier, self._folder)
            if self._asks and self._earlier.shards and self._earlier.fingerprints == job.state.fingerprints:
                # A later release has more keys, and would give it a fingerprint that its siblings lack.
                job.state.shards = self._earlier.shards
        else:
            warn_of_changed_data(job)
        warn_of_unused_sections(job)
        warn_of_python_objects(job)
        warn_of_unfair_prompts(job)
        warn_of_uncounted_spending(job)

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
        await self._await_end(job, work)
        job.state.stopped = job.session.stopped
        await scheduler.score_saved()  # those that a stop left unscored
        warn_of_awaited_batches(job)
        if monitor:
            monitor.conclude()
        withhold_unearned(job, board.outcomes)
        for scorer in job.scorers:
            job.state.checks |= scorer.finish()
        return board.outcomes

    async def _await_end(self, job: Job, work: asyncio.Task[None]) -> None:
        """Wait for the work to end or be stopped, and note how it did."""
        session, gave_up = job.session, None
        with stopping_on_signals(session, work), stopping_if_orphaned(session, self._sweep):
            try:
                await work
            except (Stopped, asyncio.CancelledError) as stop:
                gave_up = str(stop) or INTERRUPTED
            except OSError as error:
                session.stop(file_problem(error))
        self._is_out_of_money = bool(session.budget and session.budget.is_reached)
        if session.outlasted_an_outage and not (session.stopped or self._is_out_of_money):
            has_failures = any(entry.failure and not entry.failure.permanent for entry in job.answers)
            self.needs_another_pass = bool(gave_up or has_failures or any(a.state.unjudged for a in job.arms))
        if self._asks and retract_cut_replies(job):
            self.needs_another_pass = not (gave_up or session.stopped)
        if gave_up or session.stopped:
            self._outlook = None
        if gave_up or self._outlook:
            session.stop(gave_up or PAUSED)
        if session.budget and self._is_out_of_money and session.stopped != INTERRUPTED:
            session.stopped = session.budget.why_reached()  # the calls in flight have been billed since

    async def _plan(self, job: Job) -> None:
        await connect_models(job, self._asks)
        await collect_batches(job, self._asks)
        plan = await make_plan(job, self._asks)
        if self._show_plan:
            self._show_plan(plan)

    async def _work(self, job: Job, scheduler: Scheduler) -> None:
        try:
            self._outlook = await scheduler.work(self._asks, self._sweep)
        finally:
            record_model_settings(job, self._asks)

    async def _ask(self, job: Job, scheduler: Scheduler) -> None:
        with self._stage("plan"):
            await self._plan(job)
        with self._stage("ingest") as record:
            await ingest(job)
            for name, count in job.reader.work.items():
                record[name] = record.get(name, 0) + count
        self._checkpoint()
        with self._stage("ask"):
            if job.experiment.run.stop_early:  # the saved replies may have settled it already
                await scheduler.score_settled()
            try:
                await self._work(job, scheduler)
            finally:
                for arm in job.arms:
                    arm.state.corpus_changes += await arm.system.corpus_changes()

    async def _rescore(self, job: Job, scheduler: Scheduler) -> None:
        with self._stage("rescore"):
            if job.experiment.is_judged:
                await self._plan(job)
            await self._work(job, scheduler)
