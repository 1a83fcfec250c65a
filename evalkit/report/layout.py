"""What a run's report says, in order."""

from collections.abc import Iterator
from typing import Any

from evalkit.report.blocks import (
    UNKNOWN,
    Block,
    Chart,
    Heading,
    Lines,
    Summary,
    Table,
    count,
    duration,
    money,
    score,
    setting,
    with_interval,
)
from evalkit.report.causes import cause_blocks
from evalkit.report.judging import judge_blocks
from evalkit.report.verdicts import comparison_table, headline

GENERATION_HEADER = ["max tokens", "temperature", "effort", "truncated"]


def generation_cells(arm: dict[str, Any]) -> list[str]:
    sent = arm["generation"]
    settings = [
        setting(sent[key]) if sent else "–" for key in ("max_tokens", "temperature", "reasoning_effort")
    ]
    return [*settings, count(arm["truncated"])]


def title(summary: Summary) -> str:
    return " · ".join(filter(None, (summary["benchmark"], summary["scenario"], summary["label"])))


def cautions(summary: Summary) -> list[str]:
    """What a reader must know before trusting any figure."""
    return run_problems(summary) + summary["cautions"]


def run_problems(summary: Summary) -> list[str]:
    """Failed checks, and what the run has yet to do."""
    lines = [
        f"Check failed: {name}. {check['detail']}"
        for name, check in summary["checks"].items()
        if not check["passed"]
    ]
    if summary["missing_shards"]:
        lines.append(f"INCOMPLETE. Shards missing: {', '.join(map(str, summary['missing_shards']))}.")
    elif not summary["complete"]:
        left = {key: sum(arm[key] for arm in summary["arms"].values()) for key in ("pending", "retryable")}
        lines.append(
            f"INCOMPLETE. Not asked yet: {left['pending']:,}. To retry: {left['retryable']:,}. {summary['stopped'] or ''}"
        )
    return lines


def run_blocks(summary: Summary) -> Iterator[Block]:
    yield Heading(title(summary))
    yield Lines([f"{name}: {arm['description']}." for name, arm in summary["arms"].items()])
    yield Heading("Verdict")
    yield Lines(cautions(summary) + headline(summary))
    yield from detail_blocks(summary)


def detail_blocks(summary: Summary) -> Iterator[Block]:
    arms, primary = summary["arms"], summary["primary_metric"]
    share = summary["metrics"][primary]["share"]
    yield Heading("Scores")
    options = {name: arm | arm["metrics"][primary] for name, arm in arms.items()}
    yield Chart(primary, options, summary["pareto_front"], share)
    yield _scores(summary)
    if summary["comparisons"]:
        yield Heading("Paired differences")
        yield comparison_table(summary["comparisons"], share)
    yield from cause_blocks(summary)
    yield from judge_blocks(summary)
    if others := _other_metrics(summary, descriptive=False):
        yield Heading("Other metrics")
        rows = [
            [m, *(_cell(arm["metrics"].get(m), summary["metrics"][m]["share"]) for arm in arms.values())]
            for m in others
        ]
        yield Table(["metric", *arms], rows)
    if any(arm["retrieval"] for arm in arms.values()):
        yield Heading("Retrieval")
        yield _retrieval(summary)
    if any(arm["generation"] or arm["reasoning_tokens"] for arm in arms.values()):
        yield Heading("Model settings")
        rows = [[name, *generation_cells(arm), count(arm["reasoning_tokens"])] for name, arm in arms.items()]
        yield Table(
            ["arm", *GENERATION_HEADER, "reasoning tokens"],
            rows,
            "As sent. Reasoning counts against the cap.",
        )
    yield Heading("Cost and speed")
    yield _costs(summary)
    yield Lines(tradeoff_lines(summary))
    if summary["slices"]:
        yield Heading(f"Slices of {primary} (exploratory)")
        rows = [
            [field, label, *(_cell(figure, share) for figure in figures.values())]
            for field, labels in summary["slices"].items()
            for label, figures in labels.items()
        ]
        yield Table(["slice", "value", *arms], rows, "Not tested, and not corrected for their number.")
    if failures := [
        f"{name}, {n}×: {reason[:300]}" for name, arm in arms.items() for reason, n in arm["failures"].items()
    ]:
        yield Heading("Commonest failures")
        yield Lines(failures)
    if summary["checks"]:
        yield Heading("Checks")
        yield Lines(
            [
                f"{n}: {'passed' if c['passed'] else 'FAILED'}. {c['detail']}"
                for n, c in summary["checks"].items()
            ]
        )
    shown = [*summary["cautions"], *summary["not_compared"]]
    if notes := [warning for warning in summary["warnings"] if warning not in shown]:
        yield Heading("Notes")
        yield Lines(notes)


def _other_metrics(summary: Summary, descriptive: bool) -> list[str]:
    """Those that some arm has, besides the primary one."""
    return [
        name
        for name, metric in summary["metrics"].items()
        if name != summary["primary_metric"]
        and metric["descriptive"] == descriptive
        and any(name in arm["metrics"] for arm in summary["arms"].values())
    ]


