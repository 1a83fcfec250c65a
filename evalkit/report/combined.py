"""One summary over several runs. Only runs with the same cases and gold are paired."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from evalkit.errors import some
from evalkit.report.blocks import Comparison, Summary
from evalkit.report.comparisons import decide
from evalkit.report.fairness import Contender, compare_fairly, contenders, withhold_unfair
from evalkit.report.layout import run_problems
from evalkit.report.rows import names_row
from evalkit.report.samples import Samples
from evalkit.report.summary import summarise
from evalkit.report.tradeoffs import standings, tradeoffs
from evalkit.settings import relative_path
from evalkit.store.files import digest
from evalkit.store.run_folder import FORMAT, Grading, Run

_NAMING_KEYS = ("model.name", "system._target_", "ingest.name", "vision_model.name", "context")
_ARM_FIGURES = (
    *("description", "asked", "measured", "failed", "pending", "truncated", "generation", "reasoning_tokens"),
    *("cost_per_question_usd", "ingest_cost_usd"),
)


@dataclass
class _Entrant:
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


def _comparable_groups(runs: dict[str, Run]) -> list[dict[str, Run]]:
    """The runs, parted by their cases, gold, primary metric and, if a judge gave that metric, its grading."""
    by_cases: dict[tuple[str, ...], dict[str, Run]] = {}
    for job, run in runs.items():
        state = run.state
        by_cases.setdefault((state.benchmark, state.fingerprints["cases"], state.primary), {})[job] = run
    groups: list[dict[str, Run]] = []
    for group in by_cases.values():
        by_judge: dict[Grading | None, dict[str, Run]] = {}
        for job, run in group.items():
            grading = run.state.grading
            by_judge.setdefault(grading if grading and grading.judge else None, {})[job] = run
        # An earlier release recorded no grading, so its runs join the one judge that is known.
        groups += by_judge.values() if len(by_judge.keys() - {None}) > 1 else [group]
    return groups


def _entrants(runs: dict[str, Run], summaries: dict[str, Summary]) -> list[_Entrant]:
    entrants: dict[str, _Entrant] = {}
    for job, run in runs.items():
        state = run.state
        for arm, contender in contenders(run, Samples(run)).items():
            # Arms that were paid for once are one entrant: they would only dilute the correction.
            sample, cost = contender.sample, summaries[job]["arms"][arm]["cost_usd"]
            key = digest(
                arm,
                (not state.early_stop and contender.state.settings) or job,
                state.label,
                state.fingerprints.get("corpus"),
                (sample.values.tolist(), sample.weights.tolist(), cost),
            )
            entrant = entrants.setdefault(key, _Entrant(arm, [], [], replace(contender, name=f"{job}/{arm}")))
            entrant.jobs.append(job)
            entrant.summaries.append(summaries[job])
    return list(entrants.values())


def _corpora_differ(runs: Iterable[Run]) -> bool:
    return len({run.state.corpus for run in runs} - {None}) > 1


def _grading_warnings(groups: list[dict[str, Run]]) -> list[str]:
    states = [[run.state for run in group.values()] for group in groups]
    names = [group[0].benchmark for group in states]
    apart = [
        f"The runs of {name} differ in their cases, gold, primary metric, judge or rubric, so they are ranked apart "
        "and not paired."
        for name in dict.fromkeys(names)
        if names.count(name) > 1
    ]
    return apart + [
        f"The runs of {group[0].benchmark} differ in the checks or scorer settings behind {group[0].primary}."
        for group in states
        if len({state.grading for state in group if state.grading}) > 1
    ]


def combine(
    runs: dict[str, Run], problems: dict[str, str], directory: Path, baseline: str | None = None
) -> Summary:
    """`problems` says, by job, why it failed or stopped. With a `baseline`, rows are compared with it alone."""
    summaries = {job: summarise(run) for job, run in runs.items()}
    groups = _comparable_groups(runs)
    boards = [_leaderboard(_entrants(group, summaries), baseline) for group in groups]
    comparisons = decide([comparison for board in boards for comparison in board["comparisons"]])
    withhold_unfair(comparisons)
    spent = [summary["spent_usd"] for summary in summaries.values()]
    cautions = [f"Job {job}, {caution}" for job, s in summaries.items() for caution in s["cautions"]]
    cautions += [
        f"The runs {some(group)} were not all given the same documents, which alone can explain a gap between them."
        for group in groups
        if _corpora_differ(group.values())
    ]
    notes = (
        warning
        for summary in summaries.values()
        for warning in summary["warnings"]
        if warning not in (*summary["cautions"], *summary["not_compared"])
    )
    return {
        "format": FORMAT,
        "complete": runs.keys() >= problems.keys() and all(s["complete"] for s in summaries.values()),
        "jobs": {
            job: {
                "folder": relative_path(runs[job].path, directory) if job in runs else None,
                "complete": job in runs and summaries[job]["complete"],
                "problem": problems.get(job)
                or " ".join(run_problems(summaries[job]) if job in runs else ())
                or None,
            }
            for job in {**runs, **problems}
        },
        "leaderboards": boards,
        "comparisons": comparisons,
        "checks": {f"{job}: {name}": c for job, s in summaries.items() for name, c in s["checks"].items()},
        "cautions": cautions,
        "spent_usd": None if None in spent else sum(spent),
        "warnings": [
            *_grading_warnings(groups),
            *(note for board in boards for note in board["not_compared"]),
            *dict.fromkeys(notes),
        ],
    }


def _factors(entrants: list[_Entrant]) -> list[str]:
    """Names that vary, then any other key that tells more entrants apart."""

    def varies(key: str) -> bool:
        return len({str(entrant.settings[key]) for entrant in entrants if key in entrant.settings}) > 1

    def distinct(keys: list[str]) -> int:
        return len({(e.arm, *(str(e.settings.get(key)) for key in keys)) for e in entrants})

    chosen = [key for key in _NAMING_KEYS if varies(key)]
    for key in dict.fromkeys(key for entrant in entrants for key in entrant.settings):
        if varies(key) and distinct([*chosen, key]) > distinct(chosen):
            chosen.append(key)
    return chosen


def _rows(entrants: list[_Entrant], metric: str) -> dict[str, dict[str, Any]]:
    """Best first."""
    factors = _factors(entrants)
    of_runs = [k for k in ("scenario", "label") if len({s[k] for e in entrants for s in e.summaries}) > 1]
    corpora_differ = _corpora_differ(entrant.contender.run for entrant in entrants)
    rows = {}
    for entrant in entrants:
        corpus = entrant.contender.run.state.corpus
        arm = entrant.summaries[0]["arms"][entrant.arm]
        rows[entrant.name] = {
            "jobs": entrant.jobs,
            "factors": {k: ", ".join(dict.fromkeys(s[k] for s in entrant.summaries)) for k in of_runs}
            | ({"corpus": corpus and f"corpus {corpus[:6]}"} if corpora_differ else {})
            | {name: entrant.settings.get(name) for name in factors},
            **arm["metrics"][metric],
            **{key: arm[key] for key in _ARM_FIGURES},
        }
    standing = standings(rows)
    order = sorted(rows, key=lambda name: (standing[name] is None, -(standing[name] or 0)))
    return {name: rows[name] | {"standing": standing[name]} for name in order}


def _pairs(
    entrants: list[_Entrant], baseline: str | None
) -> tuple[list[tuple[_Entrant, _Entrant]], list[str]]:
    """All pairs, or each row against the baseline's; and a note if the baseline is not among the rows."""
    references = [e for e in entrants if baseline and names_row(baseline, e.jobs, e.arm)]
    if not references:
        notes = [f"A leaderboard has no row of the baseline '{baseline}', so all of its pairs are compared."]
        return list(combinations(entrants, 2)), notes if baseline else []
    others = [entrant for entrant in entrants if all(entrant is not reference for reference in references)]
    return [(other, reference) for reference in references for other in others], []


