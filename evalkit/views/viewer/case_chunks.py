"""A page's cases in full, a few hundred at a time.

Each chunk has two parts: its `texts`, which the list and the search need, and its `details`, which the page
reads only when one of its cases is opened.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import polars as pl

from evalkit.analysis.evidence import EvidenceCheck
from evalkit.records import Case, Reply
from evalkit.store.gold_pages import GoldPages
from evalkit.store.scores import check_column, reason_column
from evalkit.text.strings import shortened
from evalkit.views.viewer.case_index import passes
from evalkit.views.viewer.columns import POSITION, CaseSet, Column

CHUNK_SIZE = 500
_LONGEST_RESPONSE = (
    20_000  # characters of a service's raw response, which mostly repeats its reply and passages
)


class Chunk(NamedTuple):
    texts: list[Any]
    details: dict[str, Any]


class _Passages:
    """The distinct texts of a chunk's passages, each stored once however many replies have it."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def number(self, text: str) -> int:
        return self.numbers.setdefault(text, len(self.numbers))


def _scores(column: Column, rows: pl.DataFrame) -> list[list[Any]]:
    """For each row, each metric that it has: the name, value, whether it passes, reason, expected and actual."""
    by_row: list[list[Any]] = [[] for _ in range(len(rows))]
    for name, metric in column.state.metrics.items():
        if metric.outcome and name != column.state.primary:  # an audit's outcome is the row's cause
            continue
        wordy = (reason_column(name), check_column("expected", name), check_column("actual", name))
        words = [part for part in wordy if part in rows.columns]
        if not any(rows[part].count() for part in (name, *words)):
            continue
        parts = rows.select(name, passes(column, name).alias("passes:"), *words)
        for own, found in zip(by_row, parts.iter_rows(), strict=True):
            if found[0] is not None or any(found[2:]):
                own.append((name, *found))
    return by_row


def _retrieval(case: Case, column: Column, reply: Reply, passages: _Passages) -> dict[str, Any]:
    check = EvidenceCheck(case, column.state, column.arm)
    return {
        "passages": [
            (p.document, p.page, passages.number(p.text), *check.judge(p)) for p in reply.passages or ()
        ],
        "missed": check.missed(reply)._asdict(),
    }


def _reply_details(case: Case, column: Column, reply: Reply, passages: _Passages) -> dict[str, Any]:
    details = {
        "latency": reply.latency_s,
        "cost": reply.usage.cost_usd,
        "reused": reply.reused or None,
        "contextCut": reply.context_cut or None,
        "citations": [(p.document, p.page) for p in reply.citations] if reply.citations else None,
        "fields": _as_json(reply.fields),
        "response": _as_json(reply.response),
    }
    return details if reply.passages is None else details | _retrieval(case, column, reply, passages)


def _as_json(value: Any) -> str | None:
    if not value:
        return None
    return shortened(msgspec.json.format(msgspec.json.encode(value)).decode(), _LONGEST_RESPONSE)


def _case_details(case: Case, pages: GoldPages) -> dict[str, Any]:
    question, gold = case.question, case.gold
    details = {
        "prompt": question.prompt if question.prompt != question.text else None,
        "options": question.options and list(question.options.items()),
        "slices": case.slices and list(case.slices.items()),
        "about": question.scope,
        "documents": gold.documents and [name for name, grade in gold.documents.items() if grade > 0],
        "pages": gold.pages,
        "quotes": gold.quotes,
        "pictures": pages.get(case.id),
    }
    return {key: value for key, value in details.items() if value}


def _further_words(case: Case) -> str:
    """What the search covers besides the id, the question, the answers and the replies."""
    question, gold = case.question, case.gold
    slices = (
        label
        for value in (case.slices or {}).values()
        for label in ([value] if isinstance(value, str) else value)
    )
    return "\n".join(
        [*(question.options or {}).values(), *question.scope, *case.evidence_documents, *gold.quotes, *slices]
    )


def chunks(cases: CaseSet, pages: GoldPages) -> Iterator[Chunk]:
    listed = cases.run.cases
    for start in range(0, len(listed), CHUNK_SIZE):
        own, passages = listed[start : start + CHUNK_SIZE], _Passages()
        replies: list[list[list[str | None]]] = [[[] for _ in cases.columns] for _ in own]
        cells: list[list[list[dict[str, Any]]]] = [[[] for _ in cases.columns] for _ in own]
        for number, column in enumerate(cases.columns):
            rows = column.rows_of_cases(start, CHUNK_SIZE)
            for position, text, cell in _cells(column, rows, listed, passages):
                replies[position - start][number].append(text)
                cells[position - start][number].append(cell)
        texts = [
            (case.question.text, case.gold.answers, _further_words(case), said)
            for case, said in zip(own, replies, strict=True)
        ]
        details = [
            _case_details(case, pages) | {"cells": cell} for case, cell in zip(own, cells, strict=True)
        ]
        yield Chunk(texts, {"cases": details, "passages": list(passages.numbers)})


def _cells(
    column: Column, rows: pl.DataFrame, cases: list[Case], passages: _Passages
) -> Iterator[tuple[int, str | None, dict[str, Any]]]:
    """For each row: its case's position, its reply or else why there is none, and the rest of what it has."""
    facts = rows.select(name for name in ("status", "failure", "answer", "cause") if name in rows.columns)
    keys = rows.select(POSITION, "case", "repeat").iter_rows()
    for (position, own_id, repeat), cell, scores in zip(
        keys, facts.to_dicts(), _scores(column, rows), strict=True
    ):
        reply, case = column.reply(own_id, repeat), cases[position]
        cell |= {"scores": scores, "hasReply": reply is not None}
        if reply:
            cell |= _reply_details(case, column, reply, passages)
        if (prompt := column.cases.get(own_id, case).question.prompt) != case.question.prompt:
            cell["prompt"] = prompt
        text = reply.text if reply else cell.get("failure")
        yield position, text, {key: value for key, value in cell.items() if value is not None}
