"""Running a sweep: its jobs, and then one report over them."""

from dataclasses import dataclass, replace
from pathlib import Path

from evalkit.analysis.row_names import check_baseline
from evalkit.config.invocation import Invocation
from evalkit.config.launchers import LauncherError, is_parallel, launch_sweep
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED
from evalkit.engine.stages import Sweep
from evalkit.errors import BAD_INPUT, INCOMPLETE, ConfigError, EvalkitError
from evalkit.progress import say
from evalkit.secrets import redact
from evalkit.settings import relative_path
from evalkit.store.run_folder import RunFolder
from evalkit.store.sweep_folder import write_manifest
from evalkit.workflows.job import Mode, claim_folder, run_job
from evalkit.workflows.result import RunResult


@dataclass
class SweepTask:
    """Runs one job of a sweep. It returns the job's error instead of raising it, so that the sweep goes on."""

    sweep: Sweep
    mode: Mode = "run"
    interrupted: bool = False  # after Ctrl-C, the remaining jobs are not started

    def __call__(self, experiment: Experiment, directory: Path) -> RunResult:
        if self.interrupted:
            return RunResult(directory, INCOMPLETE, problem=INTERRUPTED)
        say(f"\nJob {directory.name}")
        try:
            result = run_job(experiment, directory, self.mode, self.sweep)
        except EvalkitError as error:
            result = RunResult(directory, error.status, problem=redact(str(error)))
        except Exception as error:  # a fault in a user's own class
            result = RunResult(directory, BAD_INPUT, problem=redact(f"{type(error).__name__}: {error}"))
        self.interrupted = result.problem == INTERRUPTED
        return replace(result, report="")


def run_sweep(invocation: Invocation, directory: Path) -> RunResult:
    """Launch every job, and report on them together."""
    jobs = {relative_path(job.directory, directory): job for job in invocation.jobs}
    if len(jobs) < len(invocation.jobs):
        raise ConfigError("hydra.sweep.subdir gives two jobs the same folder. Put ${hydra.job.num} in it.")
    if baseline := invocation.jobs[0].experiment.run.baseline:
        check_baseline(baseline, {name: job.experiment.scenario.arms for name, job in jobs.items()})
    with RunFolder(directory).exclusive():
        for job in jobs.values():  # so that `resume` can finish jobs that never started
            claim_folder(RunFolder(job.directory), job.experiment)
        write_manifest(directory, list(jobs))
        task = SweepTask(Sweep(directory.resolve(), is_parallel(invocation)))
        try:
            results = launch_sweep(invocation, directory, task)
        except KeyboardInterrupt:
            return RunResult(directory, INCOMPLETE, problem=INTERRUPTED)
        except LauncherError as error:
            problem = redact(f"The launcher failed: {error}")
            results = [RunResult(job.directory, INCOMPLETE, problem=problem) for job in jobs.values()]
        return finish_sweep(directory, results)


def finish_sweep(directory: Path, jobs: list[RunResult]) -> RunResult:
    """Write the report over the jobs. The sweep's exit status is the worst of theirs."""
    # Reports need heavy packages, which a config error should not wait for.
    from evalkit.workflows.report import report_runs

    problems = {job.directory: job.problem for job in jobs if job.problem}
    combined = report_runs([job.directory for job in jobs], directory, problems)
    return RunResult(directory, max(job.status for job in jobs), combined.report)
