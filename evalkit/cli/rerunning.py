"""Commands that start from what a run left: `run`, `resume` and `rescore`."""

from pathlib import Path
from typing import Any

from evalkit.cli import launch
from evalkit.cli.arguments import Parser
from evalkit.cli.jobs import advise, carry_out, project_of
from evalkit.cli.sweeps import MANIFEST, SweepJobs, conclude, job_folders
from evalkit.engine.experiment import SCORING_KEYS, Experiment
from evalkit.engine.stages import Sweep
from evalkit.errors import ConfigError
from evalkit.store.run_folder import RunFolder


def _path_and_overrides(verb: str, name: str, arguments: list[str]) -> tuple[Path, list[str]]:
    parser = Parser(verb)
    parser.add_argument("path", type=Path, metavar=name)
    options, overrides = parser.parse_known_args(arguments)
    return options.path, overrides


def replay(arguments: list[str]) -> int:
    path, overrides = _path_and_overrides("run", "FILE.yaml", arguments)
    return launch.start(overrides, path / "experiment.yaml" if path.is_dir() else path).status


def reopen(directory: Path, overrides: list[str]) -> Experiment:
    folder = RunFolder(directory)
    bases = [*project_of(folder), Path.cwd()]
    if not folder.experiment.exists():
        raise ConfigError(
            f"{directory} has no experiment.yaml, as an imported run has none. It can only be reported."
        )
    launch.read_env_file(bases[0])
    request = launch.understand(overrides, folder.experiment, bases)
    if request.sweep_directory:
        raise ConfigError(
            f"A folder cannot be swept. To sweep from its record: evalkit run {folder.experiment} -m ..."
        )
    return request.jobs[0][1]


def _continue(directory: Path, overrides: list[str], **options: Any) -> int:
    experiments = {folder: reopen(folder, overrides) for folder in job_folders(directory)}
    for experiment in experiments.values():
        experiment.preflight(asking=options.get("ask", True))
    if (directory / MANIFEST).exists():
        jobs = SweepJobs(Sweep(directory), [])
        with RunFolder(directory).exclusive():
            return conclude(
                directory, [jobs.run(e, folder, **options) for folder, e in experiments.items()]
            ).status
    # One job of a sweep is still under the sweep's budget.
    owner = next((p for p in directory.resolve().parents if (p / MANIFEST).exists()), None)
    sweep = Sweep(owner, parallel=True, reports=False) if owner else None
    return advise(carry_out(experiments[directory], directory, sweep=sweep, **options)).status


def resume(arguments: list[str]) -> int:
    return _continue(*_path_and_overrides("resume", "DIR", arguments), resuming=True)


def rescore(arguments: list[str]) -> int:
    return _continue(
        *_path_and_overrides("rescore", "DIR", arguments), resuming=True, ask=False, may_change=SCORING_KEYS
    )
