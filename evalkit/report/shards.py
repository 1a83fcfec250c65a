"""The shards of a run, as the one run that they are."""

from contextlib import closing
from copy import deepcopy
from pathlib import Path

import polars as pl

from evalkit.errors import ConfigError
from evalkit.store.journal import Journal
from evalkit.store.run_folder import Run, RunFolder, Shards
from evalkit.store.scores import write_scores


def _merged(parts: list[Run]) -> Run:
    state = deepcopy(parts[0].state)
    present = [number for part in parts if part.state.shards for number in part.state.shards.present]
    assert state.shards
    for number in (number for number in present if present.count(number) > 1):
        raise ConfigError(f"Shard {number} is among the runs twice. Name only one of them.")
    state.shards = Shards(state.shards.run, state.shards.count, sorted(present), merged=True)
    for part in parts[1:]:
        state.notes += [note for note in part.state.notes if note not in state.notes]
        state.stopped = state.stopped or part.state.stopped
        state.checks |= {name: check for name, check in part.state.checks.items() if not check.passed}
        for name, arm in part.state.arms.items():
            merged = state.arms[name]
            merged.unjudged += arm.unjudged
            merged.partial_documents |= arm.partial_documents
            for field in ("withheld", "cautions", "ingest_problems", "corpus_changes", "inapplicable"):
                setattr(merged, field, list(dict.fromkeys(getattr(merged, field) + getattr(arm, field))))
    cases = [case for part in parts for case in part.cases]
    entries = [entry for part in parts for entry in part.entries]
    return Run(
        parts[0].path,
        state,
        cases,
        entries,
        pl.concat([part.scores for part in parts], how="diagonal_relaxed"),
    )


def merge_shards(runs: dict[str, Run]) -> dict[str, Run]:
    """Other runs stay as they are."""
    groups: dict[str, dict[str, Run]] = {}
    for name, run in runs.items():
        groups.setdefault(run.state.shards.run if run.state.shards else name, {})[name] = run
    merged = {}
    for group in groups.values():
        parts = list(group.values())
        merged["+".join(group)] = _merged(parts) if parts[0].state.shards else parts[0]
    return merged


def save_merged(run: Run, directory: Path) -> Run:
    """As a run folder, so that the gate and `evalkit.load` take it."""
    folder = RunFolder(directory)
    folder.journal.unlink(missing_ok=True)
    with closing(Journal(folder.journal)) as journal:
        for entry in run.entries:
            journal.append(entry)
    folder.write_cases(run.cases)
    write_scores(folder, run.scores)
    folder.write_state(run.state)
    return Run(directory, run.state, run.cases, run.entries, run.scores)
