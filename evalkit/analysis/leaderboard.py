"""Leaderboards over several runs. Only runs with the same cases, gold and grading are paired."""

from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from msgspec import structs

from evalkit.analysis.comparisons import Comparison, decide
from evalkit.analysis.entrants import Entrant, corpora_differ, entrants_of, factor_values
from evalkit.analysis.fairness import compare_fairly, withhold_unfair
from evalkit.analysis.preferences import opponent_of
from evalkit.analysis.row_names import names_row, own_overrides
from evalkit.analysis.samples import Figure
from evalkit.analysis.summarise import summarise
from evalkit.analysis.summary import Slices, Summary
from evalkit.analysis.sweep_summary import JobStatus, Leaderboard, Row, SweepSummary
from evalkit.analysis.tradeoffs import break_evens, pareto_front, standings
from evalkit.errors import some
from evalkit.scoring.evidence import EVIDENCE_METRICS
from evalkit.settings import relative_path
from evalkit.store.attempts import Spending, total
from evalkit.store.files import digest
from evalkit.store.run_folder import Run
from evalkit.store.state import FORMAT, Grading


def _comparable_groups(runs: dict[str, Run]) -> list[dict[str, Run]]:
    """The runs, parted by their cases, gold, primary metric and, if a judge gave that metric, its grading."""
    by_cases: dict[tuple[str, ...], dict[str, Run]] = {}
    for job, run in runs.items():
        state = run.state
        quotes = state.fingerprints.get("quotes", "") if state.primary in EVIDENCE_METRICS else ""
        # A trial has only some of the cases, while its fingerprints are of all.
        part = digest([case.id for case in run.cases]) if state.trial else ""
        key = (state.benchmark, state.fingerprints["cases"], quotes, state.primary, part)
        by_cases.setdefault(key, {})[job] = run
    groups: list[dict[str, Run]] = []
    for group in by_cases.values():
        by_judge: dict[Grading | None, dict[str, Run]] = {}
        for job, run in group.items():
            grading = run.state.grading
            by_judge.setdefault(grading if grading and grading.judge else None, {})[job] = run
        # An earlier release recorded no grading, so its runs join the one judge that is known.
        groups += by_judge.values() if len(by_judge.keys() - {None}) > 1 else [group]
    return groups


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


def _cautions_of_jobs(summaries: dict[str, Summary]) -> list[str]:
    """Each caution once, after the names of the jobs that have it."""
    jobs: dict[str, list[str]] = {}
    for job, summary in summaries.items():
        for caution in summary.cautions:
            jobs.setdefault(caution, []).append(job)

    def named(own: list[str]) -> str:
        if len(own) == 1:
            return f"Job {own[0]},"
        return "In every job:" if len(own) == len(summaries) else f"In jobs {', '.join(own)}:"

    return [f"{named(own)} {caution}" for caution, own in jobs.items()]


def summarise_runs(
    runs: dict[str, Run],
    problems: dict[str, str],
    directory: Path,
    baseline: str | None = None,
    unscored: Iterable[Spending] = (),
) -> SweepSummary:
    """Rank and compare the arms of several runs, for a report in `directory`.

    `problems` says, by job, why it failed or stopped. With a `baseline`, rows are compared with it alone.
    `unscored` is what was spent by jobs that have no scores, and so are not among the runs.
    """
    summaries = {job: summarise(run) for job, run in runs.items()}
    groups = _comparable_groups(runs)
    boards = [_leaderboard(entrants_of(group, summaries), baseline) for group in groups]
    comparisons = [comparison for board in boards for comparison in board.comparisons]
    decide(comparisons)
    withhold_unfair(comparisons)
    jobs = {
        job: JobStatus(
            folder=relative_path(runs[job].path, directory),
            complete=summary.complete,
            problem=problems.get(job) or " ".join(summary.problems()) or None,
            overrides=own_overrides(
                runs[job].state.overrides, [run.state.overrides for run in runs.values()]
            ),
        )
        for job, summary in summaries.items()
    }
    jobs |= {
        job: JobStatus(None, False, problem or None) for job, problem in problems.items() if job not in runs
    }
    cautions = _cautions_of_jobs(summaries)
    cautions += [
        f"The runs {some(group)} were not all given the same documents, which alone can explain a gap between them."
        for group in groups
        if corpora_differ(group.values())
    ]
    cautions += [
        f"Each row's {state.primary} is against its own job's arm {opponent}, which must be the same in all."
        for state in (next(iter(group.values())).state for group in groups)
        if (opponent := opponent_of(state))
    ]
    notes = (
        warning
        for summary in summaries.values()
        for warning in summary.warnings
        if warning not in (*summary.cautions, *summary.not_compared)
    )
    spending = total([*unscored, *(row for run in runs.values() for row in run.spending)])
    return SweepSummary(
        format=FORMAT,
        complete=all(job.complete for job in jobs.values()),
        jobs=jobs,
        leaderboards=boards,
        comparisons=comparisons,
        checks={f"{job}: {name}": check for job, s in summaries.items() for name, check in s.checks.items()},
        cautions=cautions,
        spent_usd=spending.spent_usd,
        billed_usd=spending.billed_usd,
        assumed_usd=spending.assumed_usd,
        baseline=baseline,
        warnings=[
            *_grading_warnings(groups),
            *(note for board in boards for note in board.not_compared),
            *dict.fromkeys(notes),
        ],
    )


