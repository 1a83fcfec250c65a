"""Putting a corpus into a space, one document a file. The server's own list says what is left to do."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalkit import progress
from evalkit.documents.formats import format_of
from evalkit.errors import Stopped
from evalkit.records import Corpus, Document
from evalkit.store.files import digest, file_sha256, safe_name
from evalkit.systems.surfsense.client import Client
from evalkit.systems.surfsense.inventory import is_searchable, list_documents

DUPLICATE = "Duplicate content detected"
_BATCH_BYTES = 64 * 2**20
_STATUS_BATCH = 200
_UNFINISHED = ("pending", "processing")
_BACKOFFS_IN_QUEUE = 120  # 30 s by default: an idle worker takes a queued document well within it


@dataclass
class Holdings:
    """Where each of our documents stands on the server."""

    ids: dict[str, int] = field(default_factory=dict)  # documents with equal content share one
    failed: dict[str, str] = field(default_factory=dict)
    duplicates: list[str] = field(default_factory=list)  # the server has their text, under another document
    waiting: list[str] = field(default_factory=list)
    foreign: list[str] = field(default_factory=list)  # the titles of documents that are not the corpus's


def _text(document: Document) -> str:
    return f"# {document.title}\n\n{document.text}" if document.title else document.text


class Uploader:
    """Uploads the documents that a space lacks, and waits for their ingest."""

    def __init__(self, client: Client, space: int, corpus: Corpus) -> None:
        self._client, self._space, self._corpus = client, space, corpus
        self._listed: dict[str, dict[str, Any]] = {}  # by file name

    def _files(self) -> Iterator[tuple[str, Document]]:
        """Each document with its file name. The server knows a file by its name, so the name follows the content."""
        names: dict[str, str] = {}
        for document in self._corpus.documents():
            content = file_sha256(document.path) if document.path else digest(_text(document))
            stem = safe_name(document.id.removesuffix(".pdf").encode("ascii", "ignore").decode())
            suffix = format_of(document.path).suffixes[0] if document.path else ".md"
            yield names.setdefault(content, f"{stem}-{content[:12]}{suffix}"), document

    async def survey(self) -> Holdings:
        self._listed = {row["title"]: row for row in await list_documents(self._client, self._space)}
        return self._holdings()

    def _status(self, name: str) -> dict[str, Any]:
        return self._listed.get(name, {}).get("status") or {}

    def _holdings(self) -> Holdings:
        holdings, ours = Holdings(), set()
        for name, document in self._files():
            ours.add(name)
            status = self._status(name)
            if status.get("state") == "ready":
                holdings.ids[document.id] = self._listed[name]["id"]
            elif status.get("state") != "failed":
                holdings.waiting.append(document.id)
            elif DUPLICATE in (status.get("reason") or ""):
                holdings.duplicates.append(document.id)
            else:
                holdings.failed[document.id] = status.get("reason") or "no reason given"
        holdings.foreign = [
            name for name, row in self._listed.items() if name not in ours and is_searchable(row)
        ]
        return holdings

    async def upload(self, form: dict[str, Any], batch_size: int, patience_s: float) -> Holdings:
        holdings = await self.survey()
        wanted = {*holdings.waiting, *holdings.failed}
        if not wanted:
            return holdings
        names = {name for name, document in self._files() if document.id in wanted}
        inherited = {name for name in names if self._status(name).get("state") in _UNFINISHED}
        await self._send_all(names - inherited, form, batch_size)
        # An earlier run's upload may be in the queue still, or lost from it. Only waiting tells which.
        if inherited and (stalled := await self._wait(names, patience_s, expect_movement=True)):
            await self._send_all(stalled & inherited, form, batch_size)
        if left := await self._wait(names, patience_s):
            raise Stopped(
                f"SurfSense finished none of {len(left)} documents in {patience_s:g} s, such as {min(left)}. "
                "Check that its background worker runs, or raise system.ingest_timeout_s."
            )
        return self._holdings()

    async def _send_all(self, names: set[str], form: dict[str, Any], batch_size: int) -> None:
        batch: dict[str, bytes] = {}
        left = set(names)
        with progress.bar("upload", len(names), "doc", disable=not names) as bar:
            for name, document in self._files():
                if name in left:
                    left.remove(name)
                    batch[name] = document.path.read_bytes() if document.path else _text(document).encode()
                    bar.update()
                if len(batch) >= batch_size or sum(map(len, batch.values())) >= _BATCH_BYTES:
                    await self._send(batch, form)
            await self._send(batch, form)

    async def _send(self, batch: dict[str, bytes], form: dict[str, Any]) -> None:
        if batch:
            files = [
                ("files", (name, content, format_of(Path(name)).media_type))
                for name, content in batch.items()
            ]
            reply = await self._client.ask(
                "POST", "/documents/fileupload", data=form, files=files, absent=413
            )
            if reply:
                await self._poll(reply["document_ids"] + reply["duplicate_document_ids"])
            elif len(batch) > 1:  # find the one that is too large
                for name, content in batch.items():
                    await self._send({name: content}, form)
            else:
                self._listed |= {
                    name: {"status": {"state": "failed", "reason": "too large (HTTP 413)"}} for name in batch
                }
            batch.clear()

    async def _poll(self, ids: list[int]) -> None:
        for start in range(0, len(ids), _STATUS_BATCH):
            some = ",".join(map(str, ids[start : start + _STATUS_BATCH]))
            query = {self._client.dialect.key: self._space, "document_ids": some}
            found = await self._client.ask("GET", "/documents/status", params=query)
            self._listed |= {row["title"]: row for row in found["items"]}

    async def _wait(self, names: set[str], patience_s: float, expect_movement: bool = False) -> set[str]:
        """Wait until all are finished, or none has been for `patience_s`. Returns the unfinished."""
        session, moved_at = self._client.session, time.monotonic()
        idle_s = (
            min(patience_s, _BACKOFFS_IN_QUEUE * session.policy.backoff_s) if expect_movement else patience_s
        )
        with progress.bar("process", len(names), "doc") as bar:
            while True:
                states = {name: self._status(name).get("state") for name in names}
                left = {name for name, state in states.items() if state not in ("ready", "failed")}
                if len(left) < len(names):
                    bar.update(len(names) - len(left))
                    names, moved_at = left, time.monotonic()
                limit_s = patience_s if "processing" in states.values() else idle_s
                if not left or time.monotonic() - moved_at > limit_s:
                    return left
                await session.pause(8 * session.policy.backoff_s)
                await self._poll([self._listed[name]["id"] for name in left if name in self._listed])
