"""`evalkit history`: the runs under a folder, in time order."""

from pathlib import Path

from evalkit.analysis.builds import ScoredBuild, builds_of
from evalkit.analysis.history import history_of
from evalkit.analysis.row_names import own_overrides
from evalkit.errors import DONE, ConfigError
from evalkit.settings import relative_path
from evalkit.store.files import readable_name, write_json
from evalkit.store.run_folder import RunFolder
from evalkit.store.state import State
from evalkit.store.sweep_folder import sweep_of
from evalkit.store.tune_folder import is_tuning
from evalkit.views.printed import printed_history
from evalkit.views.viewer.document import write_page
from evalkit.views.viewer.pages import history_page, runs_with_cases
from evalkit.workflows.result import RunResult


def history(directory: Path) -> RunResult:
    """Write `history.html` and `history.json` into the folder. A run that cannot be read is named, and left out."""
    folders = {
        readable_name(relative_path(journal.parent, directory)): journal.parent
        for journal in sorted(directory.rglob("replies.jsonl"))
        if RunFolder(journal.parent).state.exists()
    }
    builds: list[ScoredBuild] = []
    left_out: dict[str, str] = {}
    for name, folder in folders.items():
        if is_tuning(folder.parent):
            left_out[name.rpartition("/")[0] or "."] = (
                "It is a tuning, whose runs have only some of the cases."
            )
            continue
        try:
            builds += builds_of(name, RunFolder(folder).read())
        except ConfigError as error:
            left_out[name] = str(error)
    states = {scored.build.run: scored.state for scored in builds}
    shards = [name for name, state in states.items() if state.shards and not state.shards.merged]
    merged = {state.shards.run for state in states.values() if state.shards and state.shards.merged}
    for name in shards:
        if (own := states.pop(name).shards) and own.run not in merged:
            left_out[name] = "It is one shard. Merge the shards with `evalkit report`."
    if not states:
        reasons = "".join(f" {name}: {reason}" for name, reason in list(left_out.items())[:3])
        raise ConfigError(f"There is no scored run under {directory.resolve()}.{reasons}")
    found = history_of([b for b in builds if b.build.run in states], _variants(states, folders), left_out)
    shown = {name for series in found.series for name in runs_with_cases(series)}
    page = history_page(found, {name: RunFolder(folders[name]).read() for name in shown})
    write_json(directory / "history.json", found)
    write_page(directory / "history.html", page)
    printed = printed_history(found, page.blocks, directory)
    return RunResult(directory, DONE, printed.full, brief=printed.brief)


def _variants(states: dict[str, State], folders: dict[str, Path]) -> dict[str, str]:
    """By run: what tells a sweep's job from the others, so that repeated sweeps give a series for each setting.

    The jobs of a lone sweep are one series, since they may be the builds themselves.
    """
    sweeps: dict[Path, list[str]] = {}
    for name in states:
        if sweep := sweep_of(folders[name]):
            sweeps.setdefault(sweep, []).append(name)
    if len(sweeps) < 2:
        return {}
    return {
        name: " ".join(sorted(own_overrides(states[name].overrides, [states[job].overrides for job in jobs])))
        or f"job {folders[name].name}"
        for jobs in sweeps.values()
        for name in jobs
        if len(jobs) > 1
    }
