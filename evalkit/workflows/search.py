"""Running a sweep whose sweeper picks the jobs as it goes, as Optuna's does."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalkit.analysis.row_names import own_overrides
from evalkit.config.compose import Composed
from evalkit.config.invocation import Invocation
from evalkit.config.launchers import LauncherError, search
from evalkit.engine.experiment import Experiment
from evalkit.engine.interrupts import INTERRUPTED
from evalkit.engine.sweep import Sweep
from evalkit.errors import INCOMPLETE, ConfigError, Stopped
from evalkit.progress import printable
from evalkit.secrets import redact
from evalkit.settings import relative_path
from evalkit.store.run_folder import RunFolder
from evalkit.store.sweep_folder import is_sweep, write_manifest
from evalkit.text.figures import counted
from evalkit.workflows.job import claim_folder
from evalkit.workflows.result import RunResult, command_line
from evalkit.workflows.sweep import finish_sweep, sign_of_life, write_sweep_record
from evalkit.workflows.sweep_task import SweepTask

_FLATTERED = (
    "A search picked these settings by their scores on these same cases, so the best score is flattered. "
    "`evalkit tune` scores its winner on cases that it never saw."
)
_AGAIN = "Run the command again to search on: model replies that are paid for are reused."


@dataclass
class _Trials:
    """The jobs that the sweeper has picked so far."""

    invocation: Invocation
    directory: Path
    cautions: list[str]
    experiments: dict[Path, Experiment] = field(default_factory=dict)
    results: dict[Path, RunResult] = field(default_factory=dict)

    def run_batch(self, batch: list[Composed], launch: Callable[[], list[RunResult | ConfigError]]) -> None:
        """List the jobs, which puts them under the budget, and launch them."""
        for composed in batch:
            if composed.directory in self.experiments:
                raise Stopped(
                    "hydra.sweep.subdir gives two jobs the same folder. Put ${hydra.job.num} in it."
                )
            try:
                experiment = self.invocation.job_of(composed).experiment
            except ConfigError as error:
                self.cautions.append(
                    redact(f"Job {composed.directory.name} is not valid, and was not run: {error}")
                )
            else:
                claim_folder(RunFolder(composed.directory), experiment)
                self.experiments[composed.directory] = experiment
        self.write_manifest()
        results = [result for result in launch() if isinstance(result, RunResult)]
        self.results |= {result.directory: result for result in results}
        for result in results:
            if result.is_out_of_money or result.problem == INTERRUPTED:
                raise Stopped(result.problem)

    def write_manifest(self) -> None:
        names = [relative_path(folder, self.directory) for folder in self.experiments]
        write_manifest(self.directory, names, self.cautions)

    def best_setting(self) -> str:
        """The lines that name the job with the highest objective."""
        scores = {folder: r.objective for folder, r in self.results.items() if r.objective is not None}
        if not scores:
            return ""
        folder = max(scores, key=scores.__getitem__)
        best, of_all = self.experiments[folder], [list(e.overrides) for e in self.experiments.values()]
        setting = " ".join(own_overrides(list(best.overrides), of_all) or best.overrides)
        shown = self.directory / relative_path(folder, self.directory)
        return printable(
            f"Best setting of {counted(len(scores), 'trial')}: {setting} ({best.primary} {scores[folder]:.3g})\n"
            f"To run it again: {command_line('run', str(shown))}"
        )


def run_search(invocation: Invocation, directory: Path) -> RunResult:
    """Launch the jobs that the sweeper picks, under one budget, and report on them together."""
    if is_sweep(directory) or RunFolder(directory).state.exists():
        raise ConfigError(
            f"{directory} holds a run or a sweep. Use a new folder: paid replies are reused there."
        )
    trials, stopped = _Trials(invocation, directory, [_FLATTERED, *invocation.cautions]), None
    with RunFolder(directory).exclusive():
        try:
            with sign_of_life(invocation, directory) as lock:
                task = SweepTask(Sweep(directory.resolve(), launcher_lock=lock))
                search(invocation, directory, task, trials.run_batch)
        except (KeyboardInterrupt, Stopped) as stop:
            stopped = str(stop) or INTERRUPTED
        except LauncherError as error:
            stopped = redact(f"The sweeper failed: {error}")
        if not trials.experiments:
            raise ConfigError(stopped or trials.cautions[-1])
        if stopped:
            trials.cautions.append(
                f"The search was cut short at {counted(len(trials.experiments), 'trial')}. {_AGAIN}"
            )
            trials.write_manifest()
        if stopped == INTERRUPTED:
            write_sweep_record(directory, trials.experiments)
            return RunResult(directory, INCOMPLETE, problem=INTERRUPTED)
        results = [
            trials.results.get(folder) or RunResult(folder, INCOMPLETE, problem=stopped)
            for folder in trials.experiments
        ]
        result = replace(finish_sweep(directory, results, trials.experiments), closing=trials.best_setting())
        return replace(result, status=max(result.status, INCOMPLETE), problem=stopped) if stopped else result
