"""How often an arm declines to answer."""

from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.answers import is_accepted, read_reply
from evalkit.scoring.base import Scorer, Scores

REFUSAL_RATE = "refusal_rate"
_DECLINES, _ANSWERS = Score(1.0, "It declines to answer."), Score(0.0)


class Refusals(Scorer):
    """The share of replies that decline to answer, whether or not they should."""

    def metrics(self) -> dict[str, Metric]:
        return {REFUSAL_RATE: Metric(higher_is_better=False, descriptive=True)}

    def score(self, case: Case, reply: Reply) -> Scores:
        gold = case.gold
        reading = read_reply(reply, gold.answers)
        # "Unknown" can be the right answer, or an option's wording.
        offered = () if gold.unanswerable else (*gold.answers, *(case.question.options or {}).values())
        declines = reading.refuses and not is_accepted(reading.answer or "", offered)
        return {REFUSAL_RATE: _DECLINES if declines else _ANSWERS}
