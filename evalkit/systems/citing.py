"""Answering from passages, with citations."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from evalkit.models import Model, Prompt
from evalkit.records import Failure, Passage, Question, Reply
from evalkit.systems.base import Turn, sources

_INSTRUCTION = "Use the passages above, and cite those that you rely on by their labels, such as [S1]."
_BRACKETS = re.compile(r"\[(S\d[^\[\]\n]{0,200})\]")


def cited_prompt(question: Question, passages: Sequence[Passage], turn: Turn) -> Prompt:
    opening = _INSTRUCTION if passages else "The search found no passages."
    return Prompt(f"{opening}\n\n{question.prompt}", sources(passages), question.text, turn.history)


async def answer_from(
    passages: list[Passage], question: Question, model: Model, turn: Turn
) -> Reply | Failure:
    reply = await model.complete(cited_prompt(question, passages, turn), turn.caller)
    if isinstance(reply, Failure):
        return reply
    numbers = (int(n) for inside in _BRACKETS.findall(reply.text) for n in re.findall(r"\bS(\d+)", inside))
    citations = [
        Passage(passages[n - 1].document, page=passages[n - 1].page)
        if 0 < n <= len(passages)
        else Passage(f"S{n}")
        for n in dict.fromkeys(numbers)
    ]
    return replace(reply, passages=passages, citations=citations)
