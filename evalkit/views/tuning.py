"""A tuning's report: what it chose, what the held-out cases say of that, and how the search went."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evalkit.analysis.factor_effects import Effect
from evalkit.analysis.race import Measures
from evalkit.analysis.tune_summary import BEST, CURRENT, Scored, TuneSummary
from evalkit.engine.tuning import TuneSettings
from evalkit.store.tune_folder import Values
from evalkit.text.figures import UNKNOWN, count, counted, duration, money, p_value, points, score
from evalkit.text.strings import shortened
from evalkit.views.axes import linear_axis, score_label
from evalkit.views.blocks import Block, Heading, IntervalTable, Lines, Table, hollow_note, link_to_cases
from evalkit.views.overview import Overview
from evalkit.views.tuning_front import front_plot
from evalkit.views.verdicts import comparison_table, gap_size, limit, with_interval

_LONGEST_VALUE = 60
_MEASURES = {"cost_per_question_usd": "cost", "latency_p95_s": "latency", "context_chars": "context"}


def value_text(value: object) -> str:
    """A setting's value as it would be typed."""
    text = "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return shortened(" ".join(text.split()), _LONGEST_VALUE)


def setting_text(values: Values) -> str:
    """Such as `system.top_k=3 system.chunk_size=800`."""
    return " ".join(f"{key}={value_text(value)}" for key, value in values.items())


def _short_keys(keys: Sequence[str]) -> dict[str, str]:
    short = [key.removeprefix("system.").removeprefix("kwargs.") for key in keys]
    return dict(zip(keys, short if len(set(short)) == len(keys) else keys, strict=True))


def setting_label(values: Values) -> str:
    """Such as `top_k=3, chunk_size=800`."""
    return ", ".join(f"{short}={value_text(values[key])}" for key, short in _short_keys(list(values)).items())


def _amounts(measures: Measures) -> dict[str, str]:
    latency, context = measures.latency_p95_s, measures.context_chars
    return {
        "cost_per_question_usd": f"{money(measures.cost_per_question_usd)} a question",
        "latency_p95_s": f"{UNKNOWN if latency is None else duration(latency)} at the 95th percentile",
        "context_chars": f"{count(context)} characters of context",
    }


def aim_text(options: TuneSettings, metric: str, share: bool) -> str:
    """Such as `the best accuracy within 3,000 characters of context`."""
    limits = Measures(*(getattr(options, f"max_{name}") for name in _MEASURES))
    within = " and ".join(
        text for name, text in _amounts(limits).items() if getattr(limits, name) is not None
    )
    aim = f"the best {metric}"
    if options.aim == "cheapest":
        aim = f"the cheapest setting within {gap_size(options.allowed_gap, share)} of {aim}{',' if within else ''}"
    return f"{aim} within {within}" if within else aim


def tune_title(summary: TuneSummary) -> str:
    return " · ".join(filter(None, (summary.benchmark, "tuning", summary.label)))


def _gap_sentence(summary: TuneSummary) -> str:
    found, share = summary.tune.comparison, summary.share
    assert found
    unit = " points" if share else ""
    text = (
        f"On {counted(found.n, 'held-out case')}{limit(found)}, it changes {summary.primary_metric} by "
        f"{points(found.delta, share)}{unit} (95% interval {points(found.low, share)} to "
        f"{points(found.high, share)}; p {p_value(found.p_adjusted)})."
    )
    if found.failures_as_wrong.n != found.n:
        text += f" With failures as wrong, the change is {points(found.failures_as_wrong.delta, share)}."
    if found.withheld:
        return f"{text} {found.withheld}"
    if not found.winner and (gap := found.detectable_gap):
        is_possible = gap < found.widest_gap or not share
        reach = f"a gap under about {gap_size(gap, share)}" if is_possible else "a gap of any size"
        text += f" With these cases, {reach} could go unseen."
    return text


def _nearest_to_limits(summary: TuneSummary) -> Iterator[str]:
    rows = [row.search for row in summary.tune.settings.values() if row.search]
    for name in (name for name in _MEASURES if any(name in row.past_limits for row in rows)):
        known = [row.measures for row in rows if getattr(row.measures, name) is not None]
        if known:
            lowest = min(known, key=lambda measures: getattr(measures, name))
            yield f"The lowest {_MEASURES[name]} was {_amounts(lowest)[name]}; tune.max_{name} is the limit."
        else:
            yield f"No setting shows its {_MEASURES[name]}, so none can meet tune.max_{name}."
    if summary.tune.options["aim"] == "cheapest" and all(row.cost_per_question_usd is None for row in rows):
        yield "No setting reports its cost, so none is the cheapest."


