"""A tuning's rounds. Each is a sweep of the settings that are left, and a setting's folder grows from round to round."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalkit import progress
from evalkit.analysis.race import Field, Referee, field_of
from evalkit.analysis.summarise import summarise
from evalkit.config.invocation import experiment_of
from evalkit.config.launchers import LauncherError, launching
from evalkit.engine.interrupts import INTERRUPTED
from evalkit.engine.sweep import Sweep
from evalkit.errors import BAD_INPUT, INCOMPLETE, ConfigError, Stopped
from evalkit.secrets import redact
from evalkit.store.run_folder import Run, RunFolder
from evalkit.store.sweep_folder import is_sweep, job_folders, write_manifest
from evalkit.store.tune_folder import held_out_job, write_tune_state
from evalkit.text.figures import counted
from evalkit.views.tuning import setting_text
from evalkit.workflows.job import claim_folder, release_assumed
from evalkit.workflows.result import RunResult
from evalkit.workflows.sweep import sign_of_life
from evalkit.workflows.sweep_task import SweepTask
from evalkit.workflows.tune.setup import Setup
from evalkit.workflows.tuning_report import report_tuning


@dataclass
class _TrialTask:
    """Runs the job in a folder. It holds plain configs, so that a launcher can pickle it."""

    task: SweepTask
    configs: dict[str, tuple[dict[str, Any], tuple[str, ...]]]  # by job, with the overrides that gave it
    bases: list[Path]
    said: set[str]
    halt: str | None = None  # why the jobs that remain are not started

    def __call__(self, directory: Path) -> RunResult:
        if self.halt:
            return RunResult(directory, INCOMPLETE, problem=self.halt, is_out_of_money=True)
        config, overrides = self.configs[directory.name]
        with progress.briefly(self.said):
            result = self.task(experiment_of(config, self.bases, overrides), directory)
        self.halt = result.problem if result.is_out_of_money else None
        return result


class _Race:
    """Runs the rounds, and keeps `tune.json` up to date. Every choice follows from the runs, so a resume repeats it."""

    def __init__(
        self, setup: Setup, sweep: Sweep, launch: Callable[[_TrialTask, list[str]], list[RunResult]]
    ) -> None:
        self._setup, self._sweep, self._launch = setup, sweep, launch
        self._state, self._design = setup.state, setup.state.design
        self._tried: dict[str, int] = {}  # by job: the most cases that this command has run it on

    def run(self) -> None:
        state, past_limits = self._state, set[str]()
        while (winner := self._search(past_limits)) is None and len(state.rounds) > 1:
            # More cases showed that all who were left are past a limit, so the others get their chance.
            past_limits.update(state.rounds[-1])
        state.winner, state.is_decided = winner, True
        if winner is None:
            return
        current = self._design.current
        tested = [winner, current] if self._has_scores(current) else [winner]
        self._save()
        progress.say(
            f"Held out: {counted(self._design.held_out_cases, 'case')}, for the winner and your current setting"
        )
        self._run_jobs({held_out_job(name): name for name in tested}, "held_out", self._design.held_out_cases)

    def _search(self, past_limits: set[str]) -> str | None:
        design, referee = self._design, Referee(self._design.settings, self._setup.options)
        # Of equal settings the earlier goes on, so the current one stands first.
        entrants = sorted(design.settings, key=lambda name: name != design.current)
        self._state.rounds = []
        for number, (_, cases) in enumerate(design.schedule, 1):
            self._state.rounds.append(entrants)
            self._save()
            progress.say(
                f"Round {number} of {len(design.schedule)}: {counted(len(entrants), 'setting')} on {counted(cases, 'case')}"
            )
            runs = self._run_jobs({name: name for name in entrants}, "search", cases)
            found = self._field({name: run for name, run in runs.items() if name not in past_limits}, cases)
            if found is None:
                return None
            if number == len(design.schedule):
                return referee.winner(found)
            if not (entrants := referee.survivors(found, design.schedule[number][0])):
                break
        return None

    def _field(self, runs: dict[str, Run], cases: int) -> Field | None:
        if not runs:
            return None
        ids = [case.id for case in self._setup.cases(cases=cases).cases]
        if found := field_of(runs, self._design.arm, ids):
            return found
        summary = summarise(next(iter(runs.values())))
        reasons = [*self._state.problems.values(), *summary.cautions]
        problem = f"No setting has a score on {summary.primary_metric}. {next(iter(reasons), '')}"
        raise (Stopped if self._state.problems else ConfigError)(problem)

    def _open(self, job: str) -> Run | None:
        folder = RunFolder(self._setup.directory / job)
        return folder.read() if folder.scores.exists() else None

    def _has_scores(self, name: str) -> bool:
        run = self._open(name)
        return bool(run and run.scores.filter(arm=self._design.arm)[run.state.primary].is_not_null().any())

    def _run_jobs(self, jobs: dict[str, str], part: str, cases: int) -> dict[str, Run]:
        """Bring each job, which runs the setting that it maps to, up to so many cases. Returns those with scores."""
        runs, configs = {job: self._open(job) for job in jobs}, {}
        for job, run in runs.items():
            has_enough = run is not None and len(run.cases) >= cases
            if self._tried.get(job, 0) >= cases or (run and has_enough and summarise(run).complete):
                continue
            trial = self._setup.trials[jobs[job]]
            config = (trial.going_on() if self._tried else trial).config()
            size = len(run.cases) if run and has_enough else cases
            config["trial"] |= {"part": part, "cases": None if part == "held_out" else size}
            configs[job] = config, trial.overrides
        if configs:
            self._launch_jobs(configs)
            self._tried |= dict.fromkeys(configs, cases)
            runs |= {job: self._open(job) for job in configs}
        scored = {job: run for job, run in runs.items() if run and len(run.cases) >= cases}
        self._stop_if_cut_short(jobs, scored)
        return scored

    def _launch_jobs(self, configs: dict[str, tuple[dict[str, Any], tuple[str, ...]]]) -> None:
        setup, bases = self._setup, self._setup.invocation.bases
        for job, (config, overrides) in configs.items():
            if not (folder := RunFolder(setup.directory / job)).state.exists():
                claim_folder(folder, experiment_of(config, bases, overrides))
        _list_jobs(setup.directory, list(configs))
        task = _TrialTask(SweepTask(self._sweep, "resume"), configs, bases, progress.said())
        results = dict(zip(configs, self._launch(task, list(configs)), strict=True))
        for job, result in results.items():
            self._state.problems.pop(job, None)
            if result.status in (INCOMPLETE, BAD_INPUT):
                self._state.problems[job] = result.problem or "It has questions left to ask."
        for job, result in results.items():
            if result.problem == INTERRUPTED or result.is_out_of_money:
                raise Stopped(result.problem)
            if result.status == BAD_INPUT and (len(self._state.rounds) > 1 or _are_most_refused(results)):
                raise ConfigError(f"Job {job}: {result.problem}")

    def _stop_if_cut_short(self, jobs: dict[str, str], runs: dict[str, Run]) -> None:
        """A setting that cannot finish the first round is dropped. Any other stop is no fault of its own."""
        short = [job for job in jobs if job not in runs or (runs[job].scores["status"] == "pending").any()]
        is_first = len(self._state.rounds) == 1 and not self._state.is_decided
        if short and (not is_first or 2 * len(short) > len(jobs)):
            values = setting_text(self._design.settings[jobs[short[0]]])
            raise Stopped(f"Job {short[0]} ({values}) was stopped. {self._state.problems.get(short[0], '')}")

    def _save(self) -> None:
        write_tune_state(self._setup.directory, self._state)


def _are_most_refused(results: dict[str, RunResult]) -> bool:
    return 2 * sum(result.status == BAD_INPUT for result in results.values()) > len(results)


def _list_jobs(directory: Path, jobs: list[str]) -> None:
    """Add jobs to the folder's manifest, which puts them under its budget."""
    listed = [folder.name for folder in job_folders(directory)] if is_sweep(directory) else []
    write_manifest(directory, list(dict.fromkeys([*listed, *jobs])))


