"""Working out a tuning's summary from its state and its runs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.factor_effects import factor_effects
from evalkit.analysis.fairness import compare_fairly, contenders, withhold_unfair
from evalkit.analysis.race import field_of, measures_of
from evalkit.analysis.samples import Samples
from evalkit.analysis.summarise import summarise
from evalkit.analysis.summary import Summary
from evalkit.analysis.tune_summary import BEST, CURRENT, Scored, SettingRow, TuneSummary, Tuning, Verdict
from evalkit.engine.tuning import TuneSettings
from evalkit.errors import some
from evalkit.store.attempts import Spending
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.state import FORMAT
from evalkit.store.tune_folder import Design, TuneState, held_out_job


def held_out_runs(state: TuneState, runs: Mapping[str, Run]) -> dict[str, Run]:
    """The held-out runs that there are, as `best` and `current`. If the current setting won, only `best`."""
    if state.winner is None:
        return {}
    jobs = {held_out_job(state.design.current): CURRENT} | {held_out_job(state.winner): BEST}
    return {role: runs[job] for job, role in sorted(jobs.items(), key=lambda pair: pair[1]) if job in runs}


def held_out_comparison(held_out: Mapping[str, Run], arm: str) -> tuple[Comparison | None, list[str]]:
    """The best setting against the current one, or a note on why they are no comparison."""
    if len(held_out) < 2:
        return None, []
    best, current = (replace(contenders(run, Samples(run))[arm], name=role) for role, run in held_out.items())
    comparisons, notes = compare_fairly([(best, current)], best.run.state.primary)
    withhold_unfair(comparisons)
    return next(iter(comparisons), None), notes


def _verdict(state: TuneState, comparison: Comparison | None, are_alike: bool) -> Verdict:
    if state.winner is None:
        return "none_within_limits" if state.is_decided else "untested"
    if state.winner == state.design.current or are_alike:
        return "unchanged"
    if comparison is None or not comparison.n:
        return "untested"
    return {BEST: "better", CURRENT: "worse"}.get(comparison.winner or "", "no_better")  # type: ignore[return-value]


def _scored(run: Run, summary: Summary, design: Design) -> Scored | None:
    candidate = summary.arms[design.arm].candidate(summary.primary_metric)
    if candidate.value is None:
        return None
    measures = measures_of(run, design.arm, {case.id for case in run.cases})
    fields = structs.asdict(structs.replace(candidate, cost_per_question_usd=measures.cost_per_question_usd))
    return Scored(
        **fields, measures=measures, past_limits=measures.past_limits(TuneSettings(**design.options))
    )


def _first_round(state: TuneState, runs: Mapping[str, Run]) -> tuple[dict[str, Run], list[str]]:
    """The runs of the sweep's own settings, and the cases that all of them had. Empty until that round is over."""
    # A current setting from outside the sweep would be the only one with its values.
    listed = {name: runs[name] for name in list(state.design.settings)[: state.design.listed] if name in runs}
    if not listed or not (state.is_decided or len(state.rounds) > 1):
        return {}, []
    return listed, [case.id for case in min((run.cases for run in listed.values()), key=len)]


def _grid_cost(runs: Iterable[Run], shared_cases: list[str], all_cases: int) -> float | None:
    """The ingest, and the first round's calls scaled to all of the cases. A call that settings share counts once."""
    costs: dict[object, float | None] = {}
    cases = set(shared_cases)
    for run in runs:
        others = (entry for entry in run.entries if entry.kind in ("ingest", "search", "judge"))
        for entry in (*latest_answers(run.entries).values(), *others):
            if entry.reply and (entry.kind == "ingest" or entry.case in cases):
                cost, scale = (
                    entry.reply.usage.cost_usd,
                    1 if entry.kind == "ingest" else all_cases / len(cases),
                )
                costs[entry.key or entry.reply.request_key or id(entry)] = cost and cost * scale
    return None if None in costs.values() else math.fsum(filter(None, costs.values()))


