"""The file beside a generated sheet, from which a later command tells the user's edits and deletions."""

from pathlib import Path

import msgspec
from msgspec import Struct

from evalkit.benchmarks.tables.layouts import HISTORY_SUFFIX
from evalkit.errors import ConfigError
from evalkit.generation.records import Task
from evalkit.secrets import redact
from evalkit.store.files import write_file
from evalkit.store.state import FORMAT, check_format


class Written(Struct):
    """A row as it was written, before any edit."""

    question: str
    answer: str
    quotes: tuple[str, ...]
    kind: str
    source: str  # the document that it counts for, which an unanswerable question has too


class History(Struct):
    """All that has been tried for one sheet."""

    format: int = FORMAT
    n: int | None = None
    rows: dict[str, Written] = {}  # by id; one that the sheet lacks was deleted
    last_number: int = 0  # ids are never used twice
    asked: dict[str, list[str]] = {}  # see `Coverage`
    pending: list[Task] = []  # those that a stop left undecided, whose calls may be paid for
    used_ocr: bool = False
    method: str = ""  # a digest of the models and the settings
    corpus: str = ""  # its fingerprint
    tried: dict[str, int] = {}  # by kind, since either of those changed
    dropped: dict[str, int] = {}  # by reason, likewise

    def start_pass(self, method: str, corpus: str) -> None:
        """New documents or a new method get new tries, and a new method may use the excerpts that gave nothing."""
        if (method, corpus) != (self.method, self.corpus):
            self.tried, self.dropped = {}, {}
        if method != self.method:
            kept = {written.question for written in self.rows.values()}
            self.asked = {key: [text for text in own if text in kept] for key, own in self.asked.items()}
            self.pending = []
        self.method, self.corpus = method, corpus


def history_path(sheet: Path) -> Path:
    return sheet.with_name(sheet.name + HISTORY_SUFFIX)


def read_history(sheet: Path) -> History:
    """A sheet's history. It is empty if either file is gone."""
    path = history_path(sheet)
    if not (sheet.exists() and path.exists()):
        return History()
    try:
        history = msgspec.json.decode(path.read_bytes(), type=History)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise ConfigError(
            f"{path} is damaged. Restore it, or delete it: your edits then stay, but deleted rows may come back."
        ) from None
    check_format(history.format, path)
    return history


def write_history(sheet: Path, history: History) -> None:
    write_file(history_path(sheet), redact(msgspec.json.encode(history).decode()))
