"""The subjects that failed questions have in common, by their words."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from evalkit.text.words import term, words

_MOST_TOPICS, _FEWEST_FAILURES, _WORDS_OF_A_NAME = 5, 2, 3
_CANDIDATES = 200
_SAME_ROWS = 0.8  # the share of a word's failures that make it part of a topic already named
_NO_TOPIC = frozenset(
    re.findall(
        r"\w+",
        """about after all also am any can could get give go hello hi just know like long me more my need one our
        please should so some tell than thanks them up us use want we would you your""",
    )
)


class Topic(Struct):
    """Words, with the number of questions that have the first, and of those that failed."""

    name: str
    failures: int
    rows: int


def topics(questions: Sequence[str], failed: Sequence[bool]) -> list[Topic]:
    """The words whose questions fail more often than others do, by how many more failures they have."""
    rows: dict[str, set[int]] = {}
    spellings: dict[str, Counter[str]] = {}
    for position, question in enumerate(questions):
        for word in words(question):
            if len(word) > 1 and word not in _NO_TOPIC and not word.isdigit() and (stem := term(word)):
                rows.setdefault(stem, set()).add(position)
                spellings.setdefault(stem, Counter())[word] += 1
    rate = sum(failed) / len(failed) if failed else 0
    failures = {stem: {position for position in own if failed[position]} for stem, own in rows.items()}
    excess = {stem: len(own) - rate * len(rows[stem]) for stem, own in failures.items()}
    common = (
        s for s, own in failures.items() if len(own) >= _FEWEST_FAILURES and (excess[s] >= 1 or rate == 1)
    )
    groups: list[list[str]] = []
    for stem in sorted(common, key=lambda stem: (-excess[stem], -len(failures[stem])))[:_CANDIDATES]:
        own = failures[stem]
        same = (group for group in groups if len(own & failures[group[0]]) >= _SAME_ROWS * len(own))
        if group := next(same, None):
            group += [stem] if len(own) >= _SAME_ROWS * len(failures[group[0]]) else []
        else:
            groups.append([stem])
    return [
        Topic(
            ", ".join(spellings[stem].most_common(1)[0][0] for stem in group[:_WORDS_OF_A_NAME]),
            len(failures[group[0]]),
            len(rows[group[0]]),
        )
        for group in groups[:_MOST_TOPICS]
    ]