def _stopped_runs_comparisons(entrants: list[_Entrant]) -> list[Comparison]:
    watched = {e.jobs[0]: e.summaries[0] for e in entrants if "early_stop" in e.summaries[0]}
    return [
        c | {side: f"{job}/{c[side]}" for side in "ab"}
        for job, s in watched.items()
        for c in s["comparisons"]
    ]


def _leaderboard(entrants: list[_Entrant], baseline: str | None) -> dict[str, Any]:
    first = entrants[0].contender
    state = first.run.state
    rows = _rows(entrants, state.primary)
    by_name = {entrant.name: entrant for entrant in entrants}
    # Where a run stopped depends on its scores, so only its own comparisons are valid.
    steady = [by_name[name] for name in rows if "early_stop" not in by_name[name].summaries[0]]
    pairs, notes = _pairs(steady, baseline)
    comparisons, alike = compare_fairly([(a.contender, b.contender) for a, b in pairs], state.primary)
    return {
        "benchmark": state.benchmark,
        "cases": len(first.sample.ids),
        "fingerprint": state.fingerprints["cases"],
        "metric": state.primary,
        "judge": state.grading and state.grading.judge,
        "share": first.sample.metric.share,
        "rows": rows,
        "comparisons": comparisons + _stopped_runs_comparisons(entrants),
        "not_compared": notes + alike,
        **tradeoffs(rows),
    }
