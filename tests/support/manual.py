"""Reading the manual's pages as steps to carry out, and comparing their output with what they show."""

import csv
import json
import re
from dataclasses import dataclass

from tests.support.product import ROOT

_BLOCK = re.compile(
    r"(?:^`(?P<file>[\w/.-]+)`:\n\n)?^```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
_VARYING = [
    (r"\d{8}-\d{6}(?:-[\w.]+)*-[0-9a-f]{4}\b", "FOLDER"),
    (r"\b\d+(?:\.\d+)? m?s\b", "TIME"),
]
with (ROOT / "examples/bike-shop/questions.csv").open(encoding="utf-8") as _file:
    _SHOP = list(csv.DictReader(_file))


@dataclass
class Block:
    """A code block. `file` is the name on the line above it, and `output` the text block right under it."""

    language: str
    code: str
    file: str | None
    output: str | None
    output_span: tuple[int, int]

    @property
    def lines(self):
        return self.code.replace("\\\n", " ").splitlines()


def blocks(page):
    found = _BLOCK.finditer(page.read_text(encoding="utf-8"))
    return [Block(m["language"], m["code"], m["file"], m["output"], m.span("output")) for m in found]


def _steady(text):
    for pattern, name in _VARYING:
        text = re.sub(pattern, name, text)
    return " ".join(text.split())


def shows(shown, printed):
    """Whether a page shows what was printed, apart from times, new folders' names and lines left out by `…`."""
    parts = re.split(r"^…$", shown, flags=re.MULTILINE)
    return bool(re.fullmatch(".*".join(re.escape(_steady(part)) for part in parts), _steady(printed)))


def stand_in(prompt):
    """A scripted model. It answers the shop's questions if it sees their quotes, and as a judge it faults only refusals."""
    declines = "I don't know" in prompt
    if "VERDICT: TIE" in prompt:
        first, second = ("I don't know" in part for part in prompt.split("<reply_B", 1))
        return f"VERDICT: {'TIE' if first == second else 'B' if first else 'A'}"
    if "VERDICT: CORRECT" in prompt:
        return f"VERDICT: {'INCORRECT' if declines else 'CORRECT'}"
    if '"context_answers"' in prompt:
        return json.dumps(
            {"context_answers": True, "declines": declines, "unsupported": [], "addresses_question": True}
        )
    if '"claims"' in prompt:
        return json.dumps({"claims": [] if declines else [{"claim": "All of it.", "supported": True}]})
    known = (row["answer"] for row in _SHOP if row["question"] in prompt and row["quote"] in prompt)
    return f"Answer: {next(known, 'Not answerable')}"


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
