"""TREC run files."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from evalkit.errors import Caution, ConfigError
from evalkit.records import Passage

_RANK = re.compile(r"\d+(?:\.0*)?")
_SPACE = re.compile(r"\s")


def trec_id(name: str) -> str:
    """An id with its white space escaped, since the format cannot hold any."""
    return _SPACE.sub("%20", name)


def ranking(passages: Sequence[Passage]) -> list[str]:
    """The documents in rank order, each at the place of its best chunk."""
    return [trec_id(name) for name in dict.fromkeys(passage.document for passage in passages)]


def run_text(tag: str, rankings: Iterable[tuple[str, Sequence[Passage]]]) -> str:
    """Rankings as a TREC run. Scores fall with rank and never tie, so that every tool reads the same order."""
    return "".join(
        f"{query} Q0 {name or '-'} {rank} {len(passages) - rank + 1} {tag}\n"
        for query, passages in ((trec_id(query), passages) for query, passages in rankings)
        for rank, name in enumerate(ranking(passages), 1)
    )


def _lines(path: Path) -> list[tuple[int, str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def _score(text: str) -> float | None:
    try:
        return None if math.isnan(score := float(text)) else score
    except ValueError:
        return None


def _hit(line: str, has_tags: bool) -> tuple[str, str, str, float] | None:
    """A line's query, document, rank and score; None unless it can be read in exactly one way."""
    fields = line.split("\t") if line.count("\t") >= 4 and "\t\t" not in line else line.split()
    fields = [field.strip() for field in fields]
    if len(fields) == 5 + has_tags and (score := _score(fields[4])) is not None:
        return fields[0], fields[2], fields[3], score
    # An id has a space in it, or the tag is followed by more. The rank and the score are neighbours.
    second = fields.index("Q0", 1) if "Q0" in fields[1:] else 1
    ranks = [
        column
        for column in range(second + 2, len(fields) - 1)
        if _RANK.fullmatch(fields[column]) and _score(fields[column + 1]) is not None
    ]
    usual = len(fields) - 2 - has_tags
    if len(ranks) != 1 and usual not in ranks:
        return None
    rank = usual if usual in ranks else ranks[0]
    return (
        " ".join(fields[:second]),
        " ".join(fields[second + 1 : rank]),
        fields[rank],
        float(fields[rank + 1]),
    )


def is_run(path: Path) -> bool:
    """Whether a file that could also be a table starts as a TREC run does."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        fields = next(filter(None, map(str.split, file)), [])
    return len(fields) >= 5 and fields[1].upper() in ("Q0", "0") and any(map(_RANK.fullmatch, fields[3:]))


def read_run(path: Path, warn: Callable[[str], None] | None = None) -> dict[str, list[Passage]]:
    """Read a run in trec_eval's order: by score, and ties by document id, both falling. Ranks are ignored."""
    lines = _lines(path)
    # Tags are names. A file whose every line ends in a number, and not all in the same one, has none.
    endings = {line.rsplit(maxsplit=1)[-1] for _, line in lines}
    all_numbers = all(_score(ending) is not None for ending in endings)
    has_tags = not (all_numbers and (len(endings) > 1 or any(len(line.split()) == 5 for _, line in lines)))
    hits: dict[str, list[tuple[float, str]]] = {}
    ranked_first: dict[str, str] = {}
    for number, line in lines:
        if (hit := _hit(line, has_tags)) is None:
            raise ConfigError(
                f"{path}, line {number}: a TREC run has query, Q0, document, rank, score and tag. "
                "If an id has spaces, part the columns with tabs."
            )
        query, document, rank, score = hit
        if rank == "0" or (rank == "1" and query not in ranked_first):
            ranked_first[query] = document
        hits.setdefault(query, []).append((score, document))
    overruled = sum(max(hits[query])[1] != document for query, document in ranked_first.items())
    if warn and 2 * overruled > len(hits):
        warn(
            Caution(
                f"{path.name} was ordered by falling score, as trec_eval does, which overrules the first rank of "
                f"{overruled:,} of {len(hits):,} queries. "
                "If its scores are distances, or all equal, write scores that fall with rank."
            )
        )
    return {
        query: [Passage(name, score=s) for s, name in sorted(found, reverse=True)]
        for query, found in hits.items()
    }
