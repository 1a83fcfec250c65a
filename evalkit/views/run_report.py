"""The sections of a run's report. Add one to `detail_blocks`, which the terminal, Markdown and the page share."""

from collections.abc import Iterator, Mapping

from msgspec import structs

from evalkit.analysis.samples import Figure
from evalkit.analysis.summary import Summary
from evalkit.analysis.tradeoffs import BreakEven
from evalkit.benchmarks.base import REVISIONS
from evalkit.scoring.pairwise import FIRST_PICKED, LONGER_WON, ORDER_DECIDED
from evalkit.text.figures import count, duration, score
from evalkit.views.audit import audit_blocks, audit_cautions, outcome_blocks
from evalkit.views.blocks import Block, Heading, Lines, Table
from evalkit.views.diagnosis import cause_blocks, judge_blocks
from evalkit.views.metrics import metric_blocks, other_slice_blocks, slice_blocks
from evalkit.views.preferences import preference_blocks, preference_lines
from evalkit.views.usage import cost_table, model_settings_blocks
from evalkit.views.verdicts import comparison_table, headline, link_to_disagreements, with_interval


def title(summary: Summary) -> str:
    return " · ".join(filter(None, (summary.benchmark, summary.scenario, summary.label)))


def cautions(summary: Summary) -> list[str]:
    """What a reader must know before trusting any figure."""
    return [*summary.problems(), *summary.cautions, *audit_cautions(summary)]


def run_blocks(summary: Summary) -> Iterator[Block]:
    """The whole report, for Markdown and `--full`. The page opens with an `Overview` instead."""
    yield Heading(title(summary))
    yield Lines([f"{name}: {arm.description}." for name, arm in summary.arms.items()])
    yield Heading("Verdict")
    yield Lines(cautions(summary) + headline(summary) + preference_lines(summary))
    yield from outcome_blocks(summary)
    yield from detail_blocks(summary)


def detail_blocks(summary: Summary) -> Iterator[Block]:
    """The sections that follow the verdict. One with nothing to show is left out."""
    primary, share = summary.primary_metric, summary.primary_is_share
    yield from audit_blocks(summary)
    yield Heading("Scores")
    yield _score_table(summary)
    if summary.comparisons:
        yield Heading("Paired differences")
        yield comparison_table(
            summary.comparisons, share, list(map(link_to_disagreements, summary.comparisons))
        )
    yield from preference_blocks(summary)
    yield from cause_blocks(summary)
    yield from judge_blocks(summary)
    others = {name: summary.metrics[name] for name in _other_metrics(summary, descriptive=False)}
    yield from metric_blocks(
        "Other metrics", others, {name: arm.metrics for name, arm in summary.arms.items()}
    )
    yield from _retrieval_blocks(summary)
    yield from model_settings_blocks(summary)
    yield Heading("Cost and speed")
    yield cost_table(summary)
    yield Lines(break_even_lines(summary.break_even))
    yield from slice_blocks(
        f"Slices of {primary} (exploratory)", summary.slices, {name: name for name in summary.arms}, share
    )
    yield from other_slice_blocks("Slices of", summary.other_slices, summary.metrics)
    yield from _closing_blocks(summary)


def break_even_lines(pairs: list[BreakEven]) -> list[str]:
    return [
        f"{pair.a} pays more for ingest than {pair.b}, and breaks even after {pair.questions:,} questions."
        for pair in pairs[:10]
    ]


