"""Reading a corpus's PDFs, each step cached by content and settings."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path

import msgspec

from evalkit import progress
from evalkit.calls import Calls, run_all
from evalkit.documents import workers
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Extracted, Page, Picture
from evalkit.errors import some
from evalkit.models.base import Attachment
from evalkit.records import Failure
from evalkit.store.files import digest, file_sha256, write_file

_REVISION = 1  # raise it when extraction gives different text
_PICTURES_REVISION = 2  # the same, when only pictures are found differently
_PAGES_PER_TASK = 12
_STAMP_CHARS = 40
_PAGE_IMAGE_PX = 1400
_version = lru_cache(version)


class Reader:
    def __init__(
        self,
        pdfs: dict[str, Path],
        calls: Calls,
        rebuild: bool = False,
        warn: Callable[[str], None] = progress.say,
    ) -> None:
        self._rebuild, self._warn = rebuild, warn
        self.pdfs = pdfs
        self.unreadable: dict[str, str] = {}
        self.work: Counter[str] = Counter()  # what was done now, not found in the store
        self._calls, self._store = calls, calls.store
        self._workers = workers.Workers()
        self._extracted: dict[tuple[str, str], Extracted] = {}

    async def extract(self, ingest: Ingest, names: Iterable[str] | None = None) -> dict[str, list[Page]]:
        """The pages of each readable PDF. The others are noted in `unreadable`."""
        names = [name for name in (self.pdfs if names is None else names) if name in self.pdfs]
        settings = self.settings_key(ingest) if names else ""
        wanted = [name for name in names if (name, settings) not in self._extracted]
        missing = sum(not self._cache(name, settings).exists() for name in wanted)
        if wanted:
            with progress.bar("extract", len(wanted), "pdf", disable=not missing) as bar:

                async def one(name: str) -> None:
                    self._calls.go_on()
                    self._extracted[name, settings] = await self._extract(name, ingest, settings)
                    bar.update()

                await run_all(wanted, one, 2 * self._workers.count)
        found = {name: self._extracted[name, settings] for name in names}
        self.unreadable |= {name: document.error for name, document in found.items() if document.error}
        for name in (name for name in wanted if found[name].repaired):
            self._warn(
                f"{name} is damaged, as a broken download is, and was repaired to be read. Pages may be missing: "
                f"{sum(bool(page.text.strip()) for page in found[name].pages)} have text. Fetch it again."
            )
        return {name: document.pages for name, document in found.items() if not document.error}

    def is_extracted(self, ingest: Ingest) -> bool:
        settings = self.settings_key(ingest)
        return all(self._cache(name, settings).exists() for name in self.pdfs)

    def settings_key(self, ingest: Ingest) -> str:
        sizes = (ingest.min_picture_px, ingest.reads_pictures and ingest.max_picture_px)
        revision = (_REVISION, _PICTURES_REVISION) if ingest.reads_pictures else _REVISION
        return digest(revision, ingest.parser, _version(ingest.parser), ingest.mode, sizes)

    def _cache(self, name: str, settings: str) -> Path:
        return self._store.path("extracted", f"{digest(file_sha256(self.pdfs[name]), settings)}.json")

    async def _extract(self, name: str, ingest: Ingest, settings: str) -> Extracted:
        cache = self._cache(name, settings)
        if self._rebuild or not cache.exists():
            async with self._store.lock(cache.stem):
                if self._rebuild or not cache.exists():
                    write_file(cache, msgspec.json.encode(await self._parse(self.pdfs[name], ingest)))
                    self.work["documents_extracted"] += 1
        extracted = msgspec.json.decode(cache.read_bytes(), type=Extracted)
        if extracted.repaired is None and not extracted.error:  # stored by a release that did not look
            opened, _ = await self._parse_pages(self.pdfs[name], ingest, 0, 0)
            extracted.repaired = bool(opened.repaired)
            write_file(cache, msgspec.json.encode(extracted))
        return extracted

    async def _parse_pages(self, path: Path, ingest: Ingest, start: int, stop: int) -> tuple[Extracted, int]:
        pictures = self._store.path("pictures")
        return await self._workers.run(workers.parse, path, start, stop, ingest.model_dump(), pictures)

    async def _parse(self, path: Path, ingest: Ingest) -> Extracted:
        async def part(start: int) -> tuple[Extracted, int]:
            return await self._parse_pages(path, ingest, start, start + _PAGES_PER_TASK)

        first, count = await part(0)
        rest = await asyncio.gather(*map(part, range(_PAGES_PER_TASK, count, _PAGES_PER_TASK)))
        parts = [first, *(extracted for extracted, _ in rest)]
        broken = next((extracted for extracted in parts if extracted.error), None)
        pages = [page for extracted in parts for page in extracted.pages]
        return broken or Extracted(pages, repaired=any(extracted.repaired for extracted in parts))

    def name_scans(self, pages: dict[str, list[Page]], picture_texts: Collection[str], remedy: str) -> None:
        """Warn of each PDF that gave no text, or whose pictured pages gave none.

        `picture_texts` are the files of the pictures that OCR or a model did get text from.
        """
        for name, listed in pages.items():
            # A scanner may stamp a few words on every page.
            is_stamped = all(page.illustrated and len(page.text.strip()) <= _STAMP_CHARS for page in listed)
            stamp = _STAMP_CHARS if is_stamped else 0
            empty = [
                (number, page)
                for number, page in enumerate(listed, 1)
                if len(page.text.strip()) <= stamp
                and not any(picture.file in picture_texts for picture in page.pictures)
            ]
            scanned = [str(number) for number, page in empty if page.illustrated]
            if len(empty) == len(listed):
                self._warn(
                    f"{name} has no text, or only a stamp, on each of its {len(listed)} pages. {remedy}"
                )
            elif scanned:
                self._warn(f"{name} has pages with a picture and no text: {some(scanned, 10)}. {remedy}")

    def _ocr_caches(self, pictures: Iterable[Picture]) -> dict[str, Path]:
        files = (picture.file for picture in pictures if picture.needs_ocr)
        return {file: self._store.path("ocr", _version("rapidocr"), f"{file}.txt") for file in files}

    def lacks_ocr(self, pictures: Iterable[Picture]) -> bool:
        return not all(cache.exists() for cache in self._ocr_caches(pictures).values())

    async def recognise(self, pictures: Iterable[Picture]) -> dict[str, str]:
        """OCR text, by picture file."""
        caches = self._ocr_caches(pictures)
        if missing := [file for file, cache in caches.items() if not cache.exists()]:
            with progress.bar("ocr", len(missing), "picture") as bar:

                async def one(file: str) -> None:
                    self._calls.go_on()
                    async with self._store.lock(f"ocr-{file[:3]}"):
                        if not caches[file].exists():
                            text = await self._workers.run(
                                workers.recognise, self._store.path("pictures", file)
                            )
                            write_file(caches[file], text)
                            self.work["pictures_recognised"] += 1
                    bar.update()

                await run_all(missing, one, self._workers.count + 1)
        return {file: cache.read_text(encoding="utf-8") for file, cache in caches.items()}

    def failure(self, names: Collection[str]) -> Failure | None:
        """Why a question about these documents cannot be answered, if one of them is unreadable."""
        for name in names:
            if name in self.unreadable:
                return Failure(f"{name} cannot be read: {self.unreadable[name]}.", permanent=True)
        return None

    def picture(self, picture: Picture) -> Attachment:
        path = self._store.path("pictures", picture.file)
        return Attachment(f"image/{path.suffix[1:]}", picture.file, path.read_bytes)

    def page_image(self, name: str, number: int) -> Attachment:
        key = digest(file_sha256(self.pdfs[name]), number, _PAGE_IMAGE_PX)
        return Attachment("image/jpeg", key, partial(self.render, name, number, "jpeg"))

    def render(self, name: str, number: int, suffix: str) -> bytes:
        from evalkit.documents.pictures import render_page

        cache = self._store.path(
            "pages", f"{file_sha256(self.pdfs[name])}-{number}-{_PAGE_IMAGE_PX}.{suffix}"
        )
        if not cache.exists():
            write_file(cache, render_page(self.pdfs[name], number, _PAGE_IMAGE_PX, suffix))
        return cache.read_bytes()

    def close(self) -> None:
        self._workers.close()


def splice(page: Page, recognised: dict[str, str], described: dict[str, str]) -> str:
    """The page's text, with each picture's name, OCR text and description where it stands."""
    parts, position = [], 0
    for picture in page.pictures:
        read = [text for text in (recognised.get(picture.file), described.get(picture.file)) if text]
        parts += [page.text[position : picture.offset].strip(), f"[{picture.name}]", *read]
        position = picture.offset
    return "\n\n".join(filter(None, [*parts, page.text[position:].strip()]))
