"""`replies.jsonl`: every call's outcome, appended as it ends."""

import os
from pathlib import Path

import msgspec

from evalkit.errors import ConfigError
from evalkit.records import Entry
from evalkit.store.files import AppendLog


def read_entries(path: Path, *, repair: bool = False) -> list[Entry]:
    """All whole rows. A torn last line is left out, and with `repair` cut off."""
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
    def __init__(self, path: Path | None) -> None:
        """With no path, rows are kept in memory only."""
        self.entries = read_entries(path, repair=True) if path else []
        self._log = AppendLog(path) if path else None

    def append(self, entry: Entry) -> None:
        if self._log:
            self._log.append(entry)
        self.entries.append(entry)

    def close(self) -> None:
        if self._log:
            self._log.close()


def latest_answers(entries: list[Entry]) -> dict[tuple[str, str | None, int], Entry]:
    """The answer that counts, by arm, case and repeat."""
    return {(entry.arm, entry.case, entry.repeat): entry for entry in entries if entry.kind == "answer"}
