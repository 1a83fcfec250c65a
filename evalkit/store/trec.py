"""TREC run files."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from evalkit.errors import ConfigError
from evalkit.records import Passage

_SPACE = re.compile(r"\s")


def trec_id(name: str) -> str:
    """The format cannot hold white space."""
    return _SPACE.sub("%20", name)


def ranking(passages: Sequence[Passage]) -> list[str]:
    """Documents, each where its best chunk stands."""
    return [trec_id(name) for name in dict.fromkeys(passage.document for passage in passages)]


def run_text(tag: str, rankings: Iterable[tuple[str, Sequence[Passage]]]) -> str:
    """Scores fall with rank and never tie, so that every tool reads the order that was scored."""
    return "".join(
        f"{query} Q0 {name} {rank} {len(passages) - rank + 1} {tag}\n"
        for query, passages in ((trec_id(query), passages) for query, passages in rankings)
        for rank, name in enumerate(ranking(passages), 1)
    )


def read_run(path: Path) -> dict[str, list[Passage]]:
    """In trec_eval's order: by score, and ties by document id, both falling. The rank column is ignored."""
    hits: dict[str, list[tuple[float, str]]] = {}
    for number, line in enumerate(path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if fields := line.split():
            try:
                hits.setdefault(fields[0].decode(), []).append((float(fields[4]), fields[2].decode()))
            except (IndexError, ValueError):
                raise ConfigError(
                    f"{path}, line {number}: a TREC run has query, Q0, document, rank, score and tag."
                ) from None
    return {
        query: [Passage(name, score=s) for s, name in sorted(found, reverse=True)]
        for query, found in hits.items()
    }
