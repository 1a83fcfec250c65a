from evalkit.records import NOT_ANSWERABLE, Case, Metric, Reply, Score
from evalkit.scoring.answers import abstains, normalise, stated_answer
from evalkit.scoring.base import Scorer, Scores, unread
from evalkit.scoring.choices import MultipleChoice


class ExactMatch(Scorer):
    """The reply, or the answer that it marks, is one of the accepted answers."""

    def metrics(self) -> dict[str, Metric]:
        return {"accuracy": Metric()}

    def score(self, case: Case, reply: Reply) -> Scores:
        answers = case.gold.answers
        if not answers:
            return {}
        if case.question.options:
            return MultipleChoice().score(case, reply)
        if not reply.truncated and (
            reply.text in answers or normalise(reply.text) in map(normalise, answers)
        ):
            return {"accuracy": Score(1.0, "Matches an accepted answer.", answer=reply.text)}
        answer = stated_answer(reply)
        if answer is None:
            return {"accuracy": unread(reply)}
        if case.gold.unanswerable and abstains(answer):
            return {"accuracy": Score(1.0, "Abstains, as it should.", answer=NOT_ANSWERABLE)}
        right = normalise(answer) in map(normalise, answers)
        return {
            "accuracy": Score(
                float(right), f"Matches {'an' if right else 'no'} accepted answer.", answer=answer
            )
        }
