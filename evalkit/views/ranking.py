"""A ranking as a table of intervals, and as a plot of score against cost."""

from collections.abc import Iterator
from itertools import islice

from evalkit.analysis.ranking import Ranked, Ranking
from evalkit.analysis.samples import Figure
from evalkit.errors import some
from evalkit.text.figures import count, duration, money, score
from evalkit.views.axes import Axis, cost_axis, cost_label, linear_axis, score_label
from evalkit.views.blocks import IntervalTable, Plot, Point, Table, hollow_note, link_to_cases
from evalkit.views.factors import factor_labels
from evalkit.views.verdicts import with_interval

_MOST_OTHER_METRICS = 2
_POINT_WIDTH, _POINT_HEIGHT = 0.02, 0.04  # roughly, as shares of a plot's
SHARED_ROWS = "Jobs with the same answers share a row."


def _score_axis(ranking: Ranking) -> Axis:
    figures = [row.figure for row in ranking.rows]
    return linear_axis(value for f in figures for value in (f.value, f.low, f.high, f.failures_as_wrong))


def _failed_cell(row: Ranked, share: bool) -> str:
    strict = row.figure.failures_as_wrong
    return count(row.figure.failed) + (
        f" ({score(strict, share)})" if row.figure.failed and strict is not None else ""
    )


def _note(ranking: Ranking, has_failures: bool) -> str:
    figures = [row.figure for row in ranking.rows]
    clusters = max(figure.clusters or 0 for figure in figures)
    note = f"95% intervals, allowing for {clusters:,} clusters." if clusters else "95% intervals."
    if mean_of := next((figure.mean_of for figure in figures if figure.mean_of), None):
        note += f" Each score is a mean of {mean_of}."
    if has_failures:
        note += " Beside the number that failed is the score with those as wrong"
        note += ", which sets the order." if len(figures) > 1 else "."
    return f"{note} {SHARED_ROWS}" if ranking.has_shared_rows else note


def ranking_table(ranking: Ranking, case_set: int = 0) -> IntervalTable:
    """The columns are in order of importance, since a narrow terminal drops the last ones."""
    rows, share, axis = ranking.rows, ranking.share, _score_axis(ranking)
    columns = {"n": [count(row.figure.n) for row in rows]}
    if has_failures := any(row.figure.failed for row in rows):
        columns["failed (as wrong)"] = [_failed_cell(row, share) for row in rows]
    columns["$/question"] = [money(row.figure.cost_per_question_usd) for row in rows]
    if ranking.comparisons:
        columns["vs baseline" if ranking.baseline else "vs first"] = [
            "–" if row.name == ranking.reference else ranking.relation(row.name) for row in rows
        ]
    sliced = sum(metric.sliced for metric in ranking.others.values())
    for name, metric in islice(ranking.others.items(), max(sliced, _MOST_OTHER_METRICS)):
        columns.setdefault(
            name, [score(row.figures.get(name, Figure.empty()).value, metric.share) for row in rows]
        )
    if any(row.figure.ingest_cost_usd for row in rows):
        columns["ingest"] = [money(row.figure.ingest_cost_usd) for row in rows]
    if any(row.latency_s for row in rows):
        columns["latency p50"] = [duration(row.latency_s.p50) if row.latency_s else "–" for row in rows]
    cells = zip(rows, *columns.values(), strict=True)
    table = Table(
        ["arm", ranking.metric, *columns],
        [[row.name, with_interval(row.figure, share), *rest] for row, *rest in cells],
        _note(ranking, has_failures),
        links=[link_to_cases(set=case_set, arm=row.name, sort="lowest") for row in rows],
    )
    marks = [axis.mark(row.figure, row.figure.failures_as_wrong) for row in rows]
    subtitles = factor_labels([row.factors for row in rows])
    return IntervalTable(table, marks, axis.ticks(score_label(share)), subtitles, hollow_note(marks))


def cost_plot(ranking: Ranking) -> Plot | None:
    """None unless there are two known costs that differ."""
    scored = [(number, row) for number, row in enumerate(ranking.rows, 1) if row.figure.value is not None]
    costs = {row.name: cost for _, row in scored if (cost := row.figure.cost_per_question_usd) is not None}
    if len(set(costs.values())) < 2:
        return None
    across, up = cost_axis(list(costs.values())), _score_axis(ranking)
    labels = factor_labels([row.factors for row in ranking.rows])
    points = [
        Point(number, f"{row.name} {labels[number - 1]}".strip(), across.place(costs[row.name]), mark)
        for number, row in scored
        if row.name in costs and (mark := up.mark(row.figure, row.figure.failures_as_wrong))
    ]
    numbers = {row.name: number for number, row in scored}
    front = [numbers[name] for name in ranking.pareto_front]
    notes = ["Solid points are the Pareto front, which the line joins: nothing else scores as well for less."]
    if hollow := hollow_note(point.y for point in points):
        notes.append(f"{hollow} The front goes by those.")
    if hidden := list(_hidden(points)):
        notes.append(f"Covered: {some(hidden, 10)}.")
    if unpriced := [row.name for _, row in scored if row.name not in costs]:
        notes.append(f"Cost unknown, so not drawn: {some(unpriced, 10)}.")
    return Plot(
        f"{ranking.metric} against cost",
        points,
        front,
        f"cost per question{' (log scale)' if across.is_logarithmic else ''}",
        across.ticks(cost_label),
        up.ticks(score_label(ranking.share)),
        " ".join(notes),
        has_legend=True,
    )


def _hidden(points: list[Point]) -> Iterator[str]:
    """Each point whose number cannot be read, with the earlier one that is drawn over it."""
    for position, point in enumerate(points):
        for other in points[:position]:
            if abs(point.x - other.x) < _POINT_WIDTH and abs(point.y.at - other.y.at) < _POINT_HEIGHT:
                yield f"{point.number} by {other.number}"
                break
