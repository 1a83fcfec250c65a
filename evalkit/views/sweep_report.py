"""The sections of a report over several runs, in order."""

from collections.abc import Iterator

from msgspec import structs

from evalkit.analysis.entrants import PROMPT
from evalkit.analysis.sweep_summary import JobStatus, Leaderboard, Row, SweepSummary
from evalkit.text.figures import count, money, score
from evalkit.text.strings import shortened
from evalkit.views.blocks import Block, Heading, Lines, Table, link_to_report
from evalkit.views.factors import factor_labels, factor_name, factor_texts
from evalkit.views.metrics import metric_blocks, other_slice_blocks, slice_blocks
from evalkit.views.run_report import break_even_lines
from evalkit.views.usage import GENERATION_HEADER, assumed_sentence, generation_cells
from evalkit.views.verdicts import comparison_table, link_to_disagreements, verdict_lines, with_interval

_MOST_PAIRS_SHOWN = 30
_LONGEST_OVERRIDE = 120


def sweep_title(summary: SweepSummary) -> str:
    benchmarks = dict.fromkeys(board.benchmark for board in summary.leaderboards)
    return f"{len(summary.jobs)} runs · {', '.join(benchmarks) or 'no results'}"


def sweep_cautions(summary: SweepSummary) -> list[str]:
    """What a reader must know before trusting any figure."""
    unfinished = [
        f"Job {name} {'is incomplete' if job.folder else 'FAILED'}. {job.problem or ''}"
        for name, job in summary.jobs.items()
        if not job.complete
    ]
    failed = [f"Check failed, job {name}. {c.detail}" for name, c in summary.checks.items() if not c.passed]
    return unfinished + summary.cautions + failed


def sweep_blocks(summary: SweepSummary) -> Iterator[Block]:
    """The whole report."""
    yield Heading(sweep_title(summary))
    yield Lines(sweep_cautions(summary))
    yield from leaderboard_blocks(summary)


def leaderboard_blocks(summary: SweepSummary) -> Iterator[Block]:
    """The sections that follow the cautions: each leaderboard, and the notes."""
    for number, board in enumerate(summary.leaderboards):
        yield from _board_blocks(board, number)
    yield Heading("Jobs")
    yield _job_table(summary)
    yield Heading("Notes")
    spent = money(summary.spent_usd)
    if summary.spent_usd is None and summary.billed_usd:
        spent = f"over {money(summary.billed_usd)}"
    yield Lines([f"Spent by these runs: {spent}.{assumed_sentence(summary.assumed_usd)}", *summary.warnings])


def _job_table(summary: SweepSummary) -> Table:
    def status(job: JobStatus) -> str:
        return "complete" if job.complete else "incomplete" if job.folder else "failed"

    def described(name: str, job: JobStatus) -> str:
        rows = [row for board in summary.leaderboards for row in board.rows.values() if name in row.jobs]
        factors = (
            factor_labels([rows[-1].factors])[0] if rows else ""
        )  # an earlier release recorded no overrides
        own = " ".join(shortened(item, _LONGEST_OVERRIDE) for item in job.overrides) or factors
        return f"Job {name}: {own}" if own else f"Job {name}"

    return Table(
        ["job", "status"],
        [[described(name, job), status(job)] for name, job in summary.jobs.items()],
        links=[link_to_report(job.folder) if job.folder else None for job in summary.jobs.values()],
    )


def board_title(board: Leaderboard) -> str:
    judge = f", judged by {board.judge}" if board.judge else ""
    return f"{board.benchmark}: {board.metric} on {board.cases:,} cases{judge}"


def _board_blocks(board: Leaderboard, number: int) -> Iterator[Block]:
    rows, comparisons = board.rows, board.comparisons
    yield Heading(board_title(board))
    names = _described(rows)
    described = [structs.replace(c, a=names.get(c.a, c.a), b=names.get(c.b, c.b)) for c in comparisons]
    yield Lines(verdict_lines(described, board.share))
    yield _ranking_table(board)
    yield Lines([*_standing_lines(board), *break_even_lines(board.break_even)])
    prompts = {name: str(row.factors[PROMPT]) for name, row in rows.items() if PROMPT in row.factors}
    if prompts:
        used_by = {text: [name for name in prompts if prompts[name] == text] for text in prompts.values()}
        yield Heading(f"{board.benchmark}: prompts")
        yield Table(["job/arm", "prompt"], [[", ".join(own), text] for text, own in used_by.items()])
    if shown := comparisons[:_MOST_PAIRS_SHOWN]:
        yield Heading(f"{board.benchmark}: paired differences")
        yield comparison_table(shown, board.share, [link_to_disagreements(found, number) for found in shown])
    if len(comparisons) > _MOST_PAIRS_SHOWN:
        yield Lines([f"These are the first {_MOST_PAIRS_SHOWN} of {len(comparisons)}; report.json has all."])
    others = {name: metric for name, metric in board.metrics.items() if name != board.metric}
    figures = {names[name]: row.metrics for name, row in rows.items()}
    yield from metric_blocks(f"{board.benchmark}: other metrics", others, figures)
    title = f"{board.benchmark}: slices of {board.metric} (exploratory)"
    yield from slice_blocks(title, board.slices, names, board.share, number)
    yield from other_slice_blocks(f"{board.benchmark}: slices of", board.other_slices, board.metrics)


def _ranking_table(board: Leaderboard) -> Table:
    texts = factor_texts([row.factors for row in board.rows.values()])
    factors = list(map(factor_name, texts[0]))
    has_models = any(row.generation or row.truncated for row in board.rows.values())
    header = ["job/arm", *factors, board.metric, "n", "failures as wrong", "failed"]
    header += [*(GENERATION_HEADER if has_models else []), "per question", "ingest cost", "Pareto"]
    rows = [
        [
            name + "".join(f" ={job}" for job in row.jobs[1:]),
            *own.values(),
            with_interval(row, board.share),
            count(row.n),
            score(row.failures_as_wrong, board.share),
            count(row.failed),
            *(generation_cells(row) if has_models else []),
            money(row.cost_per_question_usd),
            money(row.ingest_cost_usd),
            "yes" if name in board.pareto_front else "",
        ]
        for (name, row), own in zip(board.rows.items(), texts, strict=True)
    ]
    return Table(
        header,
        rows,
        "95% intervals. The order and the Pareto front count unanswered cases as wrong. Pareto: nothing else scores "
        "as well for less per question. =N: job N has the same answers.",
    )


def _described(rows: dict[str, Row]) -> dict[str, str]:
    """Each row's name, followed by the values of its factors."""
    texts = factor_texts([row.factors for row in rows.values()])
    values = [", ".join(text for text in own.values() if text != "–") for own in texts]
    return {name: f"{name} ({own})" if own else name for name, own in zip(rows, values, strict=True)}


def _standing_lines(board: Leaderboard) -> Iterator[str]:
    """Explain each row that is ranked by a lower figure than the table shows."""
    for name, row in board.rows.items():
        standing = score(row.standing, board.share)
        if standing != score(row.cautious_value, board.share):
            yield f"{name} is ranked at {standing}, since it has a score on fewer cases than another row."
