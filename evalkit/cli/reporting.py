"""Commands on finished runs: `report`, `compare`, `baseline` and `import`."""

import os
from pathlib import Path

from omegaconf import OmegaConf
from yaml import YAMLError

from evalkit.cli.arguments import Parser
from evalkit.cli.compose import folder_name
from evalkit.cli.sweeps import MANIFEST, job_folders
from evalkit.engine.importing import import_run
from evalkit.engine.settings import Gate
from evalkit.errors import DONE, GATE_FAILED, ConfigError
from evalkit.progress import say
from evalkit.report.baseline import Baseline, baseline_of, read_baseline, write_baseline
from evalkit.report.combined_layout import combined_blocks
from evalkit.report.gate import gate_blocks, junit, rule_on
from evalkit.report.labelling import export_sheet, import_sheet, next_sheet
from evalkit.report.layout import run_blocks
from evalkit.report.rows import check_baseline
from evalkit.report.shards import merge_shards, save_merged
from evalkit.report.summary import exit_status, summarise
from evalkit.report.text import markdown, terminal
from evalkit.report.write import report_run, report_runs
from evalkit.settings import relative_path, validate
from evalkit.store.files import write_file
from evalkit.store.run_folder import Run, RunFolder


def _show_run(run: Run) -> int:
    summary = report_run(run)
    print(f"{terminal(run_blocks(summary))}\n\nReport: {run.path / 'report.html'}")
    return exit_status(summary)


def show_runs(
    folders: list[Path], directory: Path, problems: dict[Path, str], baseline: str | None = None
) -> int:
    """Without a `baseline`, that of the runs' own `run.baseline` is used, if they agree on one."""
    resolved = {folder.resolve(): folder for folder in folders}
    root = Path(os.path.commonpath([path.parent for path in resolved]))
    runs, unfinished = {}, {}
    for path, folder in resolved.items():
        name = relative_path(path, root)
        if RunFolder(folder).scores.exists():
            runs[name] = RunFolder(folder).read()
        if folder in problems or name not in runs:
            unfinished[name] = problems.get(folder, "It has no scores yet.")
    merged = merge_shards(runs)
    if len(merged) == 1 and (run := next(iter(merged.values()))).state.shards:
        for name, problem in unfinished.items():
            say(f"Job {name}: {problem}")
        return _show_run(save_merged(run, directory))
    unfinished = {name: problem for name, problem in unfinished.items() if name in merged or name not in runs}
    if baseline:
        check_baseline(baseline, {name: run.state.arms for name, run in merged.items()})
    elif len(own := {run.state.baseline for run in merged.values()}) == 1:
        baseline = own.pop()
    summary = report_runs(merged, unfinished, directory, baseline)
    print(f"{terminal(combined_blocks(summary))}\n\nReport: {directory / 'report.html'}", flush=True)
    return exit_status(summary)


def _is_own_run(directory: Path) -> bool:
    """A run folder, and not the merged copy of shards."""
    folder = RunFolder(directory)
    shards = folder.read_state().shards if folder.state.exists() else None
    return folder.state.exists() and not (shards and shards.merged)


def _runs_under(directory: Path) -> list[Path]:
    if (directory / MANIFEST).exists() or _is_own_run(directory):
        return job_folders(directory)
    if found := sorted(p.parent for p in directory.rglob("replies.jsonl") if _is_own_run(p.parent)):
        return found
    if RunFolder(directory).state.exists():
        return [directory]
    raise ConfigError(f"There is no run folder in or under {directory.resolve()}.")


