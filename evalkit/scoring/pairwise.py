"""A judge that compares two arms' replies, blind and in both orders."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Literal

from msgspec.structs import replace

from evalkit.calls import Caller, Estimate
from evalkit.errors import ConfigError
from evalkit.models import ModelRequest
from evalkit.records import Case, Failure, Metric, Reply, Score
from evalkit.scoring.answers import visible_text
from evalkit.scoring.base import Scores
from evalkit.scoring.judge import Judge
from evalkit.scoring.verdicts import verdict_object
from evalkit.text.cells import as_text
from evalkit.text.markup import plain
from evalkit.text.reasoning import without_reasoning

PREFERENCE = "preference"
ORDER_DECIDED, FIRST_PICKED, LONGER_WON = "order_decided", "first_shown_picked", "longer_reply_won"
Pick = Literal["a", "b", "tie"]

_SIDE = r"\W*+(?:(?:reply|output|response|answer|assistant)[ _]?|a (?=tie))?\W*+(a|b|tie)\b"
_BARE = re.compile(rf"{_SIDE}\W*", re.IGNORECASE)
_STATED = re.compile(
    rf"(?:^|[.!] )\W*+(?:final )?(?:verdict|winner)(?: is)?{_SIDE}(?: is better)?(?:\W*$|[.,;:] (?!or\b|[ab]\b)| [(-])",
    re.IGNORECASE,
)
_REASON_CHARS = 250


def read_pick(verdict: str) -> Pick | None:
    """Which reply a judge prefers. None if it names neither, or names both without ending on one."""
    lines = [line for line in plain(without_reasoning(verdict)).splitlines() if line.strip()]
    found = [_BARE.fullmatch(line) or _STATED.search(line) for line in lines]
    picks = [match[1] for match in found if match]
    if not picks:
        stated = (as_text(verdict_object(verdict, key).get(key)) for key in ("verdict", "winner"))
        picks = [match[1] for text in stated if (match := _BARE.fullmatch(text))]
    if picks and (found[-1] or len({pick.lower() for pick in picks}) == 1):
        return {"a": "a", "b": "b"}.get(picks[-1].lower(), "tie")  # type: ignore[return-value]
    return None


class Pairwise(Judge):
    """`preference`: 1 for the reply that the judge prefers in both orders, and 0 for the other; else ½ for each."""

    criteria: str | list[str] | dict[str, str] = "It answers the question correctly, completely and clearly."
    """What makes one reply better: a text, a list, or names with their meanings."""
    arms: tuple[str, str] | None = None
    """The arm under test and the arm that it is compared with, if the scenario has more than two."""

    needs_gold: ClassVar[bool] = False
    likely_verdict_tokens: ClassVar[int] = 120

    @property
    def _pair(self) -> tuple[str, str]:
        assert self.arms  # validation fills it in
        return self.arms

    def metrics(self) -> dict[str, Metric]:
        about_the_judge = dict.fromkeys(
            (ORDER_DECIDED, FIRST_PICKED, LONGER_WON), Metric(higher_is_better=False)
        )
        return {PREFERENCE: Metric(rivals=self.arms), **about_the_judge}

    def labelled_metrics(self) -> list[str]:
        return [PREFERENCE]

    async def prepare(self) -> None:
        await super().prepare()
        for name in (name for name in self._pair if name not in self.setup.systems):
            raise ConfigError(f"judge=pairwise compares the arm {name}, which cannot run on these cases.")

    def task(self) -> str:
        criteria = self.criteria
        if isinstance(criteria, dict):
            criteria = [f"{name}: {meaning}" for name, meaning in criteria.items()]
        listed = "\n".join(f"- {text}" for text in ([criteria] if isinstance(criteria, str) else criteria))
        return (
            f"Which of the two replies is better, by these criteria?\n{listed}\n"
            "Their order and their length are no reasons. Give one or two sentences of reasoning, then a last line "
            'that is exactly "VERDICT: A", "VERDICT: B" or "VERDICT: TIE".'
        )

    def read(self, verdict: str, case: Case) -> Scores | None:
        return None if read_pick(verdict) is None else {}

    def _requests(self, case: Case, ours: str, theirs: str) -> list[ModelRequest]:
        """One with the tested arm's reply first, and one with it second."""
        gold = {"reference_answers": "\n".join(case.gold.answers)} if case.gold.answers else {}
        return [
            self._request_about(case, gold | {"reply_A": first, "reply_B": second})
            for first, second in ((ours, theirs), (theirs, ours))
        ]

    @cached_property
    def _foreseen(self) -> dict[tuple[str, int], Reply | None]:
        """For estimates, by case and repeat: the reply of the arm that was estimated first."""
        return {}

    @cached_property
    def _paying_arm(self) -> str:
        """The verdicts count as the later arm's, since a plan knows both replies only when it comes to that one."""
        return next(name for name in reversed(self.setup.systems) if name in self._pair)

    def estimate(self, case: Case, reply: Reply | None, caller: Caller) -> Estimate | None:
        if caller.arm != self._paying_arm:
            if caller.arm in self._pair:
                self._foreseen[case.id, caller.repeat] = reply
            return None
        replies = reply, self._foreseen.pop((case.id, caller.repeat), None)
        one, other = (visible_text(found, case.gold.answers) if found else "" for found in replies)
        unseen = sum(found is None for found in replies)
        if not unseen and (one == other or not (one and other)):
            return None
        total, judge = Estimate(), self.setup.judge_model
        for request in self._requests(case, one, other):
            sizes = {
                "unseen_chars": unseen * self.unseen_chars,
                "likely_unseen_chars": unseen * self.likely_unseen_chars,
            }
            total.add(judge.estimate(replace(request, **sizes), self._wanting_a_verdict(case, caller)))
        return total

    def score(self, case: Case, reply: Reply) -> Scores:
        return {}

    async def assess(self, case: Case, reply: Reply, caller: Caller) -> Scores:
        return {}

    async def assess_together(
        self, case: Case, replies: Mapping[str, Reply | Failure], caller: Caller
    ) -> dict[str, Scores]:
        tested, other = self._pair
        if tested not in replies or other not in replies:
            return {}
        ours, theirs = replies[tested], replies[other]
        if isinstance(ours, Failure) or isinstance(theirs, Failure):
            # Only the figures with failures as wrong count such a win.
            unopposed = Score(1.0, "The other arm failed.")
            return {
                name: {PREFERENCE: Score(None) if isinstance(replies[name], Failure) else unopposed}
                for name in self._pair
            }
        texts = [visible_text(reply, case.gold.answers) for reply in (ours, theirs)]
        if texts[0] == texts[1] or not all(texts):
            value = 0.5 if texts[0] == texts[1] else float(bool(texts[0]))
            scores = {
                PREFERENCE: Score(
                    value, "The replies are the same." if value == 0.5 else "One reply is empty."
                )
            }
        else:
            caller.arm = self._paying_arm
            scores = await self._judge(case, texts, caller)
        own = scores[PREFERENCE]
        return {
            tested: scores,
            other: {PREFERENCE: own if own.value is None else replace(own, value=1 - own.value)},
        }

    async def _judge(self, case: Case, texts: list[str], caller: Caller) -> Scores:
        """The tested arm's scores."""
        requests, verdicts = self._requests(case, *texts), dict[int, Reply | Failure]()

        async def ask(order: int) -> None:
            verdicts[order] = await self._ask_judge(requests[order], case, caller)

        await caller.session.run_steps((0, 1), ask)
        said = []
        for verdict in (verdicts[0], verdicts[1]):
            if isinstance(verdict, Failure):
                return {PREFERENCE: self._no_verdict(verdict)}
            said.append(verdict.text)
        for_first = [{"a": 1.0, "b": 0.0}.get(read_pick(text) or "", 0.5) for text in said]
        is_steady = for_first[0] == 1 - for_first[1]
        value = for_first[0] if is_steady else 0.5
        reasons = (" ".join(without_reasoning(text).split())[-_REASON_CHARS:] for text in said)
        reason = " ".join(f"With {name} as A: {text}" for name, text in zip(self._pair, reasons, strict=True))
        scores = {
            PREFERENCE: Score(
                value, reason if is_steady else f"It changes with the order, so it is a tie. {reason}"
            ),
            ORDER_DECIDED: Score(float(not is_steady)),
            FIRST_PICKED: Score(for_first.count(1.0) / 2),
        }
        if value != 0.5 and len(texts[0]) != len(texts[1]):
            scores[LONGER_WON] = Score(float((len(texts[0]) > len(texts[1])) == (value == 1)))
        return scores
