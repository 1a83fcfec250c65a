"""Tickets: the records of batches that were given to a provider, by which their results are collected."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from evalkit.errors import DamagedFile
from evalkit.store.data import Store
from evalkit.store.files import write_json


class Ticket(Struct):
    """One batch. It is saved before the batch is submitted, and again with the id that the provider gives it."""

    name: str
    model: str  # a fingerprint of the model's address and settings
    cache: str  # the reply cache that its replies go in
    created_at: float  # in Unix time
    attempts: dict[str, int]  # by each request's cache key: its number in the run's log of attempts
    id: str | None = None

    def custom_id(self, key: str) -> str:
        """A request's id in the batch. It has the ticket's name, so another batch's result cannot pass for it."""
        return f"{self.name}-{key}"


class Tickets:
    """A run keeps its tickets, to resume by. The data store has the uncollected ones too, for other runs."""

    def __init__(self, store: Store, run: Path | None) -> None:
        self._store, self._run = store, run

    def _shared_folder(self, cache: str) -> Path:
        return self._store.path("replies", cache, "batches")

    def own_path(self, ticket: Ticket) -> Path | None:
        return self._run and self._run / "batches" / f"{ticket.name}.json"

    def save(self, ticket: Ticket) -> None:
        if own := self.own_path(ticket):
            write_json(own, ticket)
        write_json(self._shared_folder(ticket.cache) / f"{ticket.name}.json", ticket)

    def close(self, ticket: Ticket) -> None:
        """Tell other runs that there is nothing more to collect."""
        (self._shared_folder(ticket.cache) / f"{ticket.name}.json").unlink(missing_ok=True)

    def own(self) -> list[Ticket]:
        return list(_read(self._run / "batches")) if self._run else []

    def uncollected(self, cache: str) -> list[Ticket]:
        """Those of any run whose replies are still to reach this cache."""
        return list(_read(self._shared_folder(cache)))


def _read(folder: Path) -> Iterator[Ticket]:
    for path in sorted(folder.glob("*.json")):
        try:
            with suppress(FileNotFoundError):  # another process has just collected it
                yield msgspec.json.decode(path.read_bytes(), type=Ticket)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise DamagedFile(
                f"{path} is cut off or damaged. Restore it, or delete it to buy its requests again."
            ) from None
