"""What a report over several runs says, in order."""

from collections.abc import Iterator
from typing import Any

from evalkit.report.blocks import (
    Block,
    Chart,
    Heading,
    Lines,
    Summary,
    Table,
    count,
    money,
    score,
    with_interval,
)
from evalkit.report.layout import GENERATION_HEADER, generation_cells, tradeoff_lines
from evalkit.report.verdicts import comparison_table, verdict_lines

_MOST_PAIRS_SHOWN = 30


def combined_title(summary: Summary) -> str:
    benchmarks = dict.fromkeys(board["benchmark"] for board in summary["leaderboards"])
    return f"{len(summary['jobs'])} runs · {', '.join(benchmarks) or 'no results'}"


def combined_cautions(summary: Summary) -> list[str]:
    jobs = [
        f"Job {name} {'is incomplete' if job['folder'] else 'FAILED'}. {job['problem'] or ''}"
        for name, job in summary["jobs"].items()
        if not job["complete"]
    ]
    return (
        jobs
        + summary["cautions"]
        + [
            f"Check failed, job {name}. {c['detail']}"
            for name, c in summary["checks"].items()
            if not c["passed"]
        ]
    )


def _factor(value: Any) -> str:
    return "–" if value is None else str(value).removeprefix("evalkit.systems.")


def _described(name: str, rows: dict[str, Any]) -> str:
    values = [_factor(value) for value in rows[name]["factors"].values() if value is not None]
    return f"{name} ({', '.join(values)})" if values else name


def _standing_lines(rows: dict[str, Any], share: bool) -> Iterator[str]:
    """Explain each row that is ranked by a lower figure than the table shows."""
    for name, row in rows.items():
        shown = row["value"] if row["failures_as_wrong"] is None else row["failures_as_wrong"]
        if (standing := score(row["standing"], share)) != score(shown, share):
            yield f"{name} is ranked at {standing}, since it has a score on fewer cases than another row."


def _board(board: dict[str, Any]) -> Iterator[Block]:
    rows, share, comparisons = board["rows"], board["share"], board["comparisons"]
    factors = [
        name.removesuffix(".name").removesuffix("._target_") for name in next(iter(rows.values()))["factors"]
    ]
    has_models = any(row["generation"] or row["truncated"] for row in rows.values())
    judge = f", judged by {board['judge']}" if board["judge"] else ""
    yield Heading(f"{board['benchmark']}: {board['metric']} on {board['cases']:,} cases{judge}")
    yield Lines(
        verdict_lines([c | {side: _described(c[side], rows) for side in "ab"} for c in comparisons], share)
    )
    yield Chart(board["metric"], rows, board["pareto_front"], share)
    yield Table(
        [
            "job/arm",
            *factors,
            board["metric"],
            "n",
            "failures as wrong",
            "failed",
            *(GENERATION_HEADER if has_models else []),
            "per question",
            "ingest cost",
            "Pareto",
        ],
        [
            [
                name + "".join(f" ={job}" for job in row["jobs"][1:]),
                *map(_factor, row["factors"].values()),
                with_interval(row, share),
                count(row["n"]),
                score(row["failures_as_wrong"], share),
                count(row["failed"]),
                *(generation_cells(row) if has_models else []),
                money(row["cost_per_question_usd"]),
                money(row["ingest_cost_usd"]),
                "yes" * (name in board["pareto_front"]),
            ]
            for name, row in rows.items()
        ],
        "95% intervals. The order and the Pareto front count unanswered cases as wrong. Pareto: nothing else scores "
        "as well for less per question. =N: job N has the same answers.",
    )
    yield Lines([*_standing_lines(rows, share), *tradeoff_lines(board)])
    if comparisons:
        yield Heading(f"{board['benchmark']}: paired differences")
        yield comparison_table(comparisons[:_MOST_PAIRS_SHOWN], share)
    if len(comparisons) > _MOST_PAIRS_SHOWN:
        yield Lines([f"These are the first {_MOST_PAIRS_SHOWN} of {len(comparisons)}; report.json has all."])


def board_blocks(summary: Summary) -> Iterator[Block]:
    for board in summary["leaderboards"]:
        yield from _board(board)
    yield Heading("Notes")
    yield Lines([f"Spent by these runs: {money(summary['spent_usd'])}.", *summary["warnings"]])


def combined_blocks(summary: Summary) -> Iterator[Block]:
    yield Heading(combined_title(summary))
    yield Lines(combined_cautions(summary))
    yield from board_blocks(summary)
