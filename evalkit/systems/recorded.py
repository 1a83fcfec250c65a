"""Replies that were produced elsewhere."""

from functools import cached_property
from typing import Any, ClassVar

import msgspec

from evalkit.benchmarks.files import expecting, json_lines
from evalkit.calls import Estimate
from evalkit.errors import ConfigError
from evalkit.records import Failure, Passage, Question, Reply, Usage
from evalkit.settings import UserPath
from evalkit.store.files import file_sha256
from evalkit.systems.base import System, Turn


def _optional(row: dict[str, Any], key: str, kind: Any) -> Any:
    return None if row.get(key) in (None, "") else msgspec.convert(row[key], kind, strict=False)


def _reply(row: dict[str, Any]) -> Reply:
    usage = Usage(
        _optional(row, "input_tokens", int),
        _optional(row, "output_tokens", int),
        None,
        _optional(row, "cost_usd", float),
    )
    return Reply(
        "" if row["reply"] is None else str(row["reply"]),
        _optional(row, "passages", list[Passage]),
        _optional(row, "citations", list[Passage]),
        {key: value for key, value in row.items() if key not in ("id", "reply", "passages", "citations")}
        or None,
        usage,
        _optional(row, "latency_s", float),
        reused=True,
    )


class Recorded(System):
    path: UserPath

    uses_model: ClassVar[bool] = False

    def describe(self) -> str:
        return f"replies recorded in {self.path.name}"

    def preflight(self) -> None:
        if not self.path.is_file():
            raise ConfigError(f"{self.path} is not a file. A recording has rows of id and reply.")

    @cached_property
    def _replies(self) -> dict[tuple[str, int], Reply]:
        replies: dict[tuple[str, int], Reply] = {}
        with expecting(self.path, "a recording, with rows of id and reply"):
            for row in json_lines(self.path):
                name = f"{row['task']}/{row['id']}" if row.get("task") else str(row["id"])
                key = (name, _optional(row, "repeat", int) or 0)
                if key in replies:
                    raise ConfigError(
                        f"{self.path} has two replies for '{name}'. Keep one, or number them by repeat."
                    )
                replies[key] = _reply(row)
                replies.setdefault((str(row["id"]), key[1]), replies[key])
        return replies

    async def survey(self) -> Estimate:
        self.preflight()
        if not self._replies:
            raise ConfigError(f"{self.path} holds no reply.")
        self.setup.state.facts["sha256"] = file_sha256(self.path)
        return Estimate()

    async def estimate(self, question: Question, turn: Turn) -> Estimate:
        return Estimate(paid=1)

    async def answer(self, question: Question, turn: Turn) -> Reply | Failure:
        reply = self._replies.get((question.id, turn.caller.repeat))
        if reply is None or not reply.text.strip():
            return Failure(f"{self.path.name} has no reply for this case.", permanent=True)
        return reply
