"""`replies.jsonl`: every call's outcome, appended as it ends."""

import os
from pathlib import Path

import msgspec

from evalkit.errors import ConfigError
from evalkit.records import Entry
from evalkit.store.files import AppendLog


def read_entries(path: Path, *, repair: bool = False) -> list[Entry]:
    """Read a journal. A half-written last line is left out and, with `repair`, cut from the file."""
    if not path.exists():
        return []
    decode = msgspec.json.Decoder(Entry).decode
    entries, whole = [], 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if not line.endswith(b"\n"):
                    break
                entries.append(decode(line))
                whole += len(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                if file.read(1):
                    raise ConfigError(
                        f"{path}, line {number} is damaged ({error}). Delete that line, then resume."
                    ) from None
    if repair and whole < path.stat().st_size:
        os.truncate(path, whole)
    return entries


class Journal:
    """The outcome of every call, in memory and appended to a file. With no path, in memory only."""

    def __init__(self, path: Path | None) -> None:
        self.entries = read_entries(path, repair=True) if path else []
        self._log = AppendLog(path) if path else None

    def append(self, entry: Entry) -> None:
        if self._log:
            self._log.append(entry)
        self.entries.append(entry)

    def spent_usd(self) -> float:
        """The reported cost of the replies that were bought, and not reused."""
        return sum(e.reply.usage.cost_usd or 0 for e in self.entries if e.reply and not e.reply.reused)

    def close(self) -> None:
        if self._log:
            self._log.close()


def latest_answers(entries: list[Entry]) -> dict[tuple[str, str | None, int], Entry]:
    """The last answer for each arm, case and repeat, which is the one that counts."""
    return {(entry.arm, entry.case, entry.repeat): entry for entry in entries if entry.kind == "answer"}
