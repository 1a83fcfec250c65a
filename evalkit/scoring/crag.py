"""CRAG's scoring: a right answer earns a point, a wrong one loses a point, and "I don't know" does neither."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Literal, NamedTuple

from evalkit.calls import Caller
from evalkit.errors import Caution, ConfigError, missing_extra, some
from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.answers import read_reply, visible_text
from evalkit.scoring.base import Scorer, Scores
from evalkit.scoring.judge import Correctness
from evalkit.settings import UserPath
from evalkit.store.scores import Outcome
from evalkit.store.state import Check
from evalkit.systems.live import Live
from evalkit.text.figures import counted, score

SCORE = "crag_score"
MOST_TOKENS = 75

Kind = Literal["accuracy", "hallucination", "missing", "undecided"]
"""What a reply is, by the name of the rate that counts it."""

_POINTS: dict[Kind, float] = {"accuracy": 1.0, "hallucination": -1.0, "missing": 0.0, "undecided": 0.0}
# Stands in for Llama 2's tokenizer: up to eight Latin letters, a digit, the space before one, or any other mark.
_ESTIMATED_TOKEN = re.compile(r"[A-Za-z]{1,8}| (?=\d)|[^ ]")


class Ruling(NamedTuple):
    """What the rules make of a reply."""

    kind: Kind
    reason: str
    open_answers: tuple[str, ...] = ()  # for an undecided reply: the gold that a judge must hold it against


def apply_rules(reply: str, answers: tuple[str, ...]) -> Ruling:
    """The authors' rules, on a reply that has been cut to length."""
    said = reply.strip().lower()
    if "i don't know" in said:
        return Ruling("missing", 'Missing: it says "I don\'t know".')
    if any(said == answer.lower() for answer in answers):
        return Ruling("accuracy", "Correct: it equals an accepted answer.")
    with_valid_premise = tuple(answer for answer in answers if "invalid" not in answer.lower())
    if "invalid" in said and len(with_valid_premise) < len(answers):
        return Ruling("accuracy", 'Correct: it says "invalid", as the gold does.')
    if "invalid" in said:
        return Ruling("hallucination", 'Wrong: it says "invalid", and the gold does not.')
    if not with_valid_premise:
        return Ruling("hallucination", 'Wrong: the gold says "invalid", and it does not.')
    return Ruling("undecided", "Undecided: only a judge can tell whether it is right.", with_valid_premise)


class _CragScorer(Scorer):
    """What CRAG's scorers share, with a judge and without."""

    tokenizer: UserPath | None = None
    """Llama 2's `tokenizer.json`, to cut replies at exactly 75 tokens. Without it, tokens are estimated."""

    kinds: ClassVar[tuple[Kind, ...]] = ("accuracy", "hallucination", "missing")

    def metrics(self) -> dict[str, Metric]:
        rates = {
            str(kind): Metric(higher_is_better=kind == "accuracy", descriptive=True, sliced=True)
            for kind in self.kinds
        }
        undecided_in = "undecided" if "undecided" in self.kinds else None
        return {SCORE: Metric(lowest=-1.0, sliced=True, undecided_in=undecided_in), **rates}

    @cached_property
    def _tokenizer(self) -> Any:
        try:
            from tokenizers import Tokenizer
        except ImportError:
            raise missing_extra("local", "A tokenizer for CRAG's rules") from None
        try:
            return Tokenizer.from_file(str(self.tokenizer))
        except Exception as error:  # the library raises nothing narrower
            raise ConfigError(
                f"{self.tokenizer} cannot be read as a tokenizer ({error}). Name Llama 2's tokenizer.json."
            ) from None

    async def prepare(self) -> None:
        await super().prepare()
        self._cut("")  # so that a bad tokenizer shows before anything is spent
        for arm, system in self.setup.systems.items():
            if isinstance(system, Live) and not system.needs_corpus():
                self.setup.warn(
                    f"{arm} is not sent the text of each question's pages, so it is not held to them. To give them to "
                    f"it as `documents`, set {system.role.section}.send_documents=true."
                )

    def _cut(self, text: str) -> str:
        """The first 75 tokens of a text."""
        if self.tokenizer:
            ids = self._tokenizer.encode(text, add_special_tokens=False).ids
            return text if len(ids) <= MOST_TOKENS else self._tokenizer.decode(ids[:MOST_TOKENS])
        one_too_many = next(islice(_ESTIMATED_TOKEN.finditer(text), MOST_TOKENS, None), None)
        return text[: one_too_many.start()] if one_too_many else text

    def _graded_text(self, case: Case, reply: Reply) -> str:
        return self._cut(visible_text(reply, case.gold.answers)).strip()

    def _ruling(self, case: Case, reply: Reply) -> Ruling:
        return apply_rules(self._graded_text(case, reply), case.gold.answers)

    def _scores(self, kind: Kind, reason: str, unparsed: bool = False) -> Scores:
        rates: Scores = {name: Score(float(name == kind)) for name in self.kinds}
        points = Score(_POINTS[kind], reason, unparsed=unparsed, undecided=kind == "undecided")
        return {SCORE: points, **rates}

    def score(self, case: Case, reply: Reply) -> Scores:
        if not case.gold.answers:
            return {}
        text = self._graded_text(case, reply)
        ruling = apply_rules(text, case.gold.answers)
        return self._scores(ruling.kind, ruling.reason, unparsed=not text)

    @cached_property
    def _remarks(self) -> dict[tuple[str, str], list[str]]:
        """The cases that the report should name, by arm and by what it says of their replies."""
        return defaultdict(list)

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        for arm, reply in ((arm, reply) for arm, reply in replies.items() if SCORE in outcomes[arm].scores):
            if self._graded_text(case, reply) != visible_text(reply, case.gold.answers).strip():
                counting = "" if self.tokenizer else ", by an estimate of Llama 2's"
                self._remarks[arm, f"only the first {MOST_TOKENS} tokens are scored{counting}"].append(
                    case.id
                )
            if self._ruling(case, reply).kind == "undecided" and read_reply(reply).refuses:
                remark = 'a refusal is not counted as missing, since the rules know only "I don\'t know"'
                self._remarks[arm, remark].append(case.id)

    def finish(self) -> dict[str, Check]:
        for (arm, remark), cases in sorted(self._remarks.items()):
            self.setup.warn(
                f"{arm}: in {counted(len(cases), 'reply')}, {remark}: {some(sorted(set(cases)))}."
            )
        return {}


