import re
import string
from collections import Counter

from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.answers import abstains, stated_answer
from evalkit.scoring.base import Scorer, Scores, unread

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _tokens(text: str) -> list[str]:
    return re.sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def _overlap(gold: list[str], given: list[str]) -> float:
    if not gold or not given:
        return float(gold == given)
    return 2 * (Counter(gold) & Counter(given)).total() / (len(gold) + len(given))


class SquadRules(Scorer):
    """Exact match and token F1, each the best over the accepted answers."""

    def metrics(self) -> dict[str, Metric]:
        return {"f1": Metric(), "exact_match": Metric()}

    def score(self, case: Case, reply: Reply) -> Scores:
        answer = stated_answer(reply)
        if answer is None:
            return dict.fromkeys(self.metrics(), unread(reply))
        given = [] if abstains(answer) else _tokens(answer)
        golds = [tokens for tokens in map(_tokens, case.gold.answers) if tokens] or [[]]
        f1 = Score(
            max(_overlap(gold, given) for gold in golds),
            "Words shared with the closest answer.",
            answer=answer,
        )
        return {"f1": f1, "exact_match": Score(float(given in golds))}
