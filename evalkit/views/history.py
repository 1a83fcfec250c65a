"""The sections of a history's report."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from evalkit.analysis.builds import Build
from evalkit.analysis.comparisons import Comparison, PairedGap
from evalkit.analysis.history import History, Series
from evalkit.analysis.samples import Bounded, Figure
from evalkit.errors import some
from evalkit.text.figures import count, counted, duration, money, p_value, points, score
from evalkit.text.strings import shortened
from evalkit.views.axes import cost_label, linear_axis, number_label, score_label
from evalkit.views.blocks import (
    Block,
    Heading,
    Lines,
    Plot,
    Point,
    Table,
    hollow_note,
    link_to_cases,
    link_to_report,
)
from evalkit.views.overview import Overview
from evalkit.views.verdicts import as_a_mean, gap_cells, gap_size, limit, with_interval

_MOST_FLIPPING_SHOWN = 100
_MOST_RUNS_IN_A_PATTERN = 30
_MOST_TICKS = 12
_LONGEST_CHANGE = 80
_WINNERS = "▲ better and ▼ worse, by a paired test on the cases that both runs have; †▲ and †▼ only with failures as wrong."


def history_title(history: History) -> str:
    runs = {build.run for series in history.series for build in series.builds}
    return f"History of {counted(len(runs), 'run')}"


def series_title(series: Series) -> str:
    variant = f" ({series.variant})" if series.variant else ""
    size = counted(series.builds[-1].score.n_with_failures, "case")
    return f"{series.benchmark}, {series.arm}{variant}: {series.metric} on {size}"


def history_overviews(history: History) -> list[Overview]:
    """One for each series. The first names the folders that were left out."""
    overviews = [_overview(series, number) for number, series in enumerate(history.series)]
    left_out = [f"{folder} is left out. {reason}" for folder, reason in history.left_out.items()]
    if len({(series.benchmark, series.arm, series.variant) for series in history.series}) < len(overviews):
        left_out.append(
            "Runs with another metric or judge, or mostly other cases, are in a series of their own."
        )
    return [replace(overviews[0], caveats=[*overviews[0].caveats, *left_out]), *overviews[1:]]


def _overview(series: Series, number: int) -> Overview:
    headline, *lines = _answer(series)
    by_text: dict[str, list[str]] = {}
    for build in series.builds:
        for text in build.cautions:
            by_text.setdefault(text, []).append(build.run)
    caveats = [f"{some(runs)}: {text}" for text, runs in by_text.items()]
    for change in ("other cases", "other documents", "other checks or scorer settings"):
        if runs := [build.run for build in series.builds if change in build.changes]:
            caveats.append(f"{some(runs)} had {change} than the run before, which alone can move the score.")
    links = []
    if overall := series.overall:
        worse = link_to_cases(set=number, show="better", arm=overall.b, against=overall.a)
        links = [(f"{counted(overall.b_only, 'case')} worse than at first", worse)] if overall.b_only else []
    return Overview(headline, lines, caveats, None, list(_plots(series)), links, series_title(series))


def _interval(gap: PairedGap, share: bool) -> str:
    return f"{gap_cells(gap, share)[0]}{' points' if share else ''}"


def _answer(series: Series) -> Iterator[str]:
    builds, share, overall, trend = series.builds, series.share, series.overall, series.trend
    if not overall or not overall.n:
        latest = next((build for build in reversed(builds) if build.score.n), builds[-1])
        yield (
            f"{series.arm}'s {series.metric} is {with_interval(latest.score, share)} in {latest.run}, "
            "with no other run to test it against."
        )
        return
    yield _headline(series, overall)
    if overall.a != builds[-1].run:
        yield f"The latest run, {builds[-1].run}, is not tested."
    p = p_value(overall.p_adjusted)
    yield f"{overall.a} against {overall.b}: {_interval(overall, share)} on {counted(overall.n, 'case')} (p {p})."
    if (strict := overall.failures_as_wrong).n != overall.n:
        yield f"With failures as wrong: {_interval(strict, share)} (p {p_value(strict.p_adjusted)})."
    if trend:
        cases = "" if trend.n == overall.n else f" on {counted(trend.n, 'case')}"
        yield f"A line through the runs changes by {_interval(trend, share)}{cases} (p {p_value(trend.p_adjusted)})."
    if len(builds) > 2:
        steps = [build.run + sign for build in builds if (sign := _sign(build.against_previous))]
        yield f"Clear steps: {some(steps, 5)}." if steps else "No single step is clear."
    if series.flipping:
        yield f"{counted(len(series.flipping), 'case')} flipped twice or more."


def _headline(series: Series, overall: Comparison) -> str:
    subject = f"{series.arm}'s {series.metric}"
    tested = 1 + sum(build.against_first is not None for build in series.builds)
    runs = counted(tested, "run" if tested == len(series.builds) else "tested run")
    gap: PairedGap
    if overall.winner:
        gap, how = overall, ""
    elif series.trend and series.trend.winner:
        gap, how = series.trend, ", by its trend"
    elif overall.failures_as_wrong.is_significant:
        gap, how = overall.failures_as_wrong, ", with failures as wrong"
    else:
        return f"No clear change in {subject} over {runs}."
    verb = "rose" if gap.lead > 0 else "fell"
    return f"{subject} {verb} by {gap_size(gap.lead, series.share)}{as_a_mean(gap)} over {runs}{how}{limit(gap)}."


def _plots(series: Series) -> Iterator[Plot]:
    builds = series.builds
    places = [(number - 0.5) / len(builds) for number in range(1, len(builds) + 1)]
    every = (len(builds) - 1) // _MOST_TICKS + 1
    x_ticks = [(place, str(number)) for number, place in enumerate(places, 1)][::every]

    def plot(title: str, figures: list[Bounded], label: Callable[[float], str], from_zero: bool) -> Plot:
        ends = [value for figure in figures for value in (figure.value, figure.low, figure.high)]
        strict = [figure.failures_as_wrong if isinstance(figure, Figure) else None for figure in figures]
        axis = linear_axis([*ends, 0.0] if from_zero else [*ends, *strict])
        marked = enumerate(zip(builds, places, map(axis.mark, figures, strict), strict=True), 1)
        drawn = [Point(number, build.run, place, mark) for number, (build, place, mark) in marked if mark]
        line, note = [point.number for point in drawn], hollow_note(point.y for point in drawn)
        return Plot(title, drawn, line, "run, oldest first", x_ticks, axis.ticks(label), note)

    yield plot(
        f"{series.metric}, with 95% intervals", [b.score for b in builds], score_label(series.share), False
    )
    if any(build.cost_per_question_usd.value for build in builds):
        yield plot("cost per question", [b.cost_per_question_usd for b in builds], cost_label, True)
    if any(build.latency_p50_s.value for build in builds):
        yield plot("median latency, in seconds", [b.latency_p50_s for b in builds], number_label, True)


def _sign(found: Comparison | None) -> str:
    if not found or not found.failures_as_wrong.is_significant:
        return ""
    return f" {'' if found.winner else '†'}{'▲' if found.failures_as_wrong.lead > 0 else '▼'}"


def _change(found: Comparison | None, share: bool, is_short: bool = False) -> str:
    if not found or not found.n:
        return "–"
    shown = points(found.delta, share) if is_short else f"{gap_cells(found, share)[0]} n={found.n:,}"
    return shown + _sign(found)


def _bounded(figure: Bounded, shown: Callable[[float], str]) -> str:
    if figure.value is None:
        return "unknown"
    if figure.low is None or figure.high is None or shown(figure.low) == shown(figure.high):
        return shown(figure.value)
    return f"{shown(figure.value)} [{shown(figure.low)}, {shown(figure.high)}]"


def _commit(build: Build) -> str:
    commit, dash, dirty = (build.commit or "–").partition("-")
    return commit[:8] + dash + dirty


def short_table(series: Series) -> Table:
    """A series for the terminal."""
    share, has_failures = series.share, any(build.failed for build in series.builds)
    rows = [
        [
            build.run,
            with_interval(build.score, share),
            *([count(build.failed)] if has_failures else []),
            _change(build.against_previous, share, is_short=True),
            _change(build.against_first, share, is_short=True),
            money(build.cost_per_question_usd.value),
            "–" if build.latency_p50_s.value is None else duration(build.latency_p50_s.value),
            _commit(build),
            f"{build.started:%Y-%m-%d %H:%M}",
        ]
        for build in series.builds
    ]
    header = ["run", series.metric, *(["failed"] if has_failures else [])]
    header += ["vs prev", "vs first", "$/question", "p50", "commit", "started (UTC)"]
    return Table(header, rows, _WINNERS)


def history_blocks(history: History, questions: list[dict[str, str]]) -> Iterator[Block]:
    """The tables of each series. `questions` are the texts of each one's latest cases, by id."""
    for number, series in enumerate(history.series):
        prefix = f"{series_title(series)} · " if len(history.series) > 1 else ""
        yield Heading(f"{prefix}Scores")
        yield _score_table(series)
        yield Heading(f"{prefix}Runs")
        yield _run_table(series)
        yield Lines(
            [f"The first run's overrides: {' '.join(own)}"] if (own := series.builds[0].overrides) else []
        )
        if series.flipping:
            yield Heading(f"{prefix}Cases that keep flipping")
            yield _flipping_table(series, number, questions[number])


