"""Running a sweep's jobs in rounds, so that a budget stops them all at the same share of their cases."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from evalkit.calls.budget import budget_reached
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED
from evalkit.engine.pacing import Forecast, next_share, next_step_usd
from evalkit.store.attempts import spending_of
from evalkit.workflows.job import release_assumed
from evalkit.workflows.result import RunResult
from evalkit.workflows.sweep_task import SweepTask

Launch = Callable[[SweepTask], list[RunResult]]
"""Gives a task every job of the sweep, and returns what it returned for each."""


def run_evenly(launch: Launch, task: SweepTask, experiments: Mapping[Path, Experiment]) -> list[RunResult]:
    """Run the jobs to their ends or, under one budget, as far as all of them can go."""
    for folder, experiment in experiments.items():
        if experiment.run.release_assumed:  # first, since each job counts the others' spending
            release_assumed(folder)
    caps = {experiment.run.budget_usd for experiment in experiments.values()}
    if len(experiments) == 1 or len(caps) > 1 or (cap := caps.pop()) is None:
        return launch(task)
    forecasts: dict[Path, Forecast] = {}
    sweep, ended = replace(task.sweep, share=0.0), dict[Path, RunResult]()
    while True:
        results = launch(replace(task, sweep=sweep, ended=ended))
        ended = {result.directory: result for result in results if result.outlook is None}
        paused = []
        for result in results:
            if result.outlook:
                paused.append(forecasts.setdefault(result.directory, Forecast()))
                paused[-1].update(result.outlook)
        if not paused or any(result.problem == INTERRUPTED for result in results):
            return results
        spent = spending_of(experiments)
        share = next_share(paused, cap - spent.billed_usd - spent.assumed_usd)
        can_go_on = share > sweep.share and any(forecast.bound(share) or share == 1 for forecast in paused)
        if not can_go_on or any(result.is_out_of_money for result in results):
            reason = budget_reached(
                cap, spent.billed_usd, spent.assumed_usd, next_step_usd(paused, sweep.share)
            )
            return [replace(result, problem=reason) if result.outlook else result for result in results]
        sweep = replace(sweep, share=share, share_before=sweep.share)
