"""How an arm's search behaved, whatever its scores."""

from collections import Counter
from typing import Any

from evalkit.records import Entry
from evalkit.report.usage import spread_of
from evalkit.store.run_folder import Run
from evalkit.store.trec import run_text
from evalkit.words import estimate_tokens

_FEW_QUERIES = 10


def retrieval_figures(answers: list[Entry], repeats: int) -> dict[str, Any] | None:
    found = [
        (entry.case, entry.reply) for entry in answers if entry.reply and entry.reply.passages is not None
    ]
    if not found:
        return None
    orders: dict[str | None, set[tuple[Any, ...]]] = {}
    texts = []
    for case, reply in found:
        orders.setdefault(case, set()).add(tuple((p.document, p.page) for p in reply.passages or ()))
        texts.append("".join(passage.text for passage in reply.passages or ()))
    has_text = any(texts) or not any(reply.passages for _, reply in found)
    commonest = Counter(frozenset(next(iter(seen))[:10]) for seen in orders.values()).most_common(1)[0][1]
    return {
        "queries": len(orders),
        "characters": sum(map(len, texts)) / len(texts) if has_text else None,
        "tokens": sum(map(estimate_tokens, texts)) / len(texts) if has_text else None,
        "latency_s": spread_of(
            [reply.latency_s for _, reply in found if reply.latency_s is not None and not reply.text]
        ),
        "stable": sum(len(seen) == 1 for seen in orders.values()) / len(orders) if repeats > 1 else None,
        "same_for_nearly_all": len(orders) >= _FEW_QUERIES and commonest >= 0.9 * len(orders),
    }


def trec_runs(run: Run) -> dict[str, str]:
    """The first repeat of each arm that retrieves."""
    found: dict[str, dict[str, Any]] = {}
    for entry in run.entries:
        if entry.kind == "answer" and not entry.repeat and entry.reply and entry.reply.passages is not None:
            found.setdefault(entry.arm, {})[str(entry.case)] = entry.reply.passages
    return {arm: run_text("evalkit", sorted(rankings.items())) for arm, rankings in found.items()}
