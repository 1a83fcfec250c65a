"""The tables of a report on model settings, cost and speed."""

from collections.abc import Iterator

from evalkit.analysis.summary import ArmSummary, Summary
from evalkit.analysis.sweep_summary import Row
from evalkit.analysis.usage import Latency
from evalkit.text.figures import UNKNOWN, count, duration, money, setting
from evalkit.views.blocks import Block, Heading, Table

GENERATION_HEADER = ["max tokens", "temperature", "effort", "truncated"]


def generation_cells(arm: ArmSummary | Row) -> list[str]:
    """An arm's cells under `GENERATION_HEADER`."""
    sent = arm.generation
    if sent is None:
        return ["–", "–", "–", count(arm.truncated)]
    return [
        setting(sent.max_tokens),
        setting(sent.temperature),
        setting(sent.reasoning_effort),
        count(arm.truncated),
    ]


def model_settings_blocks(summary: Summary) -> Iterator[Block]:
    """The cap, temperature and effort that each arm was sent, if any calls a model."""
    if not any(arm.generation or arm.reasoning_tokens for arm in summary.arms.values()):
        return
    yield Heading("Model settings")
    yield Table(
        ["arm", *GENERATION_HEADER, "reasoning tokens"],
        [[name, *generation_cells(arm), count(arm.reasoning_tokens)] for name, arm in summary.arms.items()],
        "As sent. Reasoning counts against the cap.",
    )


def cost_table(summary: Summary) -> Table:
    """Each arm's money, tokens and latency."""
    rows = [{"arm": name, **_cost_cells(arm)} for name, arm in summary.arms.items()]
    arms = summary.arms.values()
    is_shown = {
        "judge": any(arm.judge_cost_usd != 0 for arm in arms),
        "assumed": any(arm.assumed_usd for arm in arms),
        "first token p50 / p95": any(arm.first_token_s for arm in arms),
    }
    header = [column for column in rows[0] if is_shown.get(column, True)]
    note = (
        "Answers and ingest show what they cost, whichever run paid. Reused replies keep their first latency."
    )
    if any(arm.batched for arm in arms):
        note += " Replies that were bought in a batch have its price, and no latency."
    if sources := sorted({source for arm in arms for source in arm.price_sources}):
        note += f" Prices: {'; '.join(sources)}."
    if summary.assumed_usd:
        note += f" This run was billed {money(summary.billed_usd)}.{assumed_sentence(summary.assumed_usd)}"
    return Table(header, [[row[column] for column in header] for row in rows], note)


def assumed_sentence(assumed_usd: float) -> str:
    """What follows a billed sum, if some attempts may add to it."""
    if not assumed_usd:
        return ""
    attempts = "attempts that timed out, were cut off, gave no cost or wait in a batch"
    return f" Up to {money(assumed_usd)} more is assumed, for {attempts}."


def _percentiles(latency: Latency | None) -> str:
    return f"{duration(latency.p50)} / {duration(latency.p95)}" if latency else UNKNOWN


def _cost_cells(arm: ArmSummary) -> dict[str, str]:
    answers, spent = money(arm.cost_usd), money(arm.spent_usd)
    if arm.cost_usd is None and arm.cost_known_usd:
        answers = f"over {money(arm.cost_known_usd)} ({arm.cost_unknown} unknown)"
    if arm.spent_usd is None and arm.spent_known_usd:
        spent = f"over {money(arm.spent_known_usd)}"
    return {
        "answers": answers,
        "per question": money(arm.cost_per_question_usd),
        "ingest": money(arm.ingest_cost_usd),
        "judge": money(arm.judge_cost_usd),
        "spent now": spent,
        "assumed": money(arm.assumed_usd),
        "reused": count(arm.reused),
        "tokens in / out": f"{count(arm.input_tokens)} / {count(arm.output_tokens)}",
        "latency p50 / p95": _percentiles(arm.latency_s),
        "first token p50 / p95": _percentiles(arm.first_token_s),
    }
