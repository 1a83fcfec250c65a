"""Replies that were paid for, kept so that no run pays for them again."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from evalkit.records import Reply
from evalkit.store.claims import Claims
from evalkit.store.files import AppendLog
from evalkit.store.masked import masked_reply, unmasked
from evalkit.store.reply_index import IndexedFile, ReplyIndex

_LAST_ROW: tuple[str, dict[str, str]] = ("", {})  # says that the file's writer has finished
_MOST_UNINDEXED = 2000  # replies; reading so many again is quicker than rewriting a large index
_MOST_OPEN_FILES = 16
_DAMAGE = (msgspec.DecodeError, UnicodeDecodeError)  # a damaged line is only a miss


class ReplyCache:
    """The stored replies of one model or service, by key. The newest reply under a key is the one that counts.

    Each process appends to a file of its own, and `claims` a key while it buys the reply. A reply stays on
    disk until it is asked for.
    """

    _decode_key = msgspec.json.Decoder(tuple[str, msgspec.Raw]).decode
    _decode_row = msgspec.json.Decoder(tuple[str, Reply]).decode

    def __init__(self, directory: Path) -> None:
        self.claims = Claims(directory / "claims.lock")
        self._directory = directory
        self._own = f"{uuid.uuid4().hex}.jsonl"
        self._log: AppendLog | None = None
        self._written = 0
        self._index = ReplyIndex(directory)
        self._seen = {self._own}
        self._unfinished: list[IndexedFile] = []
        self._readers: dict[str, BinaryIO] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have written since the last look."""
        try:
            names = os.listdir(self._directory)  # noqa: PTH208 - it runs for every call
        except FileNotFoundError:
            return
        if not self._seen.issuperset(names):
            new = [self._index.file(name) for name in set(names) - self._seen if name.endswith(".jsonl")]
            self._unfinished += [file for file in new if not file.is_finished]
            self._seen.update(names)
        if self._unfinished:
            for file in self._unfinished:
                with suppress(FileNotFoundError):
                    for row in self._new_rows(file):
                        self._index.add(*row)
            self._unfinished = [file for file in self._unfinished if not file.is_finished]

    def _new_rows(self, file: IndexedFile) -> Iterator[tuple[str, IndexedFile, int]]:
        """The key and place of each reply that the file has gained."""
        path = self._directory / file.name
        status = path.stat()
        if status.st_size == file.size:
            return
        with path.open("rb") as lines:
            lines.seek(file.read_to)
            for line in lines:
                if not line.endswith(b"\n"):  # torn, or still being written
                    break
                offset, file.read_to = file.read_to, file.read_to + len(line)
                try:
                    key, _ = self._decode_key(line)
                except _DAMAGE:
                    continue
                if key:
                    yield key, file, offset
                else:
                    file.is_finished = True
        file.size, file.modified_ns = status.st_size, status.st_mtime_ns

    def get(self, key: str) -> Reply | None:
        newest, newest_age = None, (-1.0, 0, 0)
        for file, offset in self._index.places(key):
            try:
                stored_key, reply = self._decode_row(self._line_at(file.name, offset))
            except (FileNotFoundError, *_DAMAGE):
                continue
            # Format 1's release wrote no time, so its replies count as the oldest, in the order of their files.
            age = (reply.stored_at or 0.0, file.modified_ns, offset)
            if stored_key == key and age > newest_age:
                newest, newest_age = reply, age
        return newest and unmasked(newest)

    def _line_at(self, name: str, offset: int) -> bytes:
        if name not in self._readers:
            if len(self._readers) >= _MOST_OPEN_FILES:
                self._readers.pop(next(iter(self._readers))).close()
            self._readers[name] = (self._directory / name).open("rb")
        self._readers[name].seek(offset)
        return self._readers[name].readline()

    def put(self, key: str, reply: Reply) -> None:
        self._log = self._log or AppendLog(self._directory / self._own)
        self._log.append((key, msgspec.structs.replace(masked_reply(reply), stored_at=time.time())))
        self._written += 1

    def close(self) -> None:
        self.claims.close()
        while self._readers:
            self._readers.popitem()[1].close()
        if self._log:
            with suppress(OSError):  # without it, readers only go on looking at the file
                self._log.append(_LAST_ROW)
            self._log.close()
        if self._written + self._index.unsaved > _MOST_UNINDEXED:
            with suppress(OSError):  # without it, the next run only starts more slowly
                self._index.save(self._new_rows(self._index.file(self._own)) if self._log else ())
