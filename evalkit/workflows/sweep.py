"""Running a sweep: its jobs, and then one report over them."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evalkit.analysis.row_names import check_baseline
from evalkit.config.invocation import Invocation
from evalkit.config.launchers import LauncherError, has_local_workers, sweeping
from evalkit.config.records import write_record
from evalkit.config.sweep_records import sweep_record
from evalkit.config.validation import FINGERPRINTS
from evalkit.engine.conditions import record_fingerprints
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED
from evalkit.engine.sweep import Sweep
from evalkit.errors import INCOMPLETE, ConfigError
from evalkit.secrets import redact
from evalkit.settings import relative_path
from evalkit.store.files import file_lock
from evalkit.store.run_folder import RunFolder
from evalkit.store.sweep_folder import is_sweep, sweep_cautions, write_manifest
from evalkit.store.tune_folder import is_tuning
from evalkit.workflows.job import claim_folder
from evalkit.workflows.result import RunResult
from evalkit.workflows.rounds import run_evenly
from evalkit.workflows.sweep_task import SweepTask


def run_sweep(invocation: Invocation, directory: Path) -> RunResult:
    """Launch every job, and report on them together."""
    jobs = {relative_path(job.directory, directory): job for job in invocation.jobs}
    if len(jobs) < len(invocation.jobs):
        raise ConfigError("hydra.sweep.subdir gives two jobs the same folder. Put ${hydra.job.num} in it.")
    if baseline := invocation.jobs[0].experiment.run.baseline:
        check_baseline(baseline, {name: job.experiment.scenario.arms for name, job in jobs.items()})
    if is_tuning(directory):
        raise ConfigError(f"{directory} holds a tuning. Use a new folder.")
    if RunFolder(directory).state.exists() and not is_sweep(directory):
        raise ConfigError(
            f"{directory} holds a run, whose record and report would be lost. Use a new folder."
        )
    with RunFolder(directory).exclusive():
        for job in jobs.values():  # so that `resume` can finish jobs that never started
            claim_folder(RunFolder(job.directory), job.experiment)
        write_manifest(directory, list(jobs), invocation.cautions)
        experiments = {job.directory: job.experiment for job in jobs.values()}
        write_sweep_record(directory, experiments)
        try:
            with sign_of_life(invocation, directory) as lock, sweeping(invocation, directory) as launch:
                results = run_evenly(
                    launch, SweepTask(Sweep(directory.resolve(), launcher_lock=lock)), experiments
                )
        except KeyboardInterrupt:
            return RunResult(directory, INCOMPLETE, problem=INTERRUPTED)
        except LauncherError as error:
            problem = redact(f"The launcher failed: {error}")
            results = [RunResult(job.directory, INCOMPLETE, problem=problem) for job in jobs.values()]
        return finish_sweep(directory, results, experiments)


@contextmanager
def sign_of_life(invocation: Invocation, directory: Path) -> Iterator[Path | None]:
    """Hold a lock that local workers watch, so that they stop if this process is killed."""
    if not has_local_workers(invocation):
        yield None
        return
    path = directory.resolve() / f".launcher-{uuid.uuid4().hex[:12]}.lock"
    with file_lock(path):
        yield path
    path.unlink(missing_ok=True)


def write_sweep_record(directory: Path, experiments: Mapping[Path, Experiment]) -> None:
    """Write the sweep's `experiment.yaml`, with the fingerprints of each job that has found its own."""
    records = {}
    for path, experiment in experiments.items():
        folder = RunFolder(path)
        found = record_fingerprints(folder.read_state()) if folder.scores.exists() else {}
        fingerprints = found or dict(experiment.recorded_fingerprints)
        records[relative_path(path, directory)] = experiment.record() | {FINGERPRINTS: fingerprints}
    write_record(RunFolder(directory).experiment, sweep_record(records, sweep_cautions(directory)))


def finish_sweep(directory: Path, jobs: list[RunResult], experiments: Mapping[Path, Experiment]) -> RunResult:
    """Write the record, and the report over the jobs. The sweep's exit status is the worst of theirs."""
    # Reports need heavy packages, which a config error should not wait for.
    from evalkit.workflows.report import report_runs

    write_sweep_record(directory, experiments)
    problems = {job.directory: job.problem for job in jobs if job.problem}
    combined = report_runs([job.directory for job in jobs], directory, problems)
    return replace(combined, status=max(job.status for job in jobs))