def report(arguments: list[str]) -> int:
    parser = Parser("report")
    parser.add_argument("directories", type=Path, nargs="+", metavar="DIR")
    parser.add_argument("--out", type=Path, metavar="DIR")
    parser.add_argument("--baseline", metavar="JOB/ARM")
    options = parser.parse_intermixed_args(arguments)
    first, *others = options.directories
    folders = [folder for directory in options.directories for folder in _runs_under(directory)]
    if folders == [first] and not options.out:
        if options.baseline:
            raise ConfigError(
                f"{first} is one run, and --baseline needs several. Name more, or a sweep's folder."
            )
        return _show_run(RunFolder(first).read())
    if options.out and _is_own_run(options.out):
        raise ConfigError(
            f"--out {options.out} is a run folder, whose own report would be lost. Name another."
        )
    return show_runs(
        folders,
        options.out or (Path("outputs/reports", folder_name("")) if others else first),
        {},
        options.baseline,
    )


def _finished_baseline(directory: Path) -> Baseline:
    run = RunFolder(directory).read()
    if not summarise(run)["complete"]:
        raise ConfigError(
            f"{directory} is incomplete, so it is no baseline. Finish it: evalkit resume {directory}"
        )
    return baseline_of(run)


def baseline(arguments: list[str]) -> int:
    parser = Parser("baseline")
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("file", type=Path, metavar="FILE.json")
    options = parser.parse_args(arguments)
    if options.file.exists():
        read_baseline(options.file)  # only a baseline may be overwritten
    write_baseline(options.file, _finished_baseline(options.directory))
    print(f"Wrote {options.file}. Commit it, and gate with: evalkit compare {options.file} DIR")
    return DONE


def compare(arguments: list[str]) -> int:
    parser = Parser("compare")
    parser.add_argument("baseline", type=Path, metavar="BASELINE")
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("overrides", nargs="*", metavar="gate.KEY=VALUE")
    parser.add_argument("--markdown", type=Path, metavar="FILE")
    parser.add_argument("--junit", type=Path, metavar="FILE")
    options = parser.parse_intermixed_args(arguments)
    if options.directory.is_file():
        raise ConfigError("The baseline comes first, then the run's folder: evalkit compare BASELINE DIR")
    run = RunFolder(options.directory).read()
    overrides = [override.lstrip("+") for override in options.overrides]
    try:
        if not all(override.startswith("gate.") and "=" in override for override in overrides):
            raise ValueError("it takes only gate.KEY=VALUE")
        merged = OmegaConf.merge({"gate": run.state.gate}, OmegaConf.from_dotlist(overrides))
    except (ValueError, TypeError, YAMLError) as error:
        raise ConfigError(
            f"compare cannot read its overrides: {error}. An example: gate.tolerance=0.03"
        ) from None
    gate = validate(Gate, OmegaConf.to_container(merged["gate"]), "gate")  # type: ignore[index]
    read = _finished_baseline if options.baseline.is_dir() else read_baseline
    ruling = rule_on(read(options.baseline), run, gate)
    write_file(options.markdown or run.path / "gate.md", markdown(gate_blocks(ruling)))
    write_file(options.junit or run.path / "gate.xml", junit(ruling))
    print(terminal(gate_blocks(ruling)))
    return DONE if ruling.passed else GATE_FAILED


def label(arguments: list[str]) -> int:
    parser = Parser("label")
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("file", type=Path, nargs="?", metavar="FILLED_SHEET")
    parser.add_argument("--n", type=int, default=100, metavar="PER_ARM")
    options = parser.parse_intermixed_args(arguments)
    run = RunFolder(options.directory).read()
    if options.file:
        say(import_sheet(run, options.file))
        return _show_run(run)
    sheet = next_sheet(run)
    advice = (
        f"Write yes or no in its `correct` column, from the top, then run: evalkit label {run.path} {sheet}"
    )
    if sheet.exists():
        raise ConfigError(f"{sheet} exists, and may hold your work. {advice}")
    print(f"Wrote {export_sheet(run, sheet, max(1, options.n))} replies to {sheet}. {advice}")
    return DONE


def import_raw(arguments: list[str]) -> int:
    parser = Parser("import")
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("directory", type=Path, metavar="DIR")
    options = parser.parse_args(arguments)
    return _show_run(import_run(options.file, RunFolder(options.directory)))
