"""A plan, as a table."""

from evalkit.calls import Estimate
from evalkit.report.blocks import UNKNOWN, Block, Heading, Table, count, money


def plan_blocks(plan: dict[str, Estimate], heading: str) -> list[Block]:
    total = Estimate()
    rows = []
    for name, line in [*plan.items(), ("total", total)]:
        cost = f"{money(line.low_usd)} to {money(line.high_usd)}" if line.high_usd else money(0)
        if line.unpriced:
            cost = f"{cost}, and {line.unpriced:,} calls unpriced" if line.high_usd else UNKNOWN
        rows.append(
            [
                name,
                *map(count, (line.calls, line.paid + line.shared, line.input_tokens, line.output_tokens)),
                cost,
            ]
        )
        if line is not total:
            total.add(line)
    header = [
        "",
        "calls to make",
        "paid or shared",
        "input tokens",
        "output tokens, at most",
        "estimated cost",
    ]
    return [Heading(heading), Table(header, rows)]
