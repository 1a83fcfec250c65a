"""A plain function as a metric."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

from evalkit.calls import Caller
from evalkit.calls.threads import call_in_thread
from evalkit.errors import Caution, ConfigError, some, suggest
from evalkit.plugins import GIVEN, describe_error, describe_value, import_object
from evalkit.records import Case, Metric, Reply, Score
from evalkit.scoring.answers import visible_text
from evalkit.scoring.base import Scorer, Scores
from evalkit.store.state import Check
from evalkit.text.cells import header_key
from evalkit.text.figures import counted

_REPLY = ("reply", "output", "response", "prediction")
_GOLD = ("expected", "gold", "reference")
_OTHERS = ("question", "answers", "passages", "contexts", "case", "row")
_ROLES = ("reply", "expected", *_OTHERS)
_HOPELESS = 5  # so many errors, with no score yet, show that the function is wrong


class _ReplyText(str):
    """A reply's text that also has the fields of its `Reply`, for a function written like `Scorer.score`."""

    reply: Reply

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("reply"), name)


@dataclass
class _Tally:
    scored: int = 0
    errors: dict[str, str] = field(default_factory=dict)  # by case


class FunctionMetric(Scorer):
    """Calls a function with what its parameters name. docs/metrics.md lists the names, and what it may return."""

    name: str
    """The metric's name in reports; by default, its key under `scorers`."""
    function: str
    """Your function, as `module:function`."""
    share: bool = True
    """Show the values as percentages, as long as all of them are from 0 to 1."""
    higher_is_better: bool = True
    """Whether a higher value is a better one."""

    needs_gold: ClassVar[bool] = False
    is_users_function: ClassVar[bool] = True

    @cached_property
    def _callable(self) -> Callable[..., Any]:
        return import_object(self.function, f"The metric {self.name}")

    @cached_property
    def _named_roles(self) -> dict[str, str]:
        """For each parameter that must be filled in: `reply`, `expected`, one of the others, or a column's name."""
        if not callable(self._callable) or isinstance(self._callable, type):
            raise ConfigError(
                f"The metric {self.name}: {self.function.removeprefix(GIVEN)} is not a function."
            )
        known = {"answer", *_REPLY, *_GOLD, *_OTHERS}
        names = [
            p.name
            for p in inspect.signature(self._callable).parameters.values()
            if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and (p.default is p.empty or p.name in known)
        ]
        roles = {name: "reply" if name in _REPLY else "expected" if name in _GOLD else name for name in names}
        if "answer" in roles:  # beside a reply it is the table's column, and otherwise the system's answer
            roles["answer"] = "expected" if "reply" in roles.values() else "reply"
        return roles

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {header_key(name): name for case in self.setup.cases for name in case.row or ()}

    @cached_property
    def _roles(self) -> dict[str, str]:
        """The `_named_roles`. If none is the reply, a first parameter whose name says nothing is that."""
        roles = self._named_roles
        first = next(iter(roles), None)
        is_free = first and roles[first] not in _ROLES and header_key(first) not in self._columns
        return (
            roles | {str(first): "reply"}
            if is_free and self.reads_answer and "reply" not in roles.values()
            else roles
        )

    @property
    def reads_answer(self) -> bool:  # type: ignore[override]
        return (
            "reply" in self._named_roles.values() or not {"passages", "contexts"} & self._named_roles.keys()
        )

    @cached_property
    def _tally(self) -> _Tally:
        return _Tally()

    def metrics(self) -> dict[str, Metric]:
        return {self.name: Metric(share=self.share, higher_is_better=self.higher_is_better)}

    async def prepare(self) -> None:
        for name, role in self._roles.items():
            if role not in _ROLES and header_key(role) not in self._columns:
                raise ConfigError(
                    f"evalkit has nothing for the parameter '{name}' of the metric {self.name}. "
                    f"{suggest(name, [*_ROLES, *self._columns.values()])}"
                )
        if self._needs_answers and not any(case.gold.answers for case in self.setup.cases):
            raise ConfigError(
                f"The metric {self.name} takes the gold answer, and no case has one. Name its column with "
                "benchmark.columns.answer."
            )

    @property
    def _needs_answers(self) -> bool:
        return not {"expected", "answers"}.isdisjoint(self._roles.values())

    def _applies(self, case: Case, reply: Reply) -> bool:
        roles = self._roles.values()
        lacks_passages = ("passages" in roles and reply.passages is None) or (
            "contexts" in roles and not reply.shows_passage_texts
        )
        return not lacks_passages and bool(case.gold.answers or not self._needs_answers)

    def score(self, case: Case, reply: Reply) -> Scores:
        return {self.name: Score(None)} if self._applies(case, reply) else {}

    def _arguments(self, case: Case, reply: Reply) -> dict[str, Any]:
        text = _ReplyText(visible_text(reply, case.gold.answers))
        text.reply = reply
        values = {header_key(name): value for name, value in (case.row or {}).items()} | {
            "reply": text,
            "expected": next(iter(case.gold.answers), None),
            "question": case.question.text,
            "answers": list(case.gold.answers),
            "passages": reply.passages,
            "contexts": [passage.text for passage in reply.passages or ()],
            "case": case,
            "row": dict(case.row or {}),
        }
        return {name: values.get(header_key(role)) for name, role in self._roles.items()}

    def _as_scores(self, value: Any) -> Scores:
        if value is None or isinstance(value, Score):
            return {self.name: value} if value else {}
        if isinstance(value, str) or not hasattr(value, "__float__"):
            raise ConfigError(
                f"The metric {self.name} must return a number, True or False, a Score, or None where it does not "
                f"apply, and gave {describe_value(value)}."
            )
        if not math.isfinite(value):
            raise ValueError(f"its value is {value}")
        return {self.name: Score(float(value))}

    async def assess(self, case: Case, reply: Reply, caller: Caller) -> Scores:
        if not self._applies(case, reply):
            return {}
        tally = self._tally
        try:
            scores = self._as_scores(
                await call_in_thread(partial(self._callable, **self._arguments(case, reply)))
            )
        except ConfigError:
            raise
        except Exception as error:  # the user's code may raise anything
            reason = tally.errors[case.id] = f"The metric {self.name} raised {describe_error(error)}"
            if len(tally.errors) >= min(_HOPELESS, len(self.setup.cases)) and not tally.scored:
                raise ConfigError(f"{reason}. Mend it; the replies so far are saved.") from error
            return {self.name: Score(None, f"{reason}.")}
        tally.scored += 1
        return scores

    def finish(self) -> dict[str, Check]:
        if errors := self._tally.errors:
            cases = sorted(errors)
            self.setup.warn(
                Caution(
                    f"{errors[cases[0]]}, so it has no score on {counted(len(cases), 'case')}: {some(cases)}."
                )
            )
        return {}
