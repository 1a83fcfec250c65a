"""What systems that run elsewhere have in common."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, ClassVar

from evalkit.calls import Call, Estimate, Wire
from evalkit.records import Failure, Question, Reply
from evalkit.store.files import digest
from evalkit.systems.base import System, Turn
from evalkit.templates import question_values


class Live(System):
    """It may change at any time, so its replies are reused only under a `version` that the user states."""

    version: str | None = None

    remembers: ClassVar[bool] = True

    def identity(self) -> Any:
        """What shapes its replies, besides its settings and the question."""
        return self.role.model.name

    def may_have_changed(self) -> bool:
        return self.version is None

    def values(self, question: Question, turn: Turn) -> dict[str, Any]:
        """What a request's template, or a function's parameter, can name."""
        pairs = ((("user", asked), ("assistant", answered)) for asked, answered in turn.history)
        return question_values(question) | {
            "prompt": question.prompt,
            "scope": list(question.scope),
            "conversation": turn.session,
            "turn": len(turn.history) + 1,
            "history": [{"role": role, "content": text} for pair in pairs for role, text in pair],
            "top_k": self.depth,
            "model": self.role.model.name,
        }

    @cached_property
    def _shelf(self) -> str:
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude={"page_offset"})
        return digest(type(self).__name__, settings, self.role.task, self.depth, self.identity())

    def _key(self, question: Question, turn: Turn) -> str | None:
        # A reused turn would be missing from the server's own memory of the conversation.
        reusable = self.version is not None and question.conversation is None
        return digest(self._shelf, question, turn.caller.repeat) if reusable else None

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        return turn.caller.already_counted(self._shelf, self._key(question, turn)) or Estimate(
            calls=1, unpriced=1
        )

    async def call(
        self,
        server: str,
        attempt: Callable[[Wire], Awaitable[Reply]],
        question: Question,
        turn: Turn,
        bills_failures: bool = False,
    ) -> Reply | Failure:
        stateful = question.conversation is not None
        return await turn.caller.send(
            Call(
                server,
                attempt,
                self._shelf,
                self._key(question, turn),
                stateful=stateful,
                bills_failures=bills_failures,
            )
        )