def _figures(entrant: Entrant) -> dict[str, Figure]:
    """Its figure on each metric. Jobs that share their answers may each have scored them on others."""
    figures: dict[str, Figure] = {}
    for summary in entrant.summaries:
        for name, figure in summary.arms[entrant.arm].metrics.items():
            figures.setdefault(name, figure)
    return figures


def _slices(ranked: list[Entrant], other_metric: str | None = None) -> Slices:
    """The rows' figures by slice, on the primary metric or on another."""
    slices: Slices = {}
    for entrant in ranked:
        summary = entrant.summaries[0]
        own = summary.other_slices.get(other_metric, {}) if other_metric else summary.slices
        for field, labels in own.items():
            for label, figures in labels.items():
                slices.setdefault(field, {}).setdefault(label, {})[entrant.name] = figures[entrant.arm]
    return slices


def _rows(entrants: list[Entrant], metric: str) -> dict[str, Row]:
    """The rows of a leaderboard, best first."""
    factors = factor_values(entrants)
    candidates = {entrant.name: entrant.summary.candidate(metric) for entrant in entrants}
    standing = standings(candidates, entrants[0].contender.sample.metric.lowest)
    ranked = sorted(entrants, key=lambda e: (standing[e.name] is None, -(standing[e.name] or 0)))
    return {
        entrant.name: Row(
            jobs=entrant.jobs,
            factors=factors[entrant.name],
            description=entrant.summary.description,
            pending=entrant.summary.pending,
            truncated=entrant.summary.truncated,
            generation=entrant.summary.generation,
            reasoning_tokens=entrant.summary.reasoning_tokens,
            standing=standing[entrant.name],
            metrics=_figures(entrant),
            latency_s=entrant.summary.latency_s,
            **structs.asdict(candidates[entrant.name]),
        )
        for entrant in ranked
    }


def _pairs(entrants: list[Entrant], baseline: str | None) -> tuple[list[tuple[Entrant, Entrant]], list[str]]:
    """All pairs, or each row against the baseline's; and a note if the baseline is not among the rows."""
    references = [e for e in entrants if baseline and names_row(baseline, e.jobs, e.arm)]
    if not references:
        notes = [f"A leaderboard has no row of the baseline '{baseline}', so all of its pairs are compared."]
        return list(combinations(entrants, 2)), notes if baseline else []
    others = [entrant for entrant in entrants if all(entrant is not reference for reference in references)]
    return [(other, reference) for reference in references for other in others], []


def _stopped_runs_comparisons(entrants: list[Entrant]) -> list[Comparison]:
    """The comparisons within each run that may have stopped early, with its arms named as rows."""
    stopped = {entrant.jobs[0]: entrant.summaries[0] for entrant in entrants if entrant.may_have_stopped}
    return [
        structs.replace(comparison, a=f"{job}/{comparison.a}", b=f"{job}/{comparison.b}")
        for job, summary in stopped.items()
        for comparison in summary.comparisons
    ]


def _leaderboard(entrants: list[Entrant], baseline: str | None) -> Leaderboard:
    first = entrants[0].contender
    state = first.run.state
    rows = _rows(entrants, state.primary)
    by_name = {entrant.name: entrant for entrant in entrants}
    # Where a run stopped depends on its scores, so only its own comparisons are valid.
    pairs, notes = _pairs([by_name[name] for name in rows if not by_name[name].may_have_stopped], baseline)
    comparisons, alike = compare_fairly([(a.contender, b.contender) for a, b in pairs], state.primary)
    references = [e.name for e in entrants if baseline and names_row(baseline, e.jobs, e.arm)]
    declared = [item for e in entrants for s in e.summaries for item in s.metrics.items()]
    ranked = [by_name[name] for name in rows]
    # A metric is a share only if it is one in every run.
    metrics = dict(declared) | {name: metric for name, metric in declared if not metric.share}
    return Leaderboard(
        benchmark=state.benchmark,
        cases=len(first.sample.ids),
        fingerprint=state.fingerprints["cases"],
        metric=state.primary,
        judge=state.grading.judge if state.grading else None,
        share=metrics[state.primary].share,
        rows=rows,
        comparisons=comparisons + _stopped_runs_comparisons(entrants),
        not_compared=notes + alike,
        pareto_front=pareto_front(rows, first.sample.metric.lowest),
        break_even=break_evens(rows),
        metrics=metrics,
        slices=_slices(ranked),
        other_slices={name: _slices(ranked, name) for name in ranked[0].summaries[0].other_slices},
        baseline=references[0] if len(references) == 1 else None,
    )
