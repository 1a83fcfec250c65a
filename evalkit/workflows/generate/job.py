"""One pass of `evalkit generate`: plan, fill the sheet, and save it."""

import asyncio
import shutil
from contextlib import closing
from pathlib import Path

from evalkit.calls import Budget, Estimate
from evalkit.calls.batch_resuming import collect_earlier_batches
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED, stopping_on_signals
from evalkit.engine.job import session_for
from evalkit.engine.plan import Plan
from evalkit.errors import Stopped
from evalkit.generation.history import write_history
from evalkit.generation.sheet import COLUMNS
from evalkit.progress import say
from evalkit.store.attempts import AttemptLog
from evalkit.store.journal import Journal
from evalkit.text.figures import money
from evalkit.views.golden_sheet import write_golden_sheet
from evalkit.workflows.generate.report import conclude
from evalkit.workflows.generate.setup import Work, hash_of, models_of, preflight, prepare
from evalkit.workflows.prepare import show_plan
from evalkit.workflows.result import RunResult


async def _plan(experiment: Experiment, work: Work) -> tuple[Plan, str]:
    session, generator = work.author.session, work.generator
    if not (tasks := generator.next_wave()):
        return {}, "There is nothing to write."
    models = models_of(experiment).values()
    for model in models:
        for warning in (*await model.connect(session, set()), *model.unsent_settings()):
            work.notes.warn(warning)
    if session.attempts.awaited:
        await collect_earlier_batches(
            session, {api.fingerprint: api for m in models if (api := m.batch_api())}
        )
    if not any(model.generates for model in models):
        return {}, "No model is called, so it is free."
    lines = work.author.estimate(tasks)
    cost = _cost_of_tries(lines, len(tasks), generator.tries_left)
    return lines, (
        f"That is one try at each of {len(tasks):,} questions. A dropped one is tried again, up to "
        f"{generator.tries_left:,} tries in all (generate.tries){f', or about {money(cost)}' if cost else ''}. "
        "run.budget_usd caps it."
    )


def _cost_of_tries(lines: Plan, planned: int, tries: int) -> float | None:
    """What some tries would cost, at the rate of those of the planned ones that are unpaid."""
    total = Estimate()
    for line in lines.values():
        total.add(line)
    if total.unpriced or not total.calls:
        return None
    per_call = max(total.likely_usd, total.low_usd) / total.calls
    return per_call * (total.calls + total.paid) / planned * tries


async def plan(experiment: Experiment) -> tuple[Plan, str]:
    """The cost of the next wave, and a sentence on those that may follow."""
    async with session_for(experiment, planned_keys=set()) as session:
        return await _plan(experiment, await prepare(experiment, session))


async def run(experiment: Experiment, directory: Path, run_with: list[str]) -> RunResult:
    """Fill the sheet. One that the budget or Ctrl-C stops is saved with the questions that it has."""
    preflight(experiment)
    with (
        closing(Journal(directory / "calls.jsonl")) as journal,
        closing(AttemptLog(directory, journal.entries)) as attempts,
    ):
        cap = experiment.run.budget_usd
        async with session_for(
            experiment, journal, None if cap is None else Budget(cap, attempts), attempts
        ) as session:
            work = await prepare(experiment, session)
            filling = asyncio.create_task(_plan_and_fill(experiment, work))
            with stopping_on_signals(session, filling):
                try:
                    await filling
                except (Stopped, asyncio.CancelledError) as stop:
                    session.stop(str(stop) or INTERRUPTED)
            _save(work, directory)
            return conclude(work, directory, run_with)


async def _plan_and_fill(experiment: Experiment, work: Work) -> None:
    lines, sentence = await _plan(experiment, work)
    if lines:
        show_plan(lines)
        say(sentence)
    await work.generator.fill()


def _save(work: Work, directory: Path) -> None:
    out, sheet = work.table.path[0], work.sheet
    if hash_of(out) != work.sheet_hash:
        raise Stopped(f"{out} was edited meanwhile, so it was left as it is. Going on buys nothing again.")
    if not sheet.rows:  # an empty sheet would only replace a useful one
        return
    if sheet.is_changed:
        if out.exists():
            copy = shutil.copyfile(out, directory / f"before-{str(work.sheet_hash)[:8]}{out.suffix}")
            work.notes.state.notes.append(f"The sheet as it was is kept in {copy}.")
        write_golden_sheet(out, COLUMNS, sheet.rows)
    write_history(out, sheet.history)
