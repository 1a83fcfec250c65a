"""Figures and comparisons in words, and as a table."""

from collections.abc import Sequence

from evalkit.analysis.comparisons import Comparison, PairedGap
from evalkit.analysis.samples import Bounded, Figure
from evalkit.analysis.stopping import SEQUENTIAL_TEST
from evalkit.analysis.summary import ArmSummary, Summary
from evalkit.text.figures import counted, p_value, points, score
from evalkit.views.blocks import Table, link_to_cases


def with_interval(figure: Bounded, share: bool = True) -> str:
    """Such as `59.4% [42.3%, 74.5%]`."""
    if figure.value is None:
        return "–"
    return f"{score(figure.value, share)} [{score(figure.low, share)}, {score(figure.high, share)}]"


def headline(summary: Summary) -> list[str]:
    """A run's verdicts or, if it compares nothing, each arm's score."""
    if summary.comparisons:
        return verdict_lines(summary.comparisons, summary.primary_is_share) + summary.not_compared
    return [score_sentence(name, summary) for name in summary.arms] + summary.not_compared


def verdict_lines(comparisons: list[Comparison], share: bool) -> list[str]:
    """A sentence for each comparison. Of many, only the decided and the doubtful ones are spelled out."""
    if len(comparisons) <= 4:
        return [_verdict_sentence(comparison, share) for comparison in comparisons]
    decided = [c for c in comparisons if c.winner]
    doubtful = [c for c in comparisons if c.sign_flips or c.withheld]
    verb = "have" if len(decided) > 1 else "has"
    return [
        f"{len(decided) or 'None'} of the {len(comparisons)} comparisons {verb} a winner after correction.",
        *(_verdict_sentence(comparison, share) for comparison in (decided + doubtful)[:6]),
    ]


def comparison_table(comparisons: list[Comparison], share: bool, links: Sequence[str | None] = ()) -> Table:
    """A row for each comparison, with both of its gaps."""
    rows = []
    for comparison in comparisons:
        answered, strict = (gap_cells(gap, share) for gap in comparison.gaps)
        rows.append([f"{comparison.a} − {comparison.b}", *answered, *strict, _verdict_cell(comparison)])
    tests = ", ".join(sorted({c.test for c in comparisons if c.n and c.test})) or "none"
    correction = "p is Holm-adjusted; the 95% intervals are unadjusted."
    if tests == SEQUENTIAL_TEST:
        correction = "p and the intervals allow for stopping, and for the number of comparisons."
    return Table(
        ["difference", "both answered", "n", "p", "failures as wrong", "n", "p", "verdict"],
        rows,
        f"Paired by case; test: {tests}. {correction}",
        links=links,
    )


def link_to_disagreements(comparison: Comparison, case_set: int = 0) -> str:
    return link_to_cases(set=case_set, show="disagree", arm=comparison.a, against=comparison.b)


def score_sentence(name: str, summary: Summary) -> str:
    arm, metric = summary.arms[name], summary.primary_metric
    figure = arm.metrics[metric]
    if not figure.n:
        return f"{name} has no score."
    shown = with_interval(figure, summary.primary_is_share)
    return f"{name}: {metric} {shown}{as_a_mean(figure)} over {counted(figure.n, 'case')}{limit(arm)}."


def as_a_mean(result: Figure | PairedGap) -> str:
    """Words that follow a figure which is a mean of groups, and not of cases."""
    return f" as a mean of {result.mean_of}" if result.mean_of else ""


def verdict_parts(comparison: Comparison, share: bool) -> tuple[str, str]:
    """A comparison's verdict, which ends in a stop or a colon, and the sentences that follow it."""
    a, b, strict = comparison.a, comparison.b, comparison.failures_as_wrong
    if not comparison.n:
        return f"No verdict between {a} and {b}:", "no case has a score from both."
    leader, other = (a, b) if comparison.lead > 0 else (b, a)
    size, cases = gap_size(comparison.lead, share) + as_a_mean(comparison), counted(comparison.n, "case")
    if comparison.winner:
        p = p_value(max(gap.p_adjusted or 0 for gap in comparison.gaps))
        win = f"{leader} beats {other} on {comparison.metric} by {size}, over {cases}{limit(comparison)}."
        return win, f"The adjusted p-value is {p}."
    lead = f"{leader} leads by {size}" if abs(comparison.lead) > 1e-12 else "they are level"
    text = f"{lead} on the {cases} that both answered"
    if comparison.sign_flips:
        text += f", but the sign flips with failures as wrong, where {other} leads by {gap_size(strict.lead, share)}"
    elif strict.n != comparison.n:
        text += f", and with failures as wrong the difference ({a} − {b}) is {points(strict.delta, share)}"
    why = comparison.withheld or _power_sentence(comparison, share)
    return (
        f"No winner between {a} and {b} on {comparison.metric}:",
        f"{text}. {why}",
    )


def _verdict_sentence(comparison: Comparison, share: bool) -> str:
    return " ".join(filter(None, (*verdict_parts(comparison, share), pooled_reversal(comparison, share))))


def pooled_reversal(comparison: Comparison, share: bool) -> str | None:
    """If the arm that leads in a mean of groups trails when every case counts equally, a sentence that says so."""
    if not comparison.totals or comparison.lead * (comparison.totals[0] - comparison.totals[1]) >= 0:
        return None
    leader, other = (comparison.a, comparison.b) if comparison.lead > 0 else (comparison.b, comparison.a)
    fewer, more = sorted(comparison.totals)
    what = "fewer right answers" if share and fewer.is_integer() and more.is_integer() else "a lower total"
    return (
        f"The {comparison.mean_of} count equally, whatever their size. Case by case, {leader} has {what} than "
        f"{other}: {fewer:,g} against {more:,g}."
    )


def _power_sentence(comparison: Comparison, share: bool) -> str:
    gap = comparison.detectable_gap
    assert gap is not None
    is_possible = gap < comparison.widest_gap or not share
    reach = f"a gap of about {gap_size(gap, share)}" if is_possible else "no gap of any size"
    needed = f"; a 5-point gap would need about {comparison.cases_for_5_points:,} cases" if share else ""
    return f"This run could have detected {reach}{limit(comparison)}{needed}."


def _verdict_cell(comparison: Comparison) -> str:
    if comparison.winner:
        return f"{comparison.winner} better{limit(comparison)}"
    if comparison.is_withheld_as_unfair:
        return "withheld"
    return "undecided, sign flips" if comparison.sign_flips else "undecided"


def gap_cells(gap: PairedGap, share: bool) -> list[str]:
    interval = f"{points(gap.delta, share)} [{points(gap.low, share)}, {points(gap.high, share)}]"
    return [interval if gap.n else "–", f"{gap.n:,}", p_value(gap.p_adjusted)]


def gap_size(delta: float, share: bool) -> str:
    unsigned = points(abs(delta), share).removeprefix("+")
    return f"{unsigned} points" if share else unsigned


def limit(result: PairedGap | ArmSummary) -> str:
    return f", on {result.limited_to} alone" if result.limited_to else ""