def _answer(summary: TuneSummary) -> Iterator[str]:
    tune, options = summary.tune, TuneSettings(**summary.tune.options)
    aim = aim_text(options, summary.primary_metric, summary.share)
    if tune.verdict == "none_within_limits":
        yield f"No setting meets the aim: {aim}."
        yield from _nearest_to_limits(summary)
        return
    if tune.best is None:
        yield "The search is not finished, so nothing is chosen yet."
        return
    best, now = tune.held_out, tune.current_held_out
    is_cheaper = best and now and (best.cost_per_question_usd or 0) < (now.cost_per_question_usd or 0)
    if tune.verdict == "unchanged":
        yield "No better than what you have: the search chose your current setting, or one that is the same."
    elif tune.verdict == "untested":
        yield "The search has chosen a setting, which has not been held against your current one."
    elif tune.verdict == "better":
        yield "The tuned setting beats your current one."
    elif now and now.past_limits:
        lower = (
            "scores lower than" if tune.verdict == "worse" else "has not been shown to differ in score from"
        )
        yield f"The tuned setting {lower} your current one, which is past your limit."
    elif options.aim == "cheapest" and is_cheaper:
        lower = "scores lower" if tune.verdict == "worse" else "has not been shown to score lower"
        yield f"The tuned setting is cheaper than your current one, and {lower}."
    elif tune.verdict == "worse":
        yield "Keep your current setting: the search's winner does worse on the held-out cases."
    else:
        yield "No better than what you have: the held-out cases do not show that the search's winner is a gain."
    if tune.comparison and tune.comparison.n:
        yield _gap_sentence(summary)
    yield f"Chosen as {aim}: {setting_text(tune.best)}."
    if changed := {key: value for key, value in tune.current.items() if value != tune.best[key]}:
        yield f"Your current setting has {setting_text(changed)}."


def _effort(summary: TuneSummary) -> str:
    tune = summary.tune
    text = (
        f"It asked {counted(tune.questions, 'question')}, {tune.questions / tune.grid_questions:.1%} of the "
        f"{tune.grid_questions:,} in a sweep of the {tune.grid_settings:,} settings"
    )
    if summary.spent_usd is None or not (summary.spent_usd or tune.grid_cost_usd):
        return f"{text}."
    grid = (
        f", where that sweep would cost about {money(tune.grid_cost_usd)} from scratch"
        if tune.grid_cost_usd
        else ""
    )
    return f"{text}, and spent {money(summary.spent_usd)}{grid}."


def _measure_columns(rows: Sequence[Scored | None]) -> dict[str, list[str]]:
    """A column for each measure that some row has."""
    measures = [row.measures if row else Measures() for row in rows]
    columns = {
        "$/question": [money(own.cost_per_question_usd) for own in measures],
        "context chars": [count(own.context_chars) for own in measures],
        "latency p95": [
            UNKNOWN if own.latency_p95_s is None else duration(own.latency_p95_s) for own in measures
        ],
    }
    if any(row and row.failed for row in rows):
        columns = {"failed": [count(row.failed) if row else "–" for row in rows]} | columns
    return {name: cells for name, cells in columns.items() if set(cells) != {UNKNOWN}}


def _held_out_table(summary: TuneSummary) -> IntervalTable | None:
    tune = summary.tune
    pairs = {BEST: (tune.held_out, tune.best), CURRENT: (tune.current_held_out, tune.current)}
    rows = {name: (row, values) for name, (row, values) in pairs.items() if row and values}
    if tune.best_job == tune.current_job:
        rows.pop(CURRENT, None)
    if not rows:
        return None
    figures = [row for row, _ in rows.values()]
    columns = _measure_columns(figures)
    axis = linear_axis(value for f in figures for value in (f.low, f.high, f.failures_as_wrong))
    cells = zip(rows, figures, *columns.values(), strict=False)
    table = Table(
        ["setting", summary.primary_metric, "n", *columns],
        [[name, with_interval(row, summary.share), count(row.n), *rest] for name, row, *rest in cells],
        "95% intervals, on the held-out cases, which the search never saw.",
        links=[link_to_cases(arm=name, sort="lowest") for name in rows],
    )
    marks = [axis.mark(figure, figure.failures_as_wrong) for figure in figures]
    labels = [setting_label(values) for _, values in rows.values()]
    return IntervalTable(table, marks, axis.ticks(score_label(summary.share)), labels, hollow_note(marks))