class CragRules(_CragScorer):
    """`crag_score`, from −1 to 1, and the rates of `accuracy`, `hallucination`, `missing` and `undecided`.

    A reply that the rules cannot decide earns 0. With `judge=correctness`, the judge decides those.
    """

    kinds: ClassVar[tuple[Kind, ...]] = (*_CragScorer.kinds, "undecided")

    def joined_with(self, judge: Scorer) -> Scorer | None:
        return JudgedCragRules(**dict(self)) if type(judge) is Correctness else None

    @cached_property
    def _counts(self) -> dict[str, Counter[Kind]]:
        """By arm, how many replies are of each kind."""
        return defaultdict(Counter)

    async def review(self, case: Case, replies: dict[str, Reply], outcomes: dict[str, Outcome]) -> None:
        await super().review(case, replies, outcomes)
        for arm, scores in ((arm, outcomes[arm].scores) for arm in replies):
            self._counts[arm].update(kind for kind in self.kinds if kind in scores and scores[kind].value)

    def finish(self) -> dict[str, Check]:
        for arm, counts in sorted(self._counts.items()):
            if undecided := counts["undecided"]:
                points, total = counts["accuracy"] - counts["hallucination"], counts.total()
                low, high = (score((points + change) / total) for change in (-undecided, undecided))
                self.setup.warn(
                    Caution(
                        f"{arm}: the rules cannot decide {undecided:,} of {counted(total, 'reply')}, which count as "
                        f"neither right nor wrong. Decided, they would put {SCORE} between {low} and {high}. "
                        "Add judge=correctness."
                    )
                )
        return super().finish()


class JudgedCragRules(_CragScorer, Correctness):
    """CRAG's whole protocol: the rules first, and `judge_model` for the replies that they cannot decide."""

    unseen_chars: ClassVar[int] = 16 * MOST_TOKENS
    likely_unseen_chars: ClassVar[int] = 100

    def labelled_metrics(self) -> list[str]:
        return ["accuracy"]

    def shown(self, case: Case, reply: Reply) -> dict[str, str] | None:
        answers = self._ruling(case, reply).open_answers
        return {"accepted_answers": "\n".join(answers)} if answers else None

    def read(self, verdict: str, case: Case) -> Scores | None:
        if (scores := super().read(verdict, case)) is None:
            return None
        (found,) = scores.values()
        if found.value:
            return self._scores("accuracy", f"Correct, by the judge. {found.reason}".strip())
        return self._scores("hallucination", f"Wrong, by the judge. {found.reason}".strip())

    async def assess(self, case: Case, reply: Reply, caller: Caller) -> Scores:
        if self._ruling(case, reply).kind != "undecided":
            return self.score(case, reply)
        if not self._graded_text(case, reply):
            return self._scores("hallucination", "Wrong: it gives no answer.", unparsed=True)
        return await super().assess(case, reply, caller)
