"""Fill-the-gap questions, made by rules and with no model."""

import re
from collections.abc import Iterator

import regex

from evalkit.generation.excerpts import Excerpt
from evalkit.generation.records import Draft, Task
from evalkit.scoring.answers import holds
from evalkit.text.markup import plain
from evalkit.text.matching import normalise
from evalkit.text.sentences import sentences
from evalkit.text.table_rows import GAP, row_questions
from evalkit.text.words import STOP_WORDS, UNSPACED_RUN, terms

_FEWEST_TERMS, _LONGEST_SENTENCE = 3, 400
_LINE_MARK = re.compile(r"^(?:[-*•]|\d+[.)]) ")
# The kinds of gap, best first: a number, a name inside the sentence, and a long word.
_NUMBER = re.compile(r"(?<![A-Za-z\d.,:/$-])\$?\d+(?:[.,:]\d+)*%?(?![A-Za-z\d/-]|[.,:]\d)")
_NAME = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\p{L}+(?: \p{Lu}\p{L}+)*+(?![\w'’-])")
_WORD = regex.compile(r"(?<![\w'’-])[\p{L}\p{M}]{6,}(?![\w'’-])")


def _spans(sentence: str) -> Iterator[tuple[int, int, int]]:
    """Each possible gap's rank, start and end."""
    for rank, pattern in enumerate((_NUMBER, _NAME, _WORD)):
        for found in pattern.finditer(sentence):
            if found[0].lower() not in STOP_WORDS and not UNSPACED_RUN.search(found[0]):
                yield rank, found.start(), found.end()
    for run in UNSPACED_RUN.finditer(sentence):  # with no spaces to tell words by, the end of a clause serves
        if len(run[0]) >= 8:
            yield 3, run.end() - 4, run.end()


def _from_sentence(quote: str) -> tuple[int, Draft] | None:
    sentence = _LINE_MARK.sub("", plain(quote))
    if quote.startswith(("#", "|", "[")) or len(sentence) > _LONGEST_SENTENCE:
        return None
    for rank, start, end in sorted(_spans(sentence), key=lambda span: (span[0], span[1] - span[2])):
        question, answer = sentence[:start] + GAP + sentence[end:], sentence[start:end]
        if len(set(terms(question))) >= _FEWEST_TERMS and not holds(normalise(question), answer):
            return rank, Draft(question, answer, (quote,))
    return None


def _from_rows(excerpt: Excerpt) -> Iterator[Draft]:
    """The questions on its table that only one row answers."""
    drafts: dict[str, list[Draft]] = {}
    for question, answer, row in row_questions(excerpt.text):
        drafts.setdefault(question, []).append(Draft(question, answer, (row,)))
    return (fitting[0] for fitting in drafts.values() if len(fitting) == 1)


def gap_question(task: Task) -> Draft | None:
    """The excerpt's best question that earlier tasks did not take. None if it has no more."""
    (excerpt,) = task.excerpts
    ranked = sorted(filter(None, map(_from_sentence, sentences(excerpt.text))), key=lambda found: found[0])
    drafts = [*_from_rows(excerpt), *(draft for _, draft in ranked)]
    return drafts[len(task.asked)] if len(task.asked) < len(drafts) else None
