"""A run from start to scores: load, plan, ingest, ask. Each stage does only what is still needed."""

import asyncio
import platform
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from evalkit.calls import Budget
from evalkit.engine.ask import Loop
from evalkit.engine.conditions import name_changed_data, name_unfair_prompts, name_unused_sections
from evalkit.engine.earned import withhold_unearned
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import winding_down
from evalkit.engine.job import Job
from evalkit.engine.plan import Plan, plan
from evalkit.engine.score import Scoreboard
from evalkit.engine.upkeep import status
from evalkit.engine.watch import Watch
from evalkit.errors import ConfigError, Stopped
from evalkit.settings import relative_path
from evalkit.store.journal import Journal
from evalkit.store.run_folder import Run, RunFolder, State
from evalkit.store.scores import score_table, write_scores

T = TypeVar("T")
_PACKAGES = ("evalkit", "hydra-core", "httpx", "pymupdf", "pypdf", "rapidocr", "bm25s", "scipy")
# The fields of an arm's state that a rescore could not work out again.
_FOUND_WHILE_ASKING = (
    "facts",
    "description",
    "generation",
    "inapplicable",
    "ingest_problems",
    "partial_documents",
    "corpus_changes",
)


@dataclass(frozen=True)
class Sweep:
    """What a job shares with the others of its sweep."""

    directory: Path
    parallel: bool = False
    reports: bool = True  # the sweep's report is shown, in place of each job's


