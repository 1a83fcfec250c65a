"""The cases of `report.html`, as data for its script."""

from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from evalkit.analysis.judging import judge_and_rule
from evalkit.records import Entry, Passage
from evalkit.store.journal import latest_answers
from evalkit.store.run_folder import Run
from evalkit.store.scores import reason_column

_MOST_CASES = 2000
_MOST_BYTES = 12 * 2**20
_MOST_REPEATS = 5
_MOST_PASSAGES = 10


def _cut(text: str | None, limit: int) -> str | None:
    if text is None or len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[… {len(text) - limit:,} characters more in replies.jsonl …]\n{text[-limit // 2 :]}"


def _passages(passages: Sequence[Passage] | None) -> list[list[Any]] | None:
    return (
        None
        if passages is None
        else [[p.document, p.page, _cut(p.text, 800)] for p in passages[:_MOST_PASSAGES]]
    )


def _cell(row: dict[str, Any], entry: Entry | None, run: Run) -> dict[str, Any]:
    cell: dict[str, Any] = {key: _cut(row.get(key), 1000) for key in ("status", "failure", "answer", "cause")}
    cell["value"] = row[run.state.primary]
    cell["scores"] = [
        [name, row[name], row[reason_column(name)]] for name in run.state.metrics if row[name] is not None
    ]
    judge, rule = judge_and_rule(run.state)
    if judge and rule and None not in (row[judge], row[rule]):
        cell["disputed"] = (row[judge] >= 1) != (row[rule] >= 1)
    if reply := entry and entry.reply:
        response = reply.response and msgspec.json.format(msgspec.json.encode(reply.response)).decode()
        cell |= {
            "reply": _cut(reply.text, 6000),
            "reused": reply.reused,
            "cut": reply.context_cut,
            "passages": _passages(reply.passages),
            "retrieved": len(reply.passages or ()),
            "citations": _passages(reply.citations),
            "response": _cut(response or None, 3000),
        }
    return {key: value for key, value in cell.items() if value is not None}


def _worth_seeing_first(run: Run) -> list[str]:
    """The ids of the cases to show: failed ones, then those on which arms disagree, then wrong ones, then the rest."""
    score = pl.col(run.state.primary)
    ranked = run.scores.group_by("case", maintain_order=True).agg(
        failed=(pl.col("status") == "failed").any(), disagree=score.max() > score.min(), wrong=score.min() < 1
    )
    order = ranked.fill_null(False).sort("failed", "disagree", "wrong", descending=True, maintain_order=True)
    return order["case"].head(_MOST_CASES).to_list()


def grid_data(run: Run) -> dict[str, Any]:
    """The arms, and as many cases as fit in the page, with each arm's replies to them."""
    state, chosen = run.state, _worth_seeing_first(run)
    wanted = set(chosen)
    answers = latest_answers([entry for entry in run.entries if entry.case in wanted])
    table = run.scores.filter(pl.col("case").is_in(chosen) & (pl.col("repeat") < _MOST_REPEATS))
    rows = table.rows_by_key(["case", "arm"], named=True)
    cases = {case.id: (position, case) for position, case in enumerate(run.cases) if case.id in wanted}
    shown, size = {}, 0
    for name in chosen:
        position, case = cases[name]
        gold = case.gold
        shown[position] = encoded = msgspec.json.encode(
            {
                "id": name,
                "question": _cut(case.question.text, 600),
                "prompt": _cut(case.question.prompt, 6000),
                "gold": gold.answers,
                "evidence": [
                    *case.evidence_documents[:20],
                    *(f"page {page}" for page in gold.pages),
                    *(f"“{_cut(quote, 800)}”" for quote in gold.quotes[:20]),
                ],
                "slices": case.slices or {},
                "arms": [
                    [_cell(row, answers.get((arm, name, row["repeat"])), run) for row in rows[name, arm]]
                    for arm in state.arms
                ],
            }
        )
        if (size := size + len(encoded)) > _MOST_BYTES:
            break
    return {
        "arms": [[name, arm.description] for name, arm in state.arms.items()],
        "total": len(run.cases),
        "cases": [msgspec.Raw(shown[position]) for position in sorted(shown)],
    }
