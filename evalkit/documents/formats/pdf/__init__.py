"""PDF files. PyMuPDF is slow to import and not thread-safe, so its modules load only where they are used."""

import asyncio
from functools import cache
from importlib.metadata import version
from pathlib import Path

from evalkit.documents.formats.base import Format
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Extracted
from evalkit.documents.workers import Workers
from evalkit.store.files import digest

_PICTURES_REVISION = 2  # raise it when only pictures are found differently
_PAGES_PER_TASK = 12
_version = cache(version)


def _read_pages(path: Path, start: int, stop: int, ingest: Ingest, pictures: Path) -> tuple[Extracted, int]:
    from evalkit.documents.formats.pdf.text_layer import read_pages

    return read_pages(path, start, stop, ingest, pictures)


class Pdf(Format):
    """Reads the text layer and the pictures, with a long file's pages spread over all the workers."""

    name = "PDF"
    suffixes = (".pdf",)
    media_type = "application/pdf"
    has_pages = True
    renders_pages = True

    def settings_key(self, ingest: Ingest) -> str:
        sizes = (ingest.min_picture_px, ingest.reads_pictures and ingest.max_picture_px)
        revision = (self.revision, _PICTURES_REVISION) if ingest.reads_pictures else self.revision
        return digest(revision, ingest.parser, _version(ingest.parser), ingest.mode, sizes)

    async def extract(self, path: Path, ingest: Ingest, pictures: Path, workers: Workers) -> Extracted:
        async def part(start: int) -> tuple[Extracted, int]:
            return await workers.run(_read_pages, path, start, start + _PAGES_PER_TASK, ingest, pictures)

        first, count = await part(0)
        rest = await asyncio.gather(*map(part, range(_PAGES_PER_TASK, count, _PAGES_PER_TASK)))
        parts = [first, *(extracted for extracted, _ in rest)]
        broken = next((extracted for extracted in parts if extracted.error), None)
        pages = [page for extracted in parts for page in extracted.pages]
        return broken or Extracted(pages, repaired=any(extracted.repaired for extracted in parts))

    async def needs_repair(self, path: Path, workers: Workers) -> bool:
        opened, _ = await workers.run(_read_pages, path, 0, 0, Ingest(), Path())
        return bool(opened.repaired)

    def render_page(self, path: Path, number: int, longest_px: int, suffix: str) -> bytes:
        from evalkit.documents.formats.pdf.pictures import render_page

        return render_page(path, number, longest_px, suffix)
