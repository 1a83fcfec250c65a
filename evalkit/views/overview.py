"""What a reader sees first: the answer, how sure it is, what it cost, and the caveats.

The page, the terminal and a notebook all open with an `Overview`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from msgspec import structs

from evalkit.analysis.comparisons import Comparison
from evalkit.analysis.ranking import Ranked, Ranking, rank_arms, rank_rows
from evalkit.analysis.summary import Summary
from evalkit.analysis.sweep_summary import SweepSummary
from evalkit.errors import some
from evalkit.text.figures import counted, money, points, score
from evalkit.views.audit import audit_answer, audit_table, the_audit
from evalkit.views.blocks import IntervalTable, Plot, link_to_cases
from evalkit.views.factors import factor_labels
from evalkit.views.preferences import preference_lines
from evalkit.views.ranking import cost_plot, ranking_table
from evalkit.views.run_report import cautions
from evalkit.views.sweep_report import board_title, sweep_cautions
from evalkit.views.verdicts import as_a_mean, gap_size, limit, pooled_reversal, score_sentence, verdict_parts


@dataclass(frozen=True)
class Overview:
    """The answer of one run, one leaderboard or one series of a history."""

    headline: str  # it ends in a stop, or in a colon if the first of `lines` finishes it
    lines: list[str]
    caveats: list[str] = field(default_factory=list)
    table: IntervalTable | None = None
    plots: list[Plot] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)  # to cases: the words, and the address
    subject: str = ""  # if the report has several overviews


def run_overview(summary: Summary) -> Overview:
    if audit := the_audit(summary):
        headline, *lines = audit_answer(audit)
        return Overview(headline, lines, cautions(summary), audit_table(audit))
    ranking = rank_arms(summary)
    overview = _ranking_overview(ranking, 0, [*cautions(summary), *summary.not_compared])
    *lines, cost = overview.lines
    overview = replace(overview, lines=[*lines, *preference_lines(summary), cost])
    if len(ranking.rows) == 1:
        return replace(overview, headline=score_sentence(ranking.rows[0].name, summary))
    return overview


def sweep_overviews(summary: SweepSummary) -> list[Overview]:
    """One for each leaderboard. The first has the cautions of all."""
    shared = sweep_cautions(summary)
    if len({board.benchmark for board in summary.leaderboards}) < len(summary.leaderboards):
        shared.append(
            "Runs that differ in their cases, gold, metric or judge are ranked apart, and not compared."
        )
    overviews = [
        replace(_ranking_overview(rank_rows(board), n, [] if n else shared), subject=board_title(board))
        for n, board in enumerate(summary.leaderboards)
    ]
    return overviews or [Overview("No job has results.", [], shared)]


def _ranking_overview(ranking: Ranking, case_set: int, caveats: list[str]) -> Overview:
    labels = factor_labels([row.factors for row in ranking.rows])
    names = {
        row.name: f"{row.name} ({label})" if label else row.name
        for row, label in zip(ranking.rows, labels, strict=True)
    }
    if len(ranking.rows) == 2 and len(ranking.comparisons) == 1:
        headline, *lines = _answer_for_two(ranking.comparisons[0], ranking.share, names)
    else:
        headline, *lines = _answer_for_many(ranking, names)
        caveats = [*caveats, *_caveats_of_comparisons(ranking)]
    reversals = filter(None, (pooled_reversal(found, ranking.share) for found in ranking.comparisons))
    plot = cost_plot(ranking)
    return Overview(
        headline,
        [*lines, _cost_sentence(ranking)],
        [*caveats, *islice(reversals, 2)],
        ranking_table(ranking, case_set),
        [plot] if plot else [],
        list(_links(ranking, case_set)),
    )


def _answer_for_two(found: Comparison, share: bool, names: dict[str, str]) -> Iterator[str]:
    verdict, rest = verdict_parts(structs.replace(found, a=names[found.a], b=names[found.b]), share)
    yield verdict
    if found.winner and found.low is not None and found.high is not None:
        low, high = (found.low, found.high) if found.lead > 0 else (-found.high, -found.low)
        unit = " points" if share else ""
        rest += f" The gap's 95% interval is {points(low, share)} to {points(high, share)}{unit}."
    yield rest


def _top_score(ranking: Ranking, names: dict[str, str]) -> str:
    top, *others = ranking.rows
    value, metric = top.figure.value, ranking.metric
    if any((other.figure.value or 0) > (value or 0) for other in others):
        value, metric = top.standing, f"{metric} with unanswered cases as wrong"
    shown = score(value, ranking.share) + as_a_mean(top.figure)
    if not others:
        return f"{names[top.name]} has {metric} {shown} over {counted(top.figure.n, 'case')}"
    level = sum(other.standing == top.standing for other in others)
    shared = f" (level with {counted(level, 'other')})" if level else ""
    return f"{names[top.name]} has the highest {metric}, {shown}{shared}"


def _answer_for_many(ranking: Ranking, names: dict[str, str]) -> Iterator[str]:
    if ranking.rows[0].standing is None:
        yield f"There is no score on {ranking.metric}."
        return
    better, worse, tied = (ranking.having(relation) for relation in ("better", "worse", "tied"))
    top, others = _top_score(ranking, names), len(ranking.rows) - 1
    scope = next((limit(found) for found in ranking.comparisons if found.winner), "")
    if not ranking.comparisons:
        yield f"{top}."
        if others:
            yield "No pair was tested, so this names no winner."
        return
    if ranking.baseline:
        verb = "beat" if len(better) > 1 else "beats"
        yield f"{len(better) or 'None'} of the {others} others {verb} the baseline, {names[ranking.baseline]}{scope}."
        yield f"{top}." + (f" Worse than the baseline: {some(worse, 5)}." if worse else "")
    elif len(worse) == others:
        yield f"{top}, and beats all {others} others{scope}."
    elif worse:
        yield f"{top}, and beats {len(worse)} of the {others} others{scope}."
    else:
        yield f"No clear winner among the {others + 1} arms."
        yield f"{top}, but beats none of the others."
    if tied and not ranking.baseline:
        yield _tie_sentence(ranking, tied)
    if mixed := ranking.having("mixed"):
        yield f"Against {some(mixed, 4)}, the verdict depends on whether failures count as wrong."


def _tie_sentence(ranking: Ranking, tied: list[str]) -> str:
    who = f"all {len(tied)}" if len(tied) == len(ranking.rows) - 1 else some(tied, 4)
    gaps = [found.detectable_gap for found in map(ranking.against_reference, tied) if found]
    gap = min(filter(None, gaps), default=None)
    reach = f", though a gap under about {gap_size(gap, ranking.share)} could go unseen" if gap else ""
    return f"It is tied with {who}: no test tells them apart{reach}."


def _caveats_of_comparisons(ranking: Ranking) -> Iterator[str]:
    """What the sentence on a single comparison would have said."""
    comparisons = ranking.comparisons
    if flipped := [f"{found.a} − {found.b}" for found in comparisons if found.sign_flips]:
        yield f"With failures as wrong, the sign flips in {counted(len(flipped), 'pair')}: {some(flipped)}."
    yield from dict.fromkeys(str(found.withheld) for found in comparisons if found.is_withheld_as_unfair)


def _cost_sentence(ranking: Ranking) -> str:
    def price(row: Ranked) -> str:
        cost = row.figure.cost_per_question_usd
        return f"{'an unknown sum' if cost is None else money(cost)} with {row.name}"

    top, *others = ranking.rows
    costs = [row.figure.cost_per_question_usd for row in ranking.rows]
    if all(cost is None for cost in costs):
        return "No cost was reported."
    if len(set(costs)) == 1:
        return f"A question costs {money(costs[0])}{' in every arm' if others else ''}."
    if len(others) == 1:
        return f"A question costs {price(top)}, and {price(others[0])}."
    priced = [row for row in ranking.rows if row.figure.cost_per_question_usd is not None]
    cheapest = min(priced, key=lambda row: row.figure.cost_per_question_usd or 0)
    lowest = "the lowest" if len(priced) == len(ranking.rows) else "the lowest known"
    if cheapest is top:
        return f"A question costs {price(top)}, which is {lowest} price."
    return f"A question costs {price(top)}; {lowest} price is {price(cheapest)}."


def _links(ranking: Ranking, case_set: int) -> Iterator[tuple[str, str]]:
    top = ranking.rows[0]
    for found in ranking.comparisons if len(ranking.comparisons) == 1 else ():
        for ahead, behind, cases in ((found.a, found.b, found.a_only), (found.b, found.a, found.b_only)):
            if cases:
                address = link_to_cases(set=case_set, show="better", arm=ahead, against=behind)
                yield f"{counted(cases, 'case')} where {ahead} does better", address
    if len(ranking.rows) > 2:
        yield "Where the arms disagree", link_to_cases(set=case_set, show="disagree")
    if ranking.share and (top.figure.value or 0) < 1:
        yield f"Where {top.name} is wrong", link_to_cases(set=case_set, show="wrong", arm=top.name)
    if any(row.figure.failed for row in ranking.rows):
        yield "Cases that failed", link_to_cases(set=case_set, show="failed")