def _names(series: Series) -> list[list[str]]:
    return [[str(number), build.run] for number, build in enumerate(series.builds, 1)]


def _score_table(series: Series) -> Table:
    share = series.share
    rows = [
        [
            *name,
            with_interval(build.score, share),
            count(build.score.n),
            count(build.failed),
            score(build.score.failures_as_wrong, share),
            _change(build.against_previous, share),
            _change(build.against_first, share),
        ]
        for name, build in zip(_names(series), series.builds, strict=True)
    ]
    header = ["#", "run", series.metric, "n", "failed", "failures as wrong", "vs previous", "vs first"]
    note = f"95% intervals, unadjusted. {_WINNERS} The tests are corrected for their number."
    return Table(header, rows, note, 2, [link_to_report(build.run) for build in series.builds])


def _run_table(series: Series) -> Table:
    rows = [
        [
            *name,
            f"{build.started:%Y-%m-%d %H:%M}",
            _commit(build),
            _bounded(build.cost_per_question_usd, money),
            _bounded(build.latency_p50_s, duration),
            "unknown" if build.latency_p95_s is None else duration(build.latency_p95_s),
            "; ".join(shortened(change, _LONGEST_CHANGE) for change in build.changes),
        ]
        for name, build in zip(_names(series), series.builds, strict=True)
    ]
    header = ["#", "run", "started (UTC)", "commit", "per question", "latency p50", "p95", "changed"]
    return Table(header, rows, "95% intervals, which treat the replies as independent.", 2)


def _flipping_table(series: Series, number: int, questions: dict[str, str]) -> Table:
    def sign(value: float | None) -> str:
        if value is None:
            return "·"
        return {1.0: "✓", 0.0: "✗"}.get(value, f"{value:.2g}") if series.share else f"{value:.3g}"

    shown = series.flipping[:_MOST_FLIPPING_SHOWN]
    rows = [
        [
            found.case,
            count(found.flips),
            " ".join(map(sign, found.scores[-_MOST_RUNS_IN_A_PATTERN:])),
            shortened(questions[found.case], _LONGEST_CHANGE),
        ]
        for found in shown
    ]
    note = "A flip moves a case by at least half the scale. A dot is a run in which it has no score."
    if len(shown) < len(series.flipping):
        note += f" These are the first {len(shown)} of {len(series.flipping):,}; history.json has all."
    span = (
        f"the last {_MOST_RUNS_IN_A_PATTERN} runs"
        if len(series.builds) > _MOST_RUNS_IN_A_PATTERN
        else "each run"
    )
    links = [link_to_cases(set=number, case=found.case) for found in shown]
    return Table(["case", "flips", f"in {span}", "question"], rows, note, links=links)
