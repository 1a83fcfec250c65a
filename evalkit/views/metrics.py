"""The tables that a run's report and a sweep's share: further metrics, and slices."""

from collections.abc import Iterator, Mapping

from evalkit.analysis.samples import Figure
from evalkit.analysis.summary import Slices
from evalkit.records import Metric
from evalkit.text.figures import count, score
from evalkit.views.blocks import Block, Heading, Table, link_to_cases
from evalkit.views.verdicts import with_interval


def _figure_cell(figure: Figure | None, share: bool) -> str:
    if not figure or not figure.n:
        return "–"
    text = f"{with_interval(figure, share)} n={figure.n:,}"
    if figure.n != figure.n_with_failures and figure.failures_as_wrong is not None:
        text += f"; {score(figure.failures_as_wrong, share)} of {figure.n_with_failures:,} with failures"
    return text


def metric_blocks(
    title: str, metrics: Mapping[str, Metric], figures: Mapping[str, Mapping[str, Figure]]
) -> Iterator[Block]:
    """A row for each of the metrics that some arm has. `figures` are by arm and metric."""
    rows = [
        [name, *(_figure_cell(own.get(name), metric.share) for own in figures.values())]
        for name, metric in metrics.items()
        if any(name in own for own in figures.values())
    ]
    if rows:
        yield Heading(title)
        yield Table(["metric", *figures], rows)


def other_slice_blocks(
    opening: str, by_metric: Mapping[str, Slices], metrics: Mapping[str, Metric]
) -> Iterator[Block]:
    """Several metrics by slice, with a row for each value of each field and each arm. `opening` starts the title."""
    figures: dict[tuple[str, str, str], dict[str, Figure]] = {}
    for name, slices in by_metric.items():
        for field, labels in slices.items():
            for label, arms in labels.items():
                for arm, figure in arms.items():
                    figures.setdefault((field, label, arm), {})[name] = figure
    rows = [
        [
            *place,
            count(max(figure.n for figure in own.values())),
            *(score(own.get(name, Figure.empty()).value, metrics[name].share) for name in by_metric),
        ]
        for place, own in figures.items()
    ]
    if rows:
        yield Heading(f"{opening} {', '.join(by_metric)}")
        yield Table(["slice", "value", "arm", "n", *by_metric], rows, "report.json has their intervals.", 3)


def slice_blocks(
    title: str,
    slices: Mapping[str, Mapping[str, Mapping[str, Figure]]],
    arms: Mapping[str, str],
    share: bool,
    case_set: int = 0,
) -> Iterator[Block]:
    """A row for each value of each field. `arms` has the title of each one's column."""
    keys = [(field, label) for field, labels in slices.items() for label in labels]
    rows = [
        [field, label, *(_figure_cell(slices[field][label].get(arm), share) for arm in arms)]
        for field, label in keys
    ]
    if rows:
        links = [link_to_cases(set=case_set, slice=f"{field}: {label}") for field, label in keys]
        yield Heading(title)
        yield Table(
            ["slice", "value", *arms.values()],
            rows,
            "Not tested, and not corrected for their number.",
            2,
            links,
        )
