"""One summary over several runs. Only runs with the same cases and gold are paired."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from evalkit.report.blocks import Summary
from evalkit.report.comparisons import compare, decide
from evalkit.report.layout import run_problems
from evalkit.report.samples import Sample, Samples
from evalkit.report.summary import summarise
from evalkit.report.tradeoffs import tradeoffs
from evalkit.settings import relative_path
from evalkit.store.files import digest
from evalkit.store.run_folder import FORMAT, Run

_NAMING_KEYS = ("model.name", "system._target_", "ingest.name", "vision_model.name", "context")


@dataclass
class _Entrant:
    """An arm, and the jobs that share its answers."""

    arm: str
    jobs: list[str]
    summaries: list[Summary]
    settings: dict[str, Any]
    sample: Sample

    @property
    def name(self) -> str:
        return f"{self.jobs[0]}/{self.arm}"


def combine(runs: dict[str, Run], problems: dict[str, str], directory: Path) -> Summary:
    """`problems` says, by job, why it failed or stopped."""
    summaries = {job: summarise(run) for job, run in runs.items()}
    groups: dict[tuple[str, ...], dict[str, _Entrant]] = {}
    for job, run in runs.items():
        state, samples = run.state, Samples(run)
        entrants = groups.setdefault((state.benchmark, state.fingerprints["cases"], state.primary), {})
        for arm, arm_state in state.arms.items():
            sample = samples.of(arm, state.primary)
            # Arms that were paid for once are one entrant: they would only dilute the correction.
            answers = (
                sample.values.tolist(),
                sample.weights.tolist(),
                summaries[job]["arms"][arm]["cost_usd"],
            )
            key = digest(
                arm,
                (not state.early_stop and arm_state.settings) or job,
                state.label,
                state.fingerprints.get("corpus"),
                answers,
            )
            entrant = entrants.setdefault(key, _Entrant(arm, [], [], arm_state.settings, sample))
            entrant.jobs.append(job)
            entrant.summaries.append(summaries[job])
    boards = [_leaderboard(key, list(entrants.values())) for key, entrants in groups.items()]
    names = [board["benchmark"] for board in boards]
    spent = [summary["spent_usd"] for summary in summaries.values()]
    warnings = [
        f"The runs of {name} differ in their cases, gold or primary metric, so they are ranked apart and not paired."
        for name in dict.fromkeys(names)
        if names.count(name) > 1
    ]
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
        "comparisons": decide([comparison for board in boards for comparison in board["comparisons"]]),
        "checks": {f"{job}: {name}": c for job, s in summaries.items() for name, c in s["checks"].items()},
        "cautions": [f"Job {job}, {caution}" for job, s in summaries.items() for caution in s["cautions"]],
        "spent_usd": None if None in spent else sum(spent),
        "warnings": warnings
        + list(
            dict.fromkeys(
                w
                for summary in summaries.values()
                for w in summary["warnings"]
                if w not in summary["cautions"]
            )
        ),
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


def _leaderboard(key: tuple[str, ...], entrants: list[_Entrant]) -> dict[str, Any]:
    benchmark, fingerprint, metric = key
    entrants.sort(key=lambda entrant: -(entrant.sample.mean(strict=False) or 0))
    factors = _factors(entrants)
    of_runs = [k for k in ("scenario", "label") if len({s[k] for e in entrants for s in e.summaries}) > 1]
    rows = {}
    for entrant in entrants:
        arm = entrant.summaries[0]["arms"][entrant.arm]
        rows[entrant.name] = {
            "jobs": entrant.jobs,
            "factors": {k: ", ".join(dict.fromkeys(s[k] for s in entrant.summaries)) for k in of_runs}
            | {name: entrant.settings.get(name) for name in factors},
            **arm["metrics"][metric],
            **{
                k: arm[k]
                for k in ("description", "failed", "pending", "cost_per_question_usd", "ingest_cost_usd")
            },
        }
    # Where a run stopped depends on its scores, so only its own comparisons are valid.
    steady = [entrant for entrant in entrants if "early_stop" not in entrant.summaries[0]]
    pairs = [(a.name, a.sample, b.name, b.sample) for a, b in combinations(steady, 2)]
    watched = {e.jobs[0]: e.summaries[0] for e in entrants if "early_stop" in e.summaries[0]}
    own = [
        c | {side: f"{job}/{c[side]}" for side in "ab"}
        for job, s in watched.items()
        for c in s["comparisons"]
    ]
    return {
        "benchmark": benchmark,
        "cases": len(entrants[0].sample.ids),
        "fingerprint": fingerprint,
        "metric": metric,
        "share": entrants[0].sample.metric.share,
        "rows": rows,
        "comparisons": compare(pairs, metric) + own,
        **tradeoffs(rows),
    }
