"""Answering from passages, with citations."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from evalkit.models import Model, ModelRequest
from evalkit.models.request import Source
from evalkit.records import Failure, Passage, Question, Reply
from evalkit.systems.base import Turn
from evalkit.text.citations import citation_labels
from evalkit.text.reasoning import without_reasoning

_INSTRUCTION = "Use the passages above, and cite those that you rely on by their labels, such as [S1]."
_NUMBERED = re.compile(
    r"(?:(?:source|passage|doc(?:ument)?)[ _:#]*)?(?:S|\^)?\d+(?:[\s,;，、–†:-].*)?", re.IGNORECASE
)
_LABELS = re.compile(r"(?:^\D*|\bS|(?<=\d)[,;，、] ?)(\d{1,4})(?: ?[-–] ?S?(\d{1,3}))?(?![\w.]*\.\w)")
_PAGE = re.compile(r"\b(?:page|p\.)[= ]?(\d{1,6})")


def sources(passages: Sequence[Passage]) -> list[Source]:
    """Label passages for citing. `S1` cannot be mistaken for a list answer, as `[1]` can."""
    return [
        Source(f"S{number}: {p.document}{f', page {p.page}' if p.page else ''}", p.text)
        for number, p in enumerate(passages, 1)
    ]


def citing_request(question: Question, passages: Sequence[Passage], turn: Turn) -> ModelRequest:
    """The request to answer a question from these passages, and to cite them."""
    opening = _INSTRUCTION if passages else "The search found no passages."
    return ModelRequest(f"{opening}\n\n{question.prompt}", sources(passages), question.text, turn.history)


def _numbers(label: str, passages: Sequence[Passage]) -> list[int]:
    """The passages that a mark points to, counted from 1: by label, by a range of labels, or by file and page."""
    page = _PAGE.search(label)
    named = [
        number
        for number, passage in enumerate(passages, 1)
        if re.match(rf"(?:\w+: ?)?{re.escape(passage.document)}(?:$|[#,:; ])", label)
        and (not page or passage.page in (None, int(page[1])))
    ]
    if not _NUMBERED.fullmatch(label):
        return named[:1]
    ranges = _LABELS.findall(label)
    return [
        number for first, last in ranges for number in range(int(first), max(int(first), int(last or 0)) + 1)
    ]


def cited_passages(text: str, passages: Sequence[Passage]) -> list[Passage]:
    """What a reply cites outside its reasoning. A label that no passage has is kept, as a wrong citation."""
    labels = citation_labels(without_reasoning(text))
    return [
        Passage(passages[n - 1].document, page=passages[n - 1].page)
        if 0 < n <= len(passages)
        else Passage(f"S{n}")
        for n in dict.fromkeys(number for label in labels for number in _numbers(label, passages))
    ]


async def answer_from(
    passages: list[Passage], request: ModelRequest, model: Model, turn: Turn
) -> Reply | Failure:
    """Send a request that holds these passages. The reply has them, and those of them that it cites."""
    reply = await model.complete(request, turn.caller)
    if isinstance(reply, Failure):
        return reply
    return replace(reply, passages=passages, citations=cited_passages(reply.text, passages))
