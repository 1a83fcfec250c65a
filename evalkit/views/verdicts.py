"""Figures and comparisons in words, and as a table."""

from evalkit.analysis.comparisons import Comparison, PairedGap
from evalkit.analysis.samples import Bounded
from evalkit.analysis.stopping import SEQUENTIAL_TEST
from evalkit.analysis.summary import ArmSummary, Summary
from evalkit.analysis.sweep_summary import Leaderboard
from evalkit.text.figures import p_value, points, score
from evalkit.views.blocks import Table


def with_interval(figure: Bounded, share: bool = True) -> str:
    """Such as `59.4% [42.3%, 74.5%]`."""
    if figure.value is None:
        return "–"
    return f"{score(figure.value, share)} [{score(figure.low, share)}, {score(figure.high, share)}]"


def headline(summary: Summary) -> list[str]:
    """A run's verdicts or, if it compares nothing, each arm's score."""
    if summary.comparisons:
        return verdict_lines(summary.comparisons, summary.primary_is_share) + summary.not_compared
    return [_score_sentence(name, summary) for name in summary.arms] + summary.not_compared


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


def leader_line(board: Leaderboard) -> str:
    """Say how the top row of a leaderboard stands against the rest."""
    (name, row), *others = board.rows.items()
    own = [c for c in board.comparisons if name in (c.a, c.b)]
    won = [c for c in own if c.winner == name]
    value, metric = row.value, board.metric
    if any((other.value or 0) > (value or 0) for _, other in others):
        value, metric = row.standing, f"{metric} with unanswered cases as wrong"
    text = f"On {board.benchmark}, {name} has the highest {metric}, {score(value, board.share)}"
    if own:
        text += (
            f", and is a tested winner over {len(won) or 'none'} of the {len(own)} that it was compared with"
        )
    if won:
        text += _limit(won[0])
    return f"{text}. {name}: {row.description}."


def comparison_table(comparisons: list[Comparison], share: bool) -> Table:
    """A row for each comparison, with both of its gaps."""
    rows = []
    for comparison in comparisons:
        answered, strict = (_gap_cells(gap, share) for gap in comparison.gaps)
        rows.append([f"{comparison.a} − {comparison.b}", *answered, *strict, _verdict_cell(comparison)])
    tests = ", ".join(sorted({c.test for c in comparisons if c.n and c.test})) or "none"
    correction = "p is Holm-adjusted; the 95% intervals are unadjusted."
    if tests == SEQUENTIAL_TEST:
        correction = "p and the intervals allow for stopping, and for the number of comparisons."
    return Table(
        ["difference", "both answered", "n", "p", "failures as wrong", "n", "p", "verdict"],
        rows,
        f"Paired by case; test: {tests}. {correction}",
    )


def _score_sentence(name: str, summary: Summary) -> str:
    arm, metric = summary.arms[name], summary.primary_metric
    figure = arm.metrics[metric]
    if not figure.n:
        return f"{name} has no score."
    return f"{name}: {metric} {with_interval(figure, summary.primary_is_share)} over {figure.n:,} cases{_limit(arm)}."


def _verdict_sentence(comparison: Comparison, share: bool) -> str:
    a, b, strict = comparison.a, comparison.b, comparison.failures_as_wrong
    if not comparison.n:
        return f"No verdict between {a} and {b}: no case has a score from both."
    leader, other = (a, b) if comparison.lead > 0 else (b, a)
    size, cases = _size(comparison.lead, share), f"{comparison.n:,} cases"
    if comparison.winner:
        p = p_value(max(gap.p_adjusted or 0 for gap in comparison.gaps))
        win = f"{leader} beats {other} on {comparison.metric} by {size}, over {cases}{_limit(comparison)}"
        return f"{win}. The adjusted p-value is {p}."
    lead = f"{leader} leads by {size}" if abs(comparison.lead) > 1e-12 else "they are level"
    text = f"No winner between {a} and {b} on {comparison.metric}: {lead} on the {cases} that both answered"
    if comparison.sign_flips:
        text += (
            f", but the sign flips with failures as wrong, where {other} leads by {_size(strict.lead, share)}"
        )
    elif strict.n != comparison.n:
        text += f", and with failures as wrong the difference ({a} − {b}) is {points(strict.delta, share)}"
    return f"{text}. {comparison.withheld or _power_sentence(comparison, share)}"


def _power_sentence(comparison: Comparison, share: bool) -> str:
    gap = comparison.detectable_gap
    assert gap is not None
    reach = f"a gap of about {_size(gap, share)}" if gap < 1 or not share else "no gap of any size"
    needed = f"; a 5-point gap would need about {comparison.cases_for_5_points:,} cases" if share else ""
    return f"This run could have detected {reach}{_limit(comparison)}{needed}."


def _verdict_cell(comparison: Comparison) -> str:
    if comparison.winner:
        return f"{comparison.winner} better{_limit(comparison)}"
    if comparison.withheld and (comparison.handicap or comparison.disqualified):
        return "withheld"
    return "undecided, sign flips" if comparison.sign_flips else "undecided"


def _gap_cells(gap: PairedGap, share: bool) -> list[str]:
    interval = f"{points(gap.delta, share)} [{points(gap.low, share)}, {points(gap.high, share)}]"
    return [interval if gap.n else "–", f"{gap.n:,}", p_value(gap.p_adjusted)]


def _size(delta: float, share: bool) -> str:
    unsigned = points(abs(delta), share).removeprefix("+")
    return f"{unsigned} points" if share else unsigned


def _limit(result: Comparison | ArmSummary) -> str:
    return f", on {result.limited_to} alone" if result.limited_to else ""
