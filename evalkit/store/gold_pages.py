"""`gold_pages/`: small pictures of the pages that hold the cases' evidence, for the report's page."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from evalkit.store.files import write_json

FOLDER = "gold_pages"
_INDEX = "index.json"


class GoldPage(msgspec.Struct, array_like=True):
    """A page with evidence, and the name of its picture in the folder. None if it was not drawn."""

    document: str
    page: int | None  # None for an image that comes with the question
    file: str | None


GoldPages = dict[str, list[GoldPage]]
"""By case."""


def read_gold_pages(run: Path) -> GoldPages:
    """Those of a run folder. Empty if it has none, or if they were deleted to save room."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((run / FOLDER / _INDEX).read_bytes(), type=GoldPages)
    return {}


def write_gold_pages(run: Path, pages: GoldPages, pictures: Iterable[Path]) -> None:
    """Replace those of a run folder."""
    shutil.rmtree(run / FOLDER, ignore_errors=True)
    if pages:
        write_json(run / FOLDER / _INDEX, pages)
        for picture in pictures:
            shutil.copyfile(picture, run / FOLDER / picture.name)


def merge_gold_pages(shards: list[Path], merged: Path) -> None:
    """Give the merged copy of some shards the pages of all of them."""
    if merged.resolve() in map(Path.resolve, shards):  # it is being reported again, onto itself
        return
    pages = {case: own for shard in shards for case, own in read_gold_pages(shard).items()}
    write_gold_pages(merged, pages, [file for shard in shards for file in (shard / FOLDER).glob("*.jpeg")])
