"""Comparing a reply with the accepted answers: exactly, and by whether it holds one."""

from functools import cached_property, lru_cache
from statistics import median

from evalkit.errors import Caution
from evalkit.records import NOT_ANSWERABLE, Case, Metric, Reply, Score
from evalkit.scoring.answers import holds, is_accepted, read_reply
from evalkit.scoring.base import Scorer, Scores, unparsed_score
from evalkit.scoring.choices import MultipleChoice
from evalkit.store.scores import Outcome
from evalkit.store.state import Check
from evalkit.text.matching import normalise
from evalkit.text.reasoning import without_reasoning
from evalkit.text.values import might_be_same

CONTAINS_ANSWER = "contains_answer"
_WORDS_OF_A_SENTENCE = 10
_YES, _NO = Score(1.0), Score(0.0)


def _exact_match(case: Case, reply: Reply) -> Score:
    return _match_text(reply.text, reply.truncated, tuple(case.gold.answers), case.gold.unanswerable)


@lru_cache(maxsize=1)  # `ContainsAnswer` asks again, for the same reply
def _match_text(text: str, truncated: bool, answers: tuple[str, ...], unanswerable: bool) -> Score:
    reply = Reply(text, truncated=truncated)
    reading = read_reply(reply, answers)
    for whole in () if truncated else dict.fromkeys((without_reasoning(text), reading.text)):
        if whole and is_accepted(whole, answers):
            return Score(1.0, "Matches an accepted answer.", answer=whole)
    if reading.answer is None:
        return unparsed_score(reply)
    if unanswerable and reading.refuses:
        return Score(1.0, "Abstains, as it should.", answer=NOT_ANSWERABLE)
    if is_accepted(reading.answer, answers):
        return Score(1.0, "Matches an accepted answer.", answer=reading.answer)
    return Score(0.0, "Matches no accepted answer.", answer=reading.answer)


class ExactMatch(Scorer):
    """The reply, or the answer that it marks, is one of the accepted answers."""

    def metrics(self) -> dict[str, Metric]:
        return {"accuracy": Metric()}

    async def prepare(self) -> None:
        free_text = (case for case in self.setup.cases if case.gold.answers and not case.question.options)
        lengths = [min(len(answer.split()) for answer in case.gold.answers) for case in free_text]
        if self.setup.primary != "accuracy":
            return
        if self.setup.benchmark.usual_metric() == "judge_accuracy":
            self.setup.warn(
                Caution(
                    "The benchmark's authors have a model judge each reply. accuracy wants the answer word for word, "
                    "so it is lower, and not comparable with their figures. "
                    "Add judge=correctness, and read judge_accuracy."
                )
            )
        elif lengths and median(lengths) >= _WORDS_OF_A_SENTENCE:
            self.setup.warn(
                Caution(
                    "The accepted answers are sentences, which accuracy wants word for word. "
                    "To score their meaning, add judge=correctness benchmark.metric=judge_accuracy."
                )
            )

    def score(self, case: Case, reply: Reply) -> Scores:
        if not case.gold.answers:
            return {}
        if case.question.options:
            return MultipleChoice().score(case, reply)
        return {"accuracy": _exact_match(case, reply)}

    @cached_property
    def _near_misses(self) -> dict[tuple[str, str], list[tuple[str, str, str]]]:
        """By arm and by what would make them right: the case, the answer and the gold."""
        return {}

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        for arm, outcome in outcomes.items():
            score = outcome.scores.get("accuracy")
            if not (score and score.value == 0 and score.answer and any(map(str.isdigit, score.answer))):
                continue
            for gold in case.gold.answers:
                if condition := might_be_same(normalise(gold), normalise(score.answer)):
                    self._near_misses.setdefault((arm, condition), []).append((case.id, score.answer, gold))
                    break

    def finish(self) -> dict[str, Check]:
        for (arm, condition), misses in self._near_misses.items():
            case, answer, gold = min(misses)
            self.setup.warn(
                f"{arm}: {len(misses):,} answers that count as wrong are right {condition}, such as '{answer}' for "
                f"'{gold}' in case {case}. If so, add that spelling to the accepted answers."
            )
        return {}


class ContainsAnswer(Scorer):
    """An accepted answer stands somewhere in the reply, as whole words. It is lenient, where accuracy is strict."""

    def metrics(self) -> dict[str, Metric]:
        return {CONTAINS_ANSWER: Metric(descriptive=True)}

    def score(self, case: Case, reply: Reply) -> Scores:
        answers = case.gold.answers
        if not answers or case.question.options:
            return {}
        if _exact_match(case, reply).value:
            return {CONTAINS_ANSWER: _YES}
        reading = read_reply(reply, answers)
        # "There is no information" does not hold the answer "no".
        texts = [] if reading.refuses else [normalise(reading.text), normalise(reading.answer or "")]
        is_held = any(holds(text, answer) for text in texts for answer in answers)
        return {CONTAINS_ANSWER: _YES if is_held else _NO}