def tradeoff_lines(found: dict[str, Any]) -> list[str]:
    return [
        f"{pair['a']} pays more for ingest than {pair['b']}, and breaks even after {pair['questions']:,} questions."
        for pair in found["break_even"][:10]
    ]


def _cell(figure: dict[str, Any] | None, share: bool) -> str:
    if not figure or not figure["n"]:
        return "–"
    text = f"{with_interval(figure, share)} n={figure['n']:,}"
    if figure["n"] != figure["n_with_failures"] and figure["failures_as_wrong"] is not None:
        text += (
            f"; {score(figure['failures_as_wrong'], share)} of {figure['n_with_failures']:,} with failures"
        )
    return text


def _scores(summary: Summary) -> Table:
    primary = summary["primary_metric"]
    share, arms = summary["metrics"][primary]["share"], summary["arms"]
    counts = ["cases", "answered", "failed", "truncated", "unparsed"]
    counts += [key for key in ("pending", "skipped") if any(arm.get(key) for arm in arms.values())]
    beside, rows = _other_metrics(summary, descriptive=True), []
    for name, arm in arms.items():
        figure = arm["metrics"][primary]
        cells = [with_interval(figure, share), count(figure["n"]), score(figure["failures_as_wrong"], share)]
        cells += [score(arm["metrics"].get(metric, {}).get("value")) for metric in beside]
        rows.append([name, *cells, *(count(arm[key]) for key in counts)])
    clusters = max(arm["metrics"][primary].get("clusters") or 0 for arm in arms.values())
    note = "95% intervals" + f", allowing for {clusters} clusters" * bool(clusters) + "."
    if summary["repeats"] > 1:
        note += f" Each case's {summary['repeats']} repeats are averaged; the counts are of replies."
    return Table(["arm", primary, "n", "failures as wrong", *beside, *counts], rows, note)


def _retrieval(summary: Summary) -> Table:
    rows = []
    for name, found in (
        (name, arm["retrieval"]) for name, arm in summary["arms"].items() if arm["retrieval"]
    ):
        latency = " / ".join(map(duration, (found["latency_s"] or {}).values())) or "–"
        rows.append(
            [name, count(found["characters"]), count(found["tokens"]), latency, score(found["stable"])]
        )
    stages = ", ".join(
        f"{name} {duration(stage['seconds'])}" for name, stage in summary["provenance"]["stages"].items()
    )
    header = [
        "arm",
        "characters a query",
        "tokens, estimated",
        "search min / p50 / p95 / max",
        "stable over repeats",
    ]
    return Table(header, rows, f"Stages: {stages}.")


def _costs(summary: Summary) -> Table:
    judged = any(arm["judge_cost_usd"] != 0 for arm in summary["arms"].values())
    rows = []
    for name, arm in summary["arms"].items():
        answers = money(arm["cost_usd"])
        if arm["cost_usd"] is None and arm["cost_known_usd"]:
            answers = f"over {money(arm['cost_known_usd'])} ({arm['cost_unknown']} unknown)"
        spent = money(arm["spent_usd"])
        if arm["spent_usd"] is None and arm["spent_known_usd"]:
            spent = f"over {money(arm['spent_known_usd'])}"
        latency = arm["latency_s"]
        rows.append(
            [
                name,
                answers,
                money(arm["cost_per_question_usd"]),
                money(arm["ingest_cost_usd"]),
                *[money(arm["judge_cost_usd"])] * judged,
                spent,
                count(arm["reused"]),
                f"{count(arm['input_tokens'])} / {count(arm['output_tokens'])}",
                f"{duration(latency['p50'])} / {duration(latency['p95'])}" if latency else UNKNOWN,
            ]
        )
    return Table(
        [
            "arm",
            "answers",
            "per question",
            "ingest",
            *["judge"] * judged,
            "spent now",
            "reused",
            "tokens in / out",
            "latency p50 / p95",
        ],
        rows,
        "Answers and ingest show what they cost, whichever run paid. Reused replies keep their first latency.",
    )


def provenance_blocks(summary: Summary) -> Iterator[Block]:
    def listed(values: dict[str, Any]) -> str:
        return ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in values.items())

    provenance = summary["provenance"]
    rows = [
        ["started", provenance["started"]],
        ["dataset", listed(provenance["dataset"])],
        ["fingerprints", listed({name: value[:12] for name, value in provenance["fingerprints"].items()})],
        [
            "stages",
            listed({name: duration(stage["seconds"]) for name, stage in provenance["stages"].items()}),
        ],
        ["versions", listed(provenance["versions"])],
    ]
    for name, arm in summary["arms"].items():
        plain = {key: value for key, value in arm["facts"].items() if not isinstance(value, dict | list)}
        rows.append(
            [
                f"{name} was served by",
                ", ".join(filter(None, [*arm["models"], *arm["providers"], listed(plain)])),
            ]
        )
    yield Heading("Provenance")
    yield Table(["item", "value"], [row for row in rows if row[1]])
