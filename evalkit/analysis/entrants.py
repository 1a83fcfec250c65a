"""The rows of a leaderboard before they are ranked: which arms are one, and what tells the others apart."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from evalkit.analysis.fairness import Contender, contenders
from evalkit.analysis.preferences import opponent_of
from evalkit.analysis.samples import Samples
from evalkit.analysis.summary import ArmSummary, Summary
from evalkit.store.files import digest
from evalkit.store.run_folder import Run

PROMPT = "benchmark.prompt"
_NAMING_KEYS = ("model.name", "system._target_", "ingest.name", "vision_model.name", "context")


@dataclass
class Entrant:
    """An arm, and the jobs that share its answers."""

    arm: str
    jobs: list[str]
    summaries: list[Summary]
    contender: Contender

    @property
    def name(self) -> str:
        return self.contender.name

    @property
    def settings(self) -> dict[str, Any]:
        return self.contender.state.settings

    @property
    def summary(self) -> ArmSummary:
        return self.summaries[0].arms[self.arm]

    @property
    def may_have_stopped(self) -> bool:
        return self.summaries[0].early_stop is not None


def entrants_of(runs: dict[str, Run], summaries: dict[str, Summary]) -> list[Entrant]:
    entrants: dict[str, Entrant] = {}
    for job, run in runs.items():
        state = run.state
        for arm, contender in contenders(run, Samples(run)).items():
            if arm == opponent_of(state):
                continue
            # Arms that were paid for once are one entrant: they would only dilute the correction.
            sample, cost = contender.sample, summaries[job].arms[arm].cost_usd
            key = digest(
                arm,
                (not state.early_stop and contender.state.settings) or job,
                state.label,
                state.fingerprints.get("corpus"),
                state.fingerprints.get("questions"),
                (sample.values.tolist(), sample.weights.tolist(), cost),
            )
            entrant = entrants.setdefault(key, Entrant(arm, [], [], replace(contender, name=f"{job}/{arm}")))
            entrant.jobs.append(job)
            entrant.summaries.append(summaries[job])
    return list(entrants.values())


def corpora_differ(runs: Iterable[Run]) -> bool:
    return len({run.state.corpus for run in runs} - {None}) > 1


def _factors(entrants: list[Entrant]) -> list[str]:
    """The keys to show beside the rows: those names that vary, then any other key that tells more rows apart."""

    def varies(key: str) -> bool:
        return len({str(entrant.settings[key]) for entrant in entrants if key in entrant.settings}) > 1

    def distinct(keys: list[str]) -> int:
        return len({(e.arm, *(str(e.settings.get(key)) for key in keys)) for e in entrants})

    chosen = [key for key in _NAMING_KEYS if varies(key)]
    for key in dict.fromkeys(key for entrant in entrants for key in entrant.settings):
        if varies(key) and distinct([*chosen, key]) > distinct(chosen):
            chosen.append(key)
    return chosen


def factor_values(entrants: list[Entrant]) -> dict[str, dict[str, Any]]:
    """For each entrant, its scenario, label, corpus, prompt and settings, as far as those differ."""
    values: dict[str, dict[str, Any]] = {entrant.name: {} for entrant in entrants}
    for key in ("scenario", "label"):
        if len({getattr(summary, key) for entrant in entrants for summary in entrant.summaries}) > 1:
            for entrant in entrants:
                values[entrant.name][key] = ", ".join(
                    dict.fromkeys(getattr(s, key) for s in entrant.summaries)
                )
    if corpora_differ(entrant.contender.run for entrant in entrants):
        for entrant in entrants:
            corpus = entrant.contender.run.state.corpus
            values[entrant.name]["corpus"] = corpus and f"corpus {corpus[:6]}"
    states = {entrant.name: entrant.contender.run.state for entrant in entrants}
    if len({state.fingerprints.get("questions") for state in states.values()} - {None}) > 1:
        # An earlier release did not record the template, and one template can be filled with other inputs.
        is_told_apart = len({state.prompt for state in states.values()} - {None}) > 1
        for name, state in states.items():
            fingerprint = f"prompt {state.fingerprints.get('questions', 'unknown')[:7]}"
            values[name][PROMPT] = state.prompt if is_told_apart and state.prompt else fingerprint
    for key in _factors(entrants):
        for entrant in entrants:
            values[entrant.name][key] = entrant.settings.get(key)
    return values