def _by_jobs(texts: Mapping[str, Iterable[str]]) -> Iterator[str]:
    """Each text once, after the jobs that have it unless all do."""
    jobs: dict[str, list[str]] = {}
    for job, own in texts.items():
        for text in own:
            jobs.setdefault(text, []).append(job)
    for text, own in jobs.items():
        yield text if len(own) == len(texts) > 1 else f"{'Jobs' if own[1:] else 'Job'} {some(own, 6)}: {text}"


def _problems(state: TuneState, unfinished: list[str]) -> Iterator[str]:
    if state.stopped:
        yield f"INCOMPLETE. {state.stopped}"
    elif unfinished:
        yield "INCOMPLETE. Questions that failed counted as wrong in the search, so a resume may choose otherwise."
        reasons = {job: [state.problems.get(job, "It has questions left to ask.")] for job in unfinished}
        yield from _by_jobs(reasons | {"": []})


def summarise_tuning(state: TuneState, runs: Mapping[str, Run], spending: Spending) -> TuneSummary:
    """`runs` has, by job, each of the tuning's runs that has scores. There must be at least one."""
    design, held_out = state.design, held_out_runs(state, runs)
    summaries = {job: summarise(run) for job, run in runs.items()}
    scored = {job: _scored(run, summaries[job], design) for job, run in runs.items()}
    rows = {
        name: SettingRow(values, sum(name in entrants for entrants in state.rounds), scored.get(name))
        for name, values in design.settings.items()
    }

    def rank(name: str) -> tuple[bool, int, bool, float]:
        found = rows[name].search
        score = found.cautious_value if found else None
        return name != state.winner, -rows[name].rounds, not found or bool(found.past_limits), -(score or 0)

    comparison, alike = held_out_comparison(held_out, design.arm)
    cases, first = design.search_cases + design.held_out_cases, next(iter(summaries.values()))
    listed, shared_cases = _first_round(state, runs)
    first_field = field_of(listed, design.arm, shared_cases)
    best_job = None if state.winner is None else held_out_job(state.winner)
    current_job = held_out_job(design.current) if best_job else None
    tuning = Tuning(
        best=None if state.winner is None else design.settings[state.winner],
        held_out=scored.get(best_job or ""),
        current=design.settings[design.current],
        current_held_out=scored.get(current_job or ""),
        comparison=comparison,
        verdict=_verdict(state, comparison, bool(alike)),
        options=design.options,
        best_job=state.winner,
        current_job=design.current,
        settings={name: rows[name] for name in sorted(rows, key=rank)},
        factors=factor_effects(first_field, design.settings) if first_field else [],
        rounds=[
            (len(entrants), size) for entrants, (_, size) in zip(state.rounds, design.schedule, strict=False)
        ],
        search_cases=design.search_cases,
        held_out_cases=design.held_out_cases,
        questions=sum(
            arm == design.arm for run in runs.values() for arm, _, _ in latest_answers(run.entries)
        ),
        grid_settings=design.listed,
        grid_questions=design.listed * cases * first.repeats,
        grid_cost_usd=_grid_cost(listed.values(), shared_cases, cases)
        if len(listed) == design.listed
        else None,
    )
    used = [*design.settings, *dict.fromkeys(job for job in (best_job, current_job) if job in runs)]
    unfinished = [job for job in used if job and not (job in summaries and summaries[job].complete)]
    # What held back a setting that lost bears on the choice, so its cautions count too.
    cautions = list(_by_jobs({job: summaries[job].cautions for job in used if job in summaries}))
    notes = (
        note for summary in summaries.values() for note in summary.warnings if note not in summary.cautions
    )
    return TuneSummary(
        format=FORMAT,
        complete=state.is_decided and not state.stopped and not unfinished,
        stopped=state.stopped,
        benchmark=first.benchmark,
        label=first.label,
        primary_metric=first.primary_metric,
        share=all(summary.primary_is_share for summary in summaries.values()),
        tune=tuning,
        spent_usd=spending.spent_usd,
        billed_usd=spending.billed_usd,
        assumed_usd=spending.assumed_usd,
        cautions=[*_problems(state, unfinished), *state.cautions, *alike, *cautions],
        warnings=list(dict.fromkeys([*state.notes, *notes])),
    )