def _held_out_caveats(summary: TuneSummary) -> Iterator[str]:
    best = summary.tune.held_out
    for name in best.past_limits if best else ():
        assert best
        yield f"On the held-out cases the tuned setting is past tune.max_{name}, with {_amounts(best.measures)[name]}."
    costs = {row.search.cost_per_question_usd for row in summary.tune.settings.values() if row.search}
    if summary.tune.options["aim"] == "cheapest" and len(costs) == 1 and summary.tune.best:
        yield "Every setting costs the same, so the best score was chosen."


def tune_overview(summary: TuneSummary) -> Overview:
    headline, *lines = _answer(summary)
    labels = {name: setting_label(row.values) for name, row in summary.tune.settings.items()}
    plot, found = front_plot(summary, labels), summary.tune.comparison
    changes = ((BEST, CURRENT, found.a_only), (CURRENT, BEST, found.b_only)) if found else ()
    return Overview(
        headline,
        [*lines, _effort(summary)],
        [*_held_out_caveats(summary), *summary.cautions],
        _held_out_table(summary),
        [plot] if plot else [],
        [
            (
                f"{counted(cases, 'case')} where {ahead} does better",
                link_to_cases(show="better", arm=ahead, against=behind),
            )
            for ahead, behind, cases in changes
            if cases
        ],
    )


def _effect_row(effect: Effect, share: bool) -> list[str]:
    levels = [
        f"{value_text(level.value)}{'' if level.to is None else f' to {value_text(level.to)}'}: {score(level.score, share)}"
        for level in effect.levels
    ]
    return [
        effect.key,
        gap_size(effect.gap, share),
        "yes" if effect.is_clear else "not shown",
        "; ".join(levels),
    ]


def _outcome(name: str, summary: TuneSummary) -> str:
    tune, row = summary.tune, summary.tune.settings[name]
    if row.search is None:
        text = "no score"
    elif name == tune.best_job:
        text = "chosen"
    elif row.search.past_limits:
        text = f"past the limit on {' and '.join(_MEASURES[measure] for measure in row.search.past_limits)}"
    else:
        text = f"ran to round {row.rounds}"
    return f"{text}; current" if name == tune.current_job else text


def _settings_table(summary: TuneSummary) -> Table:
    settings = summary.tune.settings
    keys = _short_keys(list(summary.tune.current))
    columns: Mapping[str, list[str]] = _measure_columns([row.search for row in settings.values()])
    rows = [
        [
            name,
            *(value_text(row.values[key]) for key in keys),
            with_interval(row.search, summary.share) if row.search else "–",
            count(row.search.n if row.search else 0),
            *rest,
            _outcome(name, summary),
        ]
        for name, row, *rest in zip(settings, settings.values(), *columns.values(), strict=True)
    ]
    note = (
        "These scores chose the winner, so the top ones are flattered. Between close ones, the choice also went by "
        "how their values did in other settings. Rows with another n had other cases."
    )
    return Table(["job", *keys.values(), summary.primary_metric, "n", *columns, "outcome"], rows, note)


def tune_details(summary: TuneSummary) -> Iterator[Block]:
    """The sections that follow the answer."""
    tune = summary.tune
    if tune.factors:
        yield Heading("How much each factor mattered")
        yield Table(
            ["factor", "best − worst value", "more than chance", "mean score by value"],
            [_effect_row(effect, summary.share) for effect in tune.factors],
            f"Means over the other factors, on the first round's {tune.rounds[0][1]:,} cases, with failures as "
            "wrong. Settings past a limit count too. Two factors that only matter together do not show here.",
        )
    if tune.comparison:
        yield Heading("Paired difference, on the held-out cases")
        yield comparison_table([tune.comparison], summary.share)
    yield Heading("The search")
    rounds = ", then ".join(f"{settings:,} on {cases:,}" for settings, cases in tune.rounds)
    yield Lines([f"Settings and cases in each round: {rounds}. {tune.held_out_cases:,} cases were held out."])
    yield _settings_table(summary)
    if summary.warnings:
        yield Heading("Notes")
        yield Lines(summary.warnings)


def tune_blocks(summary: TuneSummary) -> Iterator[Block]:
    """The whole report, for Markdown and `--full`."""
    overview = tune_overview(summary)
    yield Heading(tune_title(summary))
    yield Lines([*overview.caveats, overview.headline, *overview.lines])
    if found := overview.table:
        named = zip(found.table.rows, found.subtitles, strict=True)
        yield replace(found.table, rows=[[f"{row[0]} ({label})", *row[1:]] for row, label in named])
    yield from tune_details(summary)
