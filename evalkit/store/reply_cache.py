"""Replies that were paid for, kept so that no run pays for them again."""

import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from evalkit.records import Reply
from evalkit.store.files import AppendLog


class ReplyCache:
    """The stored replies of one model or service, by key. Each process appends to a file of its own."""

    _decode = msgspec.json.Decoder(tuple[str, msgspec.Raw]).decode
    _decode_reply = msgspec.json.Decoder(Reply).decode

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._own = directory / f"{uuid.uuid4().hex}.jsonl"
        self._log: AppendLog | None = None
        self._replies: dict[str, msgspec.Raw] = {}
        self._read_to: dict[Path, int] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what other jobs have written since the last look."""
        for path in sorted(self._directory.glob("*.jsonl")):
            start = self._read_to.get(path, 0)
            if path == self._own or path.stat().st_size == start:
                continue
            with path.open("rb") as file:
                file.seek(start)
                for line in file:
                    if line.endswith(b"\n"):  # otherwise torn, or still being written
                        start += len(line)
                        with suppress(msgspec.DecodeError):  # a damaged line is only a miss
                            self._replies.setdefault(*self._decode(line))
            self._read_to[path] = start

    def get(self, key: str) -> Reply | None:
        stored = self._replies.get(key)
        try:
            return None if stored is None else self._decode_reply(stored)
        except msgspec.DecodeError:
            return None

    def put(self, key: str, reply: Reply) -> None:
        self._log = self._log or AppendLog(self._own)
        self._log.append((key, reply))

    def close(self) -> None:
        if self._log:
            self._log.close()
