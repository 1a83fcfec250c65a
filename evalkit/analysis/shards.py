"""Merging the shards of a run."""

from copy import deepcopy

import polars as pl

from evalkit.errors import ConfigError
from evalkit.store.run_folder import Run
from evalkit.store.state import Shards

_LISTS_OF_AN_ARM = ("withheld", "unmatched", "cautions", "ingest_problems", "corpus_changes", "inapplicable")


def _merged(parts: list[Run]) -> Run:
    state = deepcopy(parts[0].state)
    present = [number for part in parts if part.state.shards for number in part.state.shards.present]
    assert state.shards
    if twice := [number for number in present if present.count(number) > 1]:
        raise ConfigError(f"Shard {twice[0]} is among the runs twice. Name only one of them.")
    state.shards = Shards(state.shards.run, state.shards.count, sorted(present), merged=True)
    for part in parts[1:]:
        state.notes += [note for note in part.state.notes if note not in state.notes]
        state.cautions += [note for note in part.state.cautions if note not in state.cautions]
        state.renamed_documents |= part.state.renamed_documents
        state.stopped = state.stopped or part.state.stopped
        state.checks |= {name: check for name, check in part.state.checks.items() if not check.passed}
        for name, arm in part.state.arms.items():
            merged = state.arms[name]
            merged.unjudged += arm.unjudged
            merged.partial_documents |= arm.partial_documents
            for field in _LISTS_OF_AN_ARM:
                setattr(merged, field, list(dict.fromkeys(getattr(merged, field) + getattr(arm, field))))
    cases = [case for part in parts for case in part.cases]
    entries = [entry for part in parts for entry in part.entries]
    return Run(
        parts[0].path,
        state,
        cases,
        entries,
        pl.concat([part.scores for part in parts], how="diagonal_relaxed"),
        [row for part in parts for row in part.spending],
    )


def merge_shards(runs: dict[str, Run]) -> dict[str, Run]:
    """Merge the shards of each run into one `Run`. Unsharded runs are returned unchanged."""
    groups: dict[str, dict[str, Run]] = {}
    for name, run in runs.items():
        groups.setdefault(run.state.shards.run if run.state.shards else name, {})[name] = run
    merged = {}
    for group in groups.values():
        parts = list(group.values())
        merged["+".join(group)] = _merged(parts) if parts[0].state.shards else parts[0]
    return merged
