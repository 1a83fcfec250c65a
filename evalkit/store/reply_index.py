"""Where each of a cache's replies stands in its files, so that a run reads only those that it needs."""

import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from evalkit.store.files import write_file

_OFFSET_BITS = 40
_PLACE_BITS = 64  # a place is a file's number, and then an offset in it


class IndexedFile(msgspec.Struct):
    """A file of replies, as it stood when it was last read."""

    name: str
    size: int = 0
    modified_ns: int = 0
    read_to: int = 0
    is_finished: bool = False  # its writer will add nothing


class _Saved(msgspec.Struct):
    files: list[IndexedFile]
    hashes: bytes  # of the keys, in rising order
    places: bytes


def _hash(key: str) -> int:
    return zlib.crc32(key.encode())


class ReplyIndex:
    """The places at which a key may stand. The reader must check the key there, since hashes can collide.

    It starts from `index.bin`, which holds 12 bytes a reply and is only a shortcut: whatever that file lacks,
    or has in an outdated form, is read from the replies again.
    """

    def __init__(self, directory: Path) -> None:
        self._path = directory / "index.bin"
        self._files: list[IndexedFile] = []
        self._hashes, self._places = array("I"), array("Q")
        self._added: dict[int, tuple[int, ...]] = {}  # places by hash
        with suppress(OSError, ValueError):
            self._load()
        # A file that has changed gets a new number, so its old places lead nowhere.
        self._numbers = {file.name: n for n, file in enumerate(self._files) if self._is_unchanged(file)}

    def _load(self) -> None:
        checksum, content = msgspec.msgpack.decode(self._path.read_bytes(), type=tuple[int, memoryview])
        if checksum == zlib.crc32(content):
            saved = msgspec.msgpack.decode(content, type=_Saved)
            self._files = saved.files
            self._hashes, self._places = array("I", saved.hashes), array("Q", saved.places)

    def _is_unchanged(self, file: IndexedFile) -> bool:
        try:
            status = self._path.with_name(file.name).stat()
        except OSError:
            return False
        return (status.st_size, status.st_mtime_ns) == (file.size, file.modified_ns)

    def _is_current(self, number: int) -> bool:
        return self._numbers.get(self._files[number].name) == number

    @property
    def unsaved(self) -> int:
        """How many keys `index.bin` lacks."""
        return len(self._added)

    def file(self, name: str) -> IndexedFile:
        """The record of a file, for its reader to keep up to date."""
        if name not in self._numbers:
            self._numbers[name] = len(self._files)
            self._files.append(IndexedFile(name))
        return self._files[self._numbers[name]]

    def _entry(self, key: str, file: IndexedFile, offset: int) -> tuple[int, int]:
        return _hash(key), self._numbers[file.name] << _OFFSET_BITS | offset

    def add(self, key: str, file: IndexedFile, offset: int) -> None:
        hashed, place = self._entry(key, file, offset)
        self._added[hashed] = (*self._added.get(hashed, ()), place)

    def places(self, key: str) -> Iterator[tuple[IndexedFile, int]]:
        """Each file and offset at which the key may stand."""
        hashed = _hash(key)
        start = bisect_left(self._hashes, hashed)
        saved = self._places[start : bisect_left(self._hashes, hashed + 1, start)]
        for place in (*saved, *self._added.get(hashed, ())):
            number, offset = divmod(place, 1 << _OFFSET_BITS)
            if self._is_current(number):
                yield self._files[number], offset

    def save(self, more: Iterable[tuple[str, IndexedFile, int]] = ()) -> None:
        """Write `index.bin`, with `more` keys, files and offsets. Of two processes that do, either may win."""
        added = ((hashed, place) for hashed, places in self._added.items() for place in places)
        sources = (zip(self._hashes, self._places, strict=True), added, (self._entry(*row) for row in more))
        entries = sorted(hashed << _PLACE_BITS | place for source in sources for hashed, place in source)
        renumbered = {old: new for new, old in enumerate(self._numbers.values())}
        hashes, places = array("I"), array("Q")
        for entry in entries:
            hashed, place = divmod(entry, 1 << _PLACE_BITS)
            number, offset = divmod(place, 1 << _OFFSET_BITS)
            if number in renumbered:
                hashes.append(hashed)
                places.append(renumbered[number] << _OFFSET_BITS | offset)
        files = [self._files[number] for number in renumbered]
        content = msgspec.msgpack.encode(_Saved(files, hashes.tobytes(), places.tobytes()))
        write_file(self._path, msgspec.msgpack.encode((zlib.crc32(content), content)))