def run_race(setup: Setup) -> RunResult:
    """Run what is left of a tuning, and write its report."""
    directory, state = setup.directory, setup.state
    state.rounds, state.problems, state.winner, state.is_decided, state.stopped = [], {}, None, False, None
    with RunFolder(directory).exclusive():
        for name, trial in setup.trials.items():  # so that `resume` has the settings that never started
            claim_folder(RunFolder(directory / name), trial)
        _list_jobs(directory, list(setup.trials))
        for folder in job_folders(directory) if setup.current.run.release_assumed else ():
            release_assumed(folder)
        try:
            with (
                sign_of_life(setup.invocation, directory) as lock,
                launching(setup.invocation, directory) as launch,
            ):
                sweep = Sweep(directory.resolve(), launcher_lock=lock, known=setup.known, is_tuning=True)
                _Race(setup, sweep, launch).run()
        except (KeyboardInterrupt, Stopped) as stop:
            state.stopped = str(stop) or INTERRUPTED
        except LauncherError as error:
            state.stopped = redact(f"The launcher failed: {error}")
        except ConfigError as error:
            state.stopped = str(error)
            raise
        finally:
            write_tune_state(directory, state)
        if state.stopped == INTERRUPTED:
            return RunResult(directory, INCOMPLETE, problem=INTERRUPTED)
        return report_tuning(directory)
