"""The settings that tell a leaderboard's rows apart, as short text."""

from collections.abc import Mapping, Sequence

from evalkit.analysis.entrants import PROMPT
from evalkit.text.strings import shortened

_LONGEST_VALUE = 60
_SELF_EVIDENT = ("scenario", "label", "corpus", "model.name", "system._target_")


def factor_name(key: str) -> str:
    return "prompt" if key == PROMPT else key.removesuffix(".name").removesuffix("._target_")


def _shared_start(values: list[str]) -> int:
    """If some value is too long to show: the length of the whole words or folders that all of them begin with."""
    if max(map(len, values), default=0) <= _LONGEST_VALUE or len(set(values)) < 2:
        return 0
    first, last = min(values), max(values)
    length = next((n for n, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
    return max(first.rfind(" ", 0, length), first.rfind("/", 0, length)) + 1


def factor_texts(rows: Sequence[Mapping[str, object]]) -> list[dict[str, str]]:
    """Each row's values, for a table. Of long ones, such as prompts, it shows the part where they begin to differ."""
    texts: list[dict[str, str]] = [{} for _ in rows]
    for key in rows[0]:
        values = ["–" if row[key] is None else str(row[key]).removeprefix("evalkit.systems.") for row in rows]
        values = [" ".join(value.split()) for value in values]
        start = _shared_start([value for value in values if value != "–"])
        for own, value in zip(texts, values, strict=True):
            own[key] = shortened(f"…{value[start:]}" if start and value != "–" else value, _LONGEST_VALUE)
    return texts


def factor_labels(rows: Sequence[Mapping[str, object]]) -> list[str]:
    """A line for each row, such as `gpt-5, top_k=3`."""

    def part(key: str, text: str) -> str:
        return text if key in _SELF_EVIDENT else f"{factor_name(key).removeprefix('system.')}={text}"

    return [
        ", ".join(part(key, text) for key, text in texts.items() if text not in ("–", ""))
        for texts in factor_texts(rows)
    ]
