"""Replies that were produced elsewhere."""

from functools import cached_property
from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from evalkit.benchmarks.files import expecting
from evalkit.benchmarks.sheets import SUFFIXES, SheetReader
from evalkit.calls import Estimate
from evalkit.cells import as_text, header_key, structured
from evalkit.errors import ConfigError
from evalkit.records import Failure, Passage, Question, Reply, Usage
from evalkit.settings import UserPath
from evalkit.store.files import file_sha256
from evalkit.store.trec import read_run, trec_id
from evalkit.systems.base import System, Turn

_KNOWN = (
    "id",
    "reply",
    "task",
    "repeat",
    "passages",
    "citations",
    "input_tokens",
    "output_tokens",
    "cost_usd",
    "latency_s",
)
_COLUMNS = {header_key(name): name for name in _KNOWN}


def _optional(row: dict[str, Any], key: str, kind: Any) -> Any:
    return None if row.get(key) in (None, "") else msgspec.convert(structured(row[key]), kind, strict=False)


def _reply(row: dict[str, Any]) -> Reply:
    usage = Usage(
        _optional(row, "input_tokens", int),
        _optional(row, "output_tokens", int),
        None,
        _optional(row, "cost_usd", float),
    )
    return Reply(
        as_text(row.get("reply") if "passages" in row else row["reply"]),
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
    encoding: str = "utf-8"

    uses_model: ClassVar[bool] = False

    def describe(self) -> str:
        return f"replies recorded in {self.path.name}"

    def preflight(self) -> None:
        if not self.path.is_file():
            raise ConfigError(f"{self.path} is not a file. A recording has rows of id and reply.")

    def origin(self) -> str | None:
        return file_sha256(self.path) if self.path.is_file() else None

    def shows_passages(self) -> bool:
        return any(reply.passages is not None for reply in self._replies.values())

    @property
    def _is_trec_run(self) -> bool:
        return self.role.task == "search" and self.path.suffix.lower() not in set(SUFFIXES) - {".tsv"}

    @cached_property
    def _replies(self) -> dict[tuple[str, int], Reply]:
        if self._is_trec_run:
            return {
                (query, 0): Reply(passages=found, reused=True) for query, found in read_run(self.path).items()
            }
        replies: dict[tuple[str, int], Reply] = {}
        with expecting(self.path, "a recording, with rows of id and reply"):
            for _, cells in SheetReader(["reply", "id"], "system", self.encoding).rows(self.path):
                row = {_COLUMNS.get(header_key(key), key): value for key, value in cells.items()}
                name = f"{row['task']}/{row['id']}" if row.get("task") else str(row["id"])
                key = (name, _optional(row, "repeat", int) or 0)
                if key in replies:
                    raise ConfigError(
                        f"{self.path} has two replies for '{name}'. Keep one, or number them by repeat."
                    )
                replies[key] = _reply(row)
                replies.setdefault((str(row["id"]), key[1]), replies[key])
        return replies

    async def search(self, question: Question, turn: Turn) -> Reply | Failure:
        reply = self._replies.get((question.id, turn.caller.repeat))
        if self._is_trec_run:  # a run lists nothing for a query that found nothing
            reply = self._replies.get((trec_id(question.id), 0), Reply(passages=[], reused=True))
        if reply is None or reply.passages is None:
            return Failure(f"{self.path.name} has no passages for this case.", permanent=True)
        return replace(reply, passages=reply.passages[: self.top_k])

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
