"""Finding a judge's verdict in its reply. Where it is unclear, there is none."""

import re
from typing import Any

from evalkit.text.cells import as_text
from evalkit.text.json_in_text import json_objects
from evalkit.text.markup import plain
from evalkit.text.matching import normalise
from evalkit.text.reasoning import without_reasoning

_WORD = r"\W*+(correct|incorrect)\b"
_ONLY_THE_WORD = re.compile(rf"{_WORD}\W*")
# "Verdict: correct", alone or before a reason, and not "Verdict: correct or incorrect".
_STARTS_WITH_A_VERDICT = re.compile(
    rf"\W*+(?:final )?verdict(?: is)?{_WORD}(?:\W*$|[.,;:] (?!or\b)| [(-]|</)"
)
_ENDS_IN_A_VERDICT = re.compile(rf"(?<![\"'])\bverdict(?: is:?| ?:){_WORD}\W*$")
_ANY_VERDICT = re.compile(rf"\bverdict{_WORD}")


def verdict_object(reply: str, key: str) -> dict[str, Any]:
    """The JSON object outside the judge's reasoning that has `key`, with its keys in lower case.

    Of several, the last that starts a line is taken, since one inside a sentence is only an example.
    """
    text = without_reasoning(reply)
    for objects in (json_objects(text, starting_a_line=True), json_objects(text)):
        for outer in reversed(objects):
            for found in (outer, *(value for value in outer.values() if isinstance(value, dict))):
                if key.lower() in (lowered := {str(name).lower(): value for name, value in found.items()}):
                    return lowered
    return {}


def read_grade(value: Any, scale: int) -> float | None:
    """A whole number from 0 to `scale`, however it is written: 2, 2.0, "2", "2/2" or {"score": 2}."""
    value = value.get("score", value.get("grade")) if isinstance(value, dict) else value
    number = re.fullmatch(rf"(\d{{1,9}})(?:\.0*)?(?: ?/ ?{scale})?", as_text(value))
    return float(number[1]) if number and int(number[1]) <= scale else None


def read_correctness(reply: str) -> tuple[bool, str] | None:
    """Whether the judge says correct, and its reason. It may quote another "verdict" on the way."""
    lines = [line for line in plain(without_reasoning(reply)).split("\n") if line.strip()]
    said = [normalise(line) for line in lines]
    stated = {
        number: found[1]
        for number, line in enumerate(said)
        if (found := _STARTS_WITH_A_VERDICT.match(line) or _ONLY_THE_WORD.fullmatch(line))
    }
    reason = "\n".join(line for n, line in enumerate(lines) if n not in stated or len(line.split()) > 3)
    if len(lines) - 1 in stated or len(set(stated.values())) == 1:
        return stated[max(stated)] == "correct", reason
    found_object = verdict_object(reply, "verdict")
    if word := _ONLY_THE_WORD.fullmatch(normalise(as_text(found_object.get("verdict")))):
        return word[1] == "correct", as_text(found_object.get("reason") or found_object.get("reasoning"))
    closing = _ENDS_IN_A_VERDICT.search(said[-1]) if said and not stated else None
    if closing and set(_ANY_VERDICT.findall(said[-1])) <= {closing[1]}:
        return closing[1] == "correct", reason
    return None