def provenance_blocks(summary: Summary) -> Iterator[Block]:
    provenance = summary.provenance
    dataset = {key: value for key, value in provenance.dataset.items() if key != REVISIONS}
    rows = [
        ["started", provenance.started],
        ["commit", provenance.commit or ""],
        ["overrides", " ".join(provenance.overrides)],
        ["dataset", _listed(dataset)],
        ["fingerprints", _listed({name: value[:12] for name, value in provenance.fingerprints.items()})],
        ["stages", _listed({name: duration(stage["seconds"]) for name, stage in provenance.stages.items()})],
        ["versions", _listed(provenance.versions)],
    ]
    for name, arm in summary.arms.items():
        facts = _listed(
            {key: value for key, value in arm.facts.items() if not isinstance(value, dict | list)}
        )
        rows.append([f"{name} was served by", ", ".join(filter(None, [*arm.models, *arm.providers, facts]))])
    yield Heading("Provenance")
    yield Table(["item", "value"], [row for row in rows if row[1]])


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in values.items())


def _other_metrics(summary: Summary, descriptive: bool) -> list[str]:
    """The metrics of one kind that some arm has, besides the primary one."""
    return [
        name
        for name, metric in summary.metrics.items()
        if name != summary.primary_metric
        and metric.descriptive == descriptive
        and not metric.outcome  # an audit has its own table, and so has a pairwise judge
        and not (summary.pairwise and name in (ORDER_DECIDED, FIRST_PICKED, LONGER_WON))
        and any(name in arm.metrics for arm in summary.arms.values())
    ]


def _score_table(summary: Summary) -> Table:
    primary, share, arms = summary.primary_metric, summary.primary_is_share, summary.arms
    counts = ["cases", "answered", "failed", "truncated", "unparsed"]
    counts += [key for key in ("pending", "skipped") if any(getattr(arm, key) for arm in arms.values())]
    descriptive, rows = _other_metrics(summary, descriptive=True), []
    for name, arm in arms.items():
        figure = arm.metrics[primary]
        cells = [with_interval(figure, share), count(figure.n), score(figure.failures_as_wrong, share)]
        cells += [
            score(arm.metrics.get(metric, Figure.empty()).value, summary.metrics[metric].share)
            for metric in descriptive
        ]
        rows.append([name, *cells, *(count(getattr(arm, key)) for key in counts)])
    clusters = max(arm.metrics[primary].clusters or 0 for arm in arms.values())
    note = f"95% intervals, allowing for {clusters} clusters." if clusters else "95% intervals."
    if mean_of := next(filter(None, (arm.metrics[primary].mean_of for arm in arms.values())), None):
        note += f" Each score is a mean of {mean_of}."
    if summary.repeats > 1:
        note += f" Each case's {summary.repeats} repeats are averaged; the counts are of replies."
    return Table(["arm", primary, "n", "failures as wrong", *descriptive, *counts], rows, note)


def _retrieval_blocks(summary: Summary) -> Iterator[Block]:
    rows = []
    for name, arm in summary.arms.items():
        if found := arm.retrieval:
            latency = " / ".join(map(duration, structs.astuple(found.latency_s))) if found.latency_s else "–"
            rows.append([name, count(found.characters), count(found.tokens), latency, score(found.stable)])
    if not rows:
        return
    stages = ", ".join(
        f"{name} {duration(stage['seconds'])}" for name, stage in summary.provenance.stages.items()
    )
    yield Heading("Retrieval")
    yield Table(
        [
            "arm",
            "characters a query",
            "tokens, estimated",
            "search min / p50 / p95 / max",
            "stable over repeats",
        ],
        rows,
        f"Stages: {stages}.",
    )


def _closing_blocks(summary: Summary) -> Iterator[Block]:
    shown_already = [*summary.cautions, *summary.not_compared]
    sections = {
        "Commonest failures": [
            f"{name}, {times}×: {reason[:300]}"
            for name, arm in summary.arms.items()
            for reason, times in arm.failures.items()
        ],
        "Checks": [
            f"{name}: {'passed' if check.passed else 'FAILED'}. {check.detail}"
            for name, check in summary.checks.items()
        ],
        "Notes": [warning for warning in summary.warnings if warning not in shown_already],
    }
    for heading, lines in sections.items():
        if lines:
            yield Heading(heading)
            yield Lines(lines)
