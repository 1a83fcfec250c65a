"""How an arm's search behaved, whatever its scores."""

from collections import Counter

from msgspec import Struct

from evalkit.analysis.usage import Latency, latency_of
from evalkit.records import Entry
from evalkit.text.words import estimate_tokens

_FEW_QUERIES = 10

Ranking = tuple[tuple[str, int | None], ...]  # documents (or texts that name none) and pages, best first


class Retrieval(Struct):
    """The size, speed and steadiness of an arm's search results."""

    queries: int
    characters: float | None  # for a query, on average
    tokens: float | None
    latency_s: Latency | None  # of the searches that wrote no answer
    stable: float | None  # the share of queries whose ranking is the same in every repeat
    same_for_nearly_all: bool  # a sign that the search never sees the query


def retrieval_figures(answers: list[Entry], repeats: int) -> Retrieval | None:
    """Describe the passages of one arm's answers. None if it shows no passages."""
    found = [
        (entry.case, entry.reply) for entry in answers if entry.reply and entry.reply.passages is not None
    ]
    if not found:
        return None
    rankings: dict[str | None, set[Ranking]] = {}
    texts = []
    for case, reply in found:
        ranking = tuple((passage.document or passage.text, passage.page) for passage in reply.passages or ())
        rankings.setdefault(case, set()).add(ranking)
        texts.append("".join(passage.text for passage in reply.passages or ()))
    has_text = any(texts) or not any(reply.passages for _, reply in found)
    top_tens = Counter(frozenset(next(iter(seen))[:10]) for seen in rankings.values())
    queries = len(rankings)
    return Retrieval(
        queries=queries,
        characters=sum(map(len, texts)) / len(texts) if has_text else None,
        tokens=sum(map(estimate_tokens, texts)) / len(texts) if has_text else None,
        latency_s=latency_of(reply for _, reply in found if not reply.text),
        stable=sum(len(seen) == 1 for seen in rankings.values()) / queries if repeats > 1 else None,
        same_for_nearly_all=queries >= _FEW_QUERIES and max(top_tens.values()) >= 0.9 * queries,
    )
