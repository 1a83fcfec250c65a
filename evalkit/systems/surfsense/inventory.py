"""Whether a space holds the corpus and nothing else. The agent can write there, and so can a person."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Any

from evalkit.errors import Stopped, some
from evalkit.systems.surfsense.client import Client

Row = dict[str, Any]
_PAGE = 500
_DELETION_WAIT_S = 300


async def list_documents(client: Client, space: int) -> list[Row]:
    """Every document in a space."""
    rows: list[Row] = []
    page, more = 0, True
    while more:
        query = {client.dialect.key: space, "page": page, "page_size": _PAGE}
        found = await client.ask("GET", "/documents", params=query)
        rows += found["items"]
        page, more = page + 1, found["has_more"]
    return rows


def is_searchable(row: Row) -> bool:
    """False for a document that failed; one that is pending may be ready at any moment."""
    return (row.get("status") or {}).get("state") != "failed"


def is_agents_note(row: Row) -> bool:
    """True for a file that the agent wrote into the space."""
    return row.get("document_type") == "NOTE" and "virtual_path" in (row.get("document_metadata") or {})


def titles(rows: Iterable[Row]) -> str:
    """The first few titles, for a message."""
    return some(sorted(row["title"] for row in rows), 10)


class Inventory:
    """A space's documents as ingest left them. `is_ours`: evalkit made the space, and may delete in it."""

    def __init__(self, client: Client, space: int, is_ours: bool, warn: Callable[[str], None]) -> None:
        self._client, self._space, self._is_ours, self._warn = client, space, is_ours, warn
        self._expected: dict[int, Row] = {}
        self._undoing = asyncio.Lock()
        self.writes = 0  # by turns, and since undone

    async def _listed(self) -> dict[int, Row]:
        return {
            row["id"]: row for row in await list_documents(self._client, self._space) if is_searchable(row)
        }

    async def take(self, corpus_ids: set[int]) -> list[Row]:
        """Delete what an agent wrote earlier, and remember the rest. Returns those that are not the corpus's."""
        await self._delete_notes(corpus_ids, "an earlier run")
        self._expected = await self._listed()
        return [row for number, row in self._expected.items() if number not in corpus_ids]

    async def undo_write(self) -> None:
        async with self._undoing:
            try:
                await self._delete_notes(set(self._expected), "this run")
            finally:
                self.writes += 1

    def was_written_since(self, writes: int) -> bool:
        return self.writes != writes or self._undoing.locked()

    async def _delete_notes(self, kept: set[int], when: str) -> None:
        listed = await self._listed() if self._is_ours else {}
        notes = {number: row for number, row in listed.items() if number not in kept and is_agents_note(row)}
        if notes:
            self._warn(
                f"In {when}, SurfSense's agent wrote {titles(notes.values())} into the space. It was deleted."
            )
            await self._delete(set(notes))

    async def _delete(self, numbers: set[int]) -> None:
        """Deletion is queued, so wait until they are gone."""
        session, deadline = self._client.session, time.monotonic() + _DELETION_WAIT_S
        for number in numbers:
            await self._client.ask("DELETE", f"/documents/{number}", absent=404)
        while numbers & (await self._listed()).keys():
            if time.monotonic() > deadline:
                raise Stopped(
                    f"SurfSense has not deleted a document in {_DELETION_WAIT_S} s. Is its worker running?"
                )
            await session.pause(4 * session.policy.backoff_s)

    async def changes(self) -> list[str]:
        """How the space now differs from what `take` found."""
        before, now = self._expected, await self._listed()
        edited = {
            n
            for n in before.keys() & now.keys()
            if before[n].get("content_hash") != now[n].get("content_hash")
        }
        found = {
            "gained": [now[number] for number in now.keys() - before.keys()],
            "lost": [before[number] for number in before.keys() - now.keys()],
            "had changes made to": [now[number] for number in edited],
        }
        if edited and self._is_ours:  # otherwise every later run would take them for the corpus's
            await self._delete(edited)
        return [
            f"During the run, the space {change} {titles(rows)}." for change, rows in found.items() if rows
        ]
