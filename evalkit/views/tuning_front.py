"""A tuning's settings as a plot of score against cost, with their front."""

from collections.abc import Callable, Mapping

from evalkit.analysis.tune_summary import Scored, TuneSummary
from evalkit.errors import some
from evalkit.views.axes import cost_axis, cost_label, linear_axis, number_label, score_label
from evalkit.views.blocks import Mark, Plot, Point, hollow_note

_MOST_POINTS = 24
# The first of these that differs between the settings is the x axis.
_COSTS: dict[str, tuple[str, Callable[[float], str]]] = {
    "cost_per_question_usd": ("cost per question", cost_label),
    "context_chars": ("characters of context, at most", number_label),
    "latency_p95_s": ("seconds, at the 95th percentile", number_label),
}


def _front(scores: Mapping[str, float], costs: Mapping[str, float]) -> list[str]:
    """Those that score higher than all that are cheaper, cheapest first."""
    front: list[str] = []
    for name in sorted(costs, key=lambda name: (costs[name], -scores[name])):
        if not front or scores[name] > scores[front[-1]]:
            front.append(name)
    return front


def front_plot(summary: TuneSummary, labels: Mapping[str, str]) -> Plot | None:
    """None unless two settings differ in their cost, their context or their latency."""
    tune = summary.tune
    rows: dict[str, Scored] = {name: row.search for name, row in tune.settings.items() if row.search}
    for measure in _COSTS:
        costs = {
            name: cost for name, row in rows.items() if (cost := getattr(row.measures, measure)) is not None
        }
        if len({round(cost, 12) for cost in costs.values()}) > 1:
            break
    else:
        return None
    front = _front({name: row.cautious_value or 0 for name, row in rows.items()}, costs)
    wanted = dict.fromkeys([*front, tune.best_job, tune.current_job, *costs])
    kept = [name for name in wanted if name in costs][: max(_MOST_POINTS, len(front) + 2)]
    # The first two have the numbers that they have in the table of held-out scores.
    shown = {name: rows[name] for name in (tune.best_job, tune.current_job, *costs) if name and name in kept}
    across = cost_axis([costs[name] for name in shown])
    up = linear_axis(value for row in shown.values() for value in (row.value, row.failures_as_wrong))
    numbers, points = {name: number for number, name in enumerate(shown, 1)}, []
    for name, row in shown.items():
        roles = [
            role for role, job in (("best", tune.best_job), ("current", tune.current_job)) if job == name
        ]
        mark = up.mark(row, row.failures_as_wrong)
        assert mark
        label = f"{labels[name]} ({', '.join([*roles, f'n={row.n:,}'])})"
        points.append(
            Point(numbers[name], label, across.place(costs[name]), Mark(mark.at, strict=mark.strict))
        )
    notes = [
        "The line joins the front: nothing else scored as well for less. These are the search's scores, which "
        "flatter the top ones and are rough where n is small.",
        hollow_note(point.y for point in points),
    ]
    if len(shown) < len(costs):
        notes.append(f"{len(costs) - len(shown):,} settings that were dropped early are not drawn.")
    if unknown := [name for name in rows if name not in costs]:
        notes.append(f"Unknown, so not drawn: jobs {some(unknown, 10)}.")
    title, tick = _COSTS[measure]
    return Plot(
        f"{summary.primary_metric} against {title.partition(',')[0]}",
        points,
        [numbers[name] for name in front],
        f"{title}{' (log scale)' if across.is_logarithmic else ''}",
        across.ticks(tick),
        up.ticks(score_label(summary.share)),
        " ".join(filter(None, notes)),
        has_legend=True,
    )
