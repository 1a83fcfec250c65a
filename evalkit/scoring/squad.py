"""SQuAD's exact match and token F1, in any script."""

import string
from collections import Counter

import regex

from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.answers import is_accepted, read_reply
from evalkit.scoring.base import Scorer, Scores, unparsed_score
from evalkit.text.matching import canonical
from evalkit.text.words import UNSPACED_SCRIPTS

_PUNCTUATION = regex.compile(rf"[\p{{P}}{regex.escape(string.punctuation)}]")
_ARTICLE = regex.compile(r"\b(?:a|an|the)\b")
# As in MLQA, each character of a script without spaces is a token.
_TOKEN = regex.compile(rf"[{UNSPACED_SCRIPTS}]\p{{M}}*|[^\s{UNSPACED_SCRIPTS}]+")


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_ARTICLE.sub(" ", _PUNCTUATION.sub("", canonical(text).lower())))


def _overlap(gold: list[str], given: list[str]) -> float:
    if not gold or not given:
        return float(gold == given)
    return 2 * (Counter(gold) & Counter(given)).total() / (len(gold) + len(given))


class SquadRules(Scorer):
    """Exact match and token F1, each the best over the accepted answers."""

    def metrics(self) -> dict[str, Metric]:
        return {"f1": Metric(), "exact_match": Metric()}

    def score(self, case: Case, reply: Reply) -> Scores:
        _, answer, refuses = read_reply(reply, case.gold.answers)
        if answer is None:
            return dict.fromkeys(self.metrics(), unparsed_score(reply))
        given = [] if refuses and not is_accepted(answer, case.gold.answers) else _tokens(answer)
        golds = [tokens for tokens in map(_tokens, case.gold.answers) if tokens] or [[]]
        f1 = Score(
            max(_overlap(gold, given) for gold in golds),
            "Words shared with the closest answer.",
            answer=answer,
        )
        return {"f1": f1, "exact_match": Score(float(given in golds))}