def run_async(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # a notebook's loop is already running
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


def execute(
    experiment: Experiment,
    folder: RunFolder,
    show_plan: Callable[[Plan], None],
    *,
    ask: bool = True,
    sweep: Sweep | None = None,
) -> Run:
    """Without `ask`, saved replies are scored again and no system is called."""
    if ask and experiment.run.require_ready:
        for part in (part for part in run_async(status(experiment)) if not part.ready):
            raise ConfigError(
                f"run.require_ready: {part.part} is not ready ({part.detail}). Run `evalkit warm` first."
            )
    with closing(Journal(folder.journal)) as journal:
        job = Job(experiment, journal, folder.path, parallel=bool(sweep and sweep.parallel))
        stages = _Stages(job, folder, folder.read_state() if folder.has_replies else None)
        stages.load(ask)
        if experiment.run.budget_usd is not None:
            ledger, account = (
                (sweep.directory, relative_path(folder.path.resolve(), sweep.directory.resolve()))
                if sweep
                else (folder.path, "run")
            )
            job.calls.budget = Budget(experiment.run.budget_usd, ledger, account, job.calls.spent_usd)
        run_async(stages.run(show_plan, ask))
    table = score_table(job.state, job.cases, stages.board.outcomes)
    folder.write_cases(job.cases)
    write_scores(folder, table)
    folder.write_state(job.state)
    return Run(folder.path, job.state, job.cases, journal.entries, table)


class _Stages:
    def __init__(self, job: Job, folder: RunFolder, earlier: State | None) -> None:
        self.job, self.folder, self.earlier = job, folder, earlier
        self.watch: Watch | None = None
        state = job.state
        state.project = relative_path(job.experiment.base, folder.path)
        state.started = earlier.started if earlier else datetime.now(UTC).isoformat(timespec="seconds")
        state.stages = earlier.stages if earlier else {}
        state.versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}

    @contextmanager
    def _stage(self, name: str) -> Iterator[dict[str, Any]]:
        record = self.job.state.stages.setdefault(name, {"seconds": 0.0})
        record["status"] = "unfinished"
        started = time.perf_counter()
        try:
            yield record
            record["status"] = "done"
        finally:
            record["seconds"] = round(record["seconds"] + time.perf_counter() - started, 3)

    def load(self, ask: bool) -> None:
        job, earlier = self.job, self.earlier
        gone = next((source for source in job.experiment.benchmark.sources() if not source.exists()), None)
        with self._stage("load"):
            if gone and earlier and not ask and self.folder.cases.exists():
                job.warn(f"{gone.name} is gone, so the saved cases were scored, without their documents.")
                self._load_saved(earlier)
            else:
                job.load()
        for arm in job.arms if ask else ():
            job.state.arms[arm.name].origin = arm.system.origin()
        if earlier:
            self._carry_over(earlier)
        else:
            name_changed_data(job)
        name_unused_sections(job)
        name_unfair_prompts(job)
        self.board = Scoreboard(job)
        self.watch = Watch(job, self.board.outcomes) if job.experiment.run.stop_early else None
        self._checkpoint()

    def _load_saved(self, earlier: State) -> None:
        job = self.job
        job.adopt(self.folder.read_cases())
        job.keep_arms(earlier.arms)
        for note in earlier.renewed_notes:  # without the files, they cannot be worked out again
            job.warn_anew(note)
        job.state.fingerprints = earlier.fingerprints
        job.state.dataset, job.state.shards, job.state.omitted = (
            earlier.dataset,
            earlier.shards,
            earlier.omitted,
        )

    def _carry_over(self, earlier: State) -> None:
        job = self.job
        for part in ("questions", "corpus"):
            if earlier.fingerprints[part] != job.state.fingerprints[part]:
                raise ConfigError(
                    f"The {part} changed after {self.folder.path} was started, so its replies no longer fit. "
                    f"Restore the files, or start afresh: evalkit run {self.folder.experiment}"
                )
        settled = {*job.state.notes, *earlier.renewed_notes}
        job.state.notes[:0] = [note for note in earlier.notes if note not in settled]
        job.state.cautions[:0] = earlier.cautions
        if earlier.fingerprints["cases"] != job.state.fingerprints["cases"]:
            job.warn(
                "The gold changed after this run was started. Its replies are scored against the new gold."
            )
        answered = {entry.arm for entry in job.answers.values() if entry.reply}
        for name in job.state.arms.keys() & earlier.arms.keys():
            now, before = job.state.arms[name], earlier.arms[name]
            now.origin = now.origin or before.origin
            for field in _FOUND_WHILE_ASKING:
                setattr(now, field, getattr(before, field))
            if name in answered and before.origin not in (None, now.origin):
                raise ConfigError(
                    f"The recording or address behind {name} changed after {self.folder.path} was started, "
                    "and one arm cannot mix two. Restore it, or use a new folder."
                )

    def _checkpoint(self) -> None:
        """Scores that are there keep the state and cases that describe them, until new ones replace all three."""
        if not (self.folder.scores.exists() and self.earlier):
            self.folder.scores.unlink(missing_ok=True)
            self.folder.write_state(self.job.state)

    async def run(self, show_plan: Callable[[Plan], None], ask: bool) -> None:
        job = self.job
        try:
            await job.prepare_scorers()
            work = asyncio.create_task(self._ask(show_plan) if ask else self._rescore(show_plan))
            with winding_down(job.calls, work):
                try:
                    await work
                except (Stopped, asyncio.CancelledError) as stop:
                    job.calls.halt(str(stop))
                except OSError as error:
                    job.calls.halt(
                        f"Cannot read or write a file: {error}. If the disk is full, free some space."
                    )
            job.state.stopped = job.calls.stopped
            # Score the replies that a stop left unscored.
            await Loop(job, self.board, self.watch).run(ask=False, quiet=True)
            if self.watch:
                self.watch.conclude()
            withhold_unearned(job, self.board.outcomes)
            for scorer in job.experiment.scorers:
                job.state.checks |= scorer.finish()
        finally:
            await job.close()

    async def _ask(self, show_plan: Callable[[Plan], None]) -> None:
        job = self.job
        with self._stage("plan"):
            await job.connect()
            show_plan(await plan(job))
        with self._stage("ingest") as record:
            await job.ingest()
            for name, count in job.reader.work.items():
                record[name] = record.get(name, 0) + count
        self._checkpoint()
        with self._stage("ask"):
            if self.watch:  # saved replies may have settled it already
                await Loop(job, self.board, self.watch).run(ask=False, quiet=True, settled_only=True)
            try:
                await Loop(job, self.board, self.watch).run(ask=True)
            finally:
                for arm in job.arms:
                    job.state.arms[arm.name].corpus_changes += await arm.system.corpus_changes()

    async def _rescore(self, show_plan: Callable[[Plan], None]) -> None:
        job = self.job
        with self._stage("rescore"):
            if job.experiment.is_judged:
                await job.connect(asking=False)
                show_plan(await plan(job, asking=False))
            await Loop(job, self.board, self.watch).run(ask=False)
