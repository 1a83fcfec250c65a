"""The data of a page's cases, compressed: inside the page while that stays small enough to mail, or else beside it."""

import base64
import gzip
import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from evalkit.settings import relative_path
from evalkit.store.gold_pages import FOLDER, read_gold_pages
from evalkit.views.viewer.case_chunks import CHUNK_SIZE, chunks
from evalkit.views.viewer.case_index import case_index
from evalkit.views.viewer.columns import CaseSet

MOST_BYTES_INSIDE = 15 * 2**20
_COMPRESSION = 3  # a quick level, since every run writes a page
_NAME_LENGTH = 16


def folder_beside(page: Path) -> Path:
    """Where a page that is too large keeps its cases."""
    return page.with_name(f"{page.stem}_cases")


class Parts:
    """Collects the parts of one page. A part is named by its content, so a page never reads another's."""

    def __init__(self, page: Path) -> None:
        self._page, self._folder = page, folder_beside(page)
        self._size = 0
        self._beside: set[str] = set()
        self.inside: dict[str, str] = {}  # as Base64, by name

    @property
    def folder(self) -> str | None:
        """The name of the folder beside the page, if the parts are there."""
        return self._folder.name if self._beside else None

    def add(self, value: Any) -> str:
        """Store a JSON value, and return its name."""
        packed = gzip.compress(msgspec.json.encode(value), _COMPRESSION, mtime=0)
        name, text = hashlib.sha256(packed).hexdigest()[:_NAME_LENGTH], base64.b64encode(packed).decode()
        self.inside[name] = text
        self._size += len(text)
        if self._size > MOST_BYTES_INSIDE:
            self._move_out()
        return name

    def _move_out(self) -> None:
        # As scripts, since a page that is opened from a file may not fetch another.
        self._folder.mkdir(parents=True, exist_ok=True)
        for name, text in self.inside.items():
            (self._folder / f"{name}.js").write_text(f'evalkitPart("{name}", "{text}");\n', encoding="ascii")
        self._beside.update(self.inside)
        self.inside.clear()

    def add_picture(self, file: Path) -> dict[str, str]:
        """Where the page finds a picture: in a part if there is room for it, or else at its path."""
        if file.name not in self.inside and self._size + 4 * file.stat().st_size // 3 <= MOST_BYTES_INSIDE:
            self.inside[file.name] = base64.b64encode(file.read_bytes()).decode()
            self._size += len(self.inside[file.name])
        if file.name in self.inside:
            return {"part": file.name}
        return {"path": relative_path(file, self._page.parent)}

    def remove_stale(self) -> None:
        """Delete what an earlier page had beside it."""
        for file in self._folder.glob(f"{'[0-9a-f]' * _NAME_LENGTH}.js"):
            if file.stem not in self._beside:
                file.unlink()
        with suppress(OSError):  # it is in use, or holds a file of the user's, or was never there
            self._folder.rmdir()


def pack(case_sets: list[CaseSet], parts: Parts) -> list[dict[str, Any]]:
    """Add each set's cases to the parts, and return what the page needs in order to find them."""
    pages = [read_gold_pages(cases.run.path) for cases in case_sets]
    packed = []
    for cases, own in zip(case_sets, pages, strict=True):
        state = cases.run.state
        names = [(parts.add(chunk.texts), parts.add(chunk.details)) for chunk in chunks(cases, own)]
        metrics = {name: metric for column in cases.columns for name, metric in column.state.metrics.items()}
        packed.append(
            {
                "title": cases.title,
                "noun": cases.noun,
                "note": cases.note,
                "count": len(cases.run.cases),
                "metric": state.primary,
                "shares": [name for name, metric in metrics.items() if metric.share],
                "isAudit": bool(state.metrics[state.primary].outcome),
                "columns": [
                    {"name": column.name, "label": column.label, "description": column.arm.description}
                    for column in cases.columns
                ],
                "index": parts.add(case_index(cases)),
                "chunkSize": CHUNK_SIZE,
                "chunks": names,
            }
        )
    # The pictures come last, since they get only the room that is left.
    for cases, own, found in zip(case_sets, pages, packed, strict=True):
        drawn = dict.fromkeys(page.file for listed in own.values() for page in listed if page.file)
        files = (cases.run.path / FOLDER / Path(name).name for name in drawn)
        found["pictures"] = {file.name: parts.add_picture(file) for file in files if file.is_file()}
    return packed
