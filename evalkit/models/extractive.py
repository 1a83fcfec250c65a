"""A keyless baseline: the span of the context that best matches the question."""

import math
import re
import time
from collections import Counter
from functools import lru_cache
from typing import ClassVar

from pydantic import Field

from evalkit.calls import Caller, Session
from evalkit.errors import ConfigError
from evalkit.models.base import Modality, Model
from evalkit.models.cache_keys import request_identity
from evalkit.models.request import ModelRequest, Source
from evalkit.records import NOT_ANSWERABLE, Failure, Reply, Usage
from evalkit.store.files import digest
from evalkit.text.table_rows import GAP, row_questions
from evalkit.text.words import UNSPACED_RUN, terms

_SENTENCE_END = re.compile(r"\n\s*\n|(?<=[.!?])\s+|(?<=[。！？])")
_TOKEN = re.compile(rf"\$?\d[\d,.:-]*\d%?|\$?\d%?|{UNSPACED_RUN.pattern[:-1]}|\w[\w'-]*")
_WANTS_NUMBER = re.compile(r"how (many|much|long|high|old)|what (year|percent|share)|多少|几", re.IGNORECASE)
_LONGEST_SENTENCE = 400


@lru_cache(maxsize=64)
def _sentences(text: str) -> list[tuple[str, frozenset[str]]]:
    pieces = [piece for piece in _SENTENCE_END.split(text) if piece.strip()]
    lines = [line for piece in pieces if "\n" in piece for line in piece.split("\n")]
    kept = [" ".join(piece.split()) for piece in pieces + lines if len(piece) <= _LONGEST_SENTENCE]
    return [(sentence, frozenset(terms(sentence))) for sentence in kept]


def _new_span(sentence: str, asked: set[str], wants_number: bool) -> str | None:
    """The words that the sentence adds to the question: a number if one is wanted, else the longest run."""
    runs: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(sentence):
        own = set(terms(token[0]))
        if not own or own <= asked:
            runs.append([])
        elif wants_number and token[0].lstrip("$")[:1].isdigit():
            return token[0]
        else:
            runs[-1].append(token)
    spans = [sentence[run[0].start() : run[-1].end()] for run in runs if run]
    return None if wants_number else max(spans, key=lambda s: (not s.islower(), len(s)), default=None)


def _cited(sentence: str, item: object, answer: str) -> str:
    citation = f" [{item.label.partition(':')[0]}]" if isinstance(item, Source) else ""
    return f"{sentence}{citation}\nAnswer: {answer}"


class Extractive(Model):
    """Answers with no language model and no key, from the sentence that shares most words with the question."""

    name: str = "extractive"
    min_overlap: float = Field(0.6, ge=0, le=1)
    """Decline to answer unless a sentence has this share of the question's words, weighted by their rarity."""

    generates: ClassVar[bool] = False

    @property
    def label(self) -> str:
        return "the extractive baseline (no language model)"

    def takes(self, modality: Modality) -> bool:
        return modality != "image"

    def describe_pdf(self) -> str:
        return "the PDF, of which it reads the text layer"

    async def connect(self, session: Session, sends: set[Modality]) -> list[str]:
        if "image" in sends:
            raise ConfigError(
                "The extractive baseline cannot see pictures. Choose a model that takes images."
            )
        return []

    async def complete(self, request: ModelRequest, caller: Caller) -> Reply | Failure:
        started = time.perf_counter()
        text = self._answer(request)
        latency, key = time.perf_counter() - started, digest(self.min_overlap, request_identity(request))
        return Reply(text, usage=Usage(0, 0, cost_usd=0.0), latency_s=latency, request_key=key[:12])

    def _answer(self, request: ModelRequest) -> str:
        query = request.query
        if not query:  # nothing is asked, so the best that it can do is the opening
            return " ".join(sentence for item in request.context for sentence, _ in _sentences(item.text)[:5])
        for item in request.context if query.endswith(GAP) else ():
            for question, answer, row in row_questions(item.text):
                if question == query:
                    return _cited(row, item, answer)
        asked = set(terms(query))
        candidates = [(item, s, own & asked) for item in request.context for s, own in _sentences(item.text)]
        frequency = Counter(term for _, _, shared in candidates for term in shared)
        weight = {term: 1 / math.log(3 + frequency[term]) for term in asked}
        needed = self.min_overlap * math.fsum(weight.values())
        ranked = sorted(
            (
                (math.fsum(weight[term] for term in shared), item, s)
                for item, s, shared in candidates
                if shared
            ),
            key=lambda candidate: (-candidate[0], len(candidate[2])),
        )
        for overlap, item, sentence in ranked:
            if overlap < needed:
                break
            if span := _new_span(sentence, asked, bool(_WANTS_NUMBER.search(query))):
                return _cited(sentence, item, span)
        return f"Answer: {NOT_ANSWERABLE}"
