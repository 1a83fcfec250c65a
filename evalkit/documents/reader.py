"""Reading a corpus's files, with each step cached in the data store by content and settings."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec

from evalkit import progress
from evalkit.calls import Session, run_all
from evalkit.documents import ocr
from evalkit.documents.formats import format_of
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Extracted, Page, Picture
from evalkit.documents.workers import Workers
from evalkit.errors import Caution
from evalkit.models.request import Attachment
from evalkit.records import Failure
from evalkit.store.files import digest, file_sha256, write_file

_PAGE_IMAGE_PX = 1400
_version = cache(version)


class Reader:
    """Gives the pages, OCR text and page images of `files`, which are paths by document id.

    With `rebuild`, pages are extracted again even if the store has them. Call `close` to end its workers.
    """

    def __init__(
        self,
        files: dict[str, Path],
        session: Session,
        rebuild: bool = False,
        warn: Callable[[str], None] = progress.say,
    ) -> None:
        self.files = files
        self.unreadable: dict[str, str] = {}  # the reason, by document id
        self.work: Counter[str] = Counter()  # what was done now, and not found in the store
        self._session, self._store = session, session.store
        self._rebuild, self._warn = rebuild, warn
        self._workers = Workers()
        self._extracted: dict[tuple[str, Path], Extracted] = {}  # by document id and file in the store
        self._page_images: dict[str, tuple[str, int]] = {}  # the document and page, by the image's path

    async def extract(self, ingest: Ingest, names: Iterable[str] | None = None) -> dict[str, list[Page]]:
        """The pages of each readable file, or of those named. The other files are added to `unreadable`."""
        chosen = self.files if names is None else [name for name in names if name in self.files]
        caches = {name: self._cache(name, ingest) for name in chosen}
        wanted = [name for name, path in caches.items() if (name, path) not in self._extracted]
        if wanted:
            is_stored = all(caches[name].exists() for name in wanted)
            with progress.bar("extract", len(wanted), "file", disable=is_stored) as bar:

                async def extract_one(name: str) -> None:
                    self._session.raise_if_stopped()
                    self._extracted[name, caches[name]] = await self._extract(name, ingest, caches[name])
                    bar.update()

                await run_all(wanted, extract_one, 2 * self._workers.count)
        found = {name: self._extracted[name, path] for name, path in caches.items()}
        self.unreadable |= {name: document.error for name, document in found.items() if document.error}
        for name in wanted:
            if parts := Counter(part for page in found[name].pages for part in page.left_out):
                listed = "; ".join(f"{part} ({count:,}×)" for part, count in parts.items())
                self._warn(f"{name} was read without these parts: {listed}.")
            if found[name].repaired:
                self._warn(
                    Caution(
                        f"{name} is damaged, as a broken download is, and was repaired to be read. Pages may be missing: "
                        f"{sum(bool(page.text.strip()) for page in found[name].pages)} have text. Fetch it again."
                    )
                )
        return {name: document.pages for name, document in found.items() if not document.error}

    def is_extracted(self, ingest: Ingest) -> bool:
        """True if the store has the pages of every file."""
        return all(self._cache(name, ingest).exists() for name in self.files)

    def settings_key(self, ingest: Ingest) -> str:
        """A digest of the settings and versions that shape the files' pages."""
        keys = sorted(found.settings_key(ingest) for found in set(map(format_of, self.files.values())))
        return keys[0] if len(keys) == 1 else digest(keys)

    def _cache(self, name: str, ingest: Ingest) -> Path:
        path = self.files[name]
        key = digest(file_sha256(path), format_of(path).settings_key(ingest))
        return self._store.path("extracted", f"{key}.json")

    def _stored(self, cache: Path) -> Extracted | None:
        """A document's stored pages. None if they are missing or cut off, or are to be rebuilt."""
        try:
            return None if self._rebuild else msgspec.json.decode(cache.read_bytes(), type=Extracted)
        except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            return None

    async def _extract(self, name: str, ingest: Ingest, cache: Path) -> Extracted:
        path, pictures = self.files[name], self._store.path("pictures")
        extracted = self._stored(cache)
        if extracted is None:
            async with self._store.lock(cache.stem):
                if (extracted := self._stored(cache)) is None:  # unless another process has just read it
                    extracted = await format_of(path).extract(path, ingest, pictures, self._workers)
                    write_file(cache, msgspec.json.encode(extracted))
                    self.work["documents_extracted"] += 1
        if extracted.repaired is None and not extracted.error:  # stored by a release that did not look
            extracted.repaired = await format_of(path).needs_repair(path, self._workers)
            write_file(cache, msgspec.json.encode(extracted))
        return extracted

    def failure(self, names: Collection[str]) -> Failure | None:
        """The failure of a question about these documents, if one of them is unreadable."""
        for name in names:
            if name in self.unreadable:
                return Failure(f"{name} cannot be read: {self.unreadable[name]}.", permanent=True)
        return None

    def _ocr_caches(self, pictures: Iterable[Picture]) -> dict[str, Path]:
        files = (picture.file for picture in pictures if picture.needs_ocr)
        return {file: self._store.path("ocr", _version("rapidocr"), f"{file}.txt") for file in files}

    def lacks_ocr(self, pictures: Iterable[Picture]) -> bool:
        """True if some of the pictures have yet to be read."""
        return not all(cache.exists() for cache in self._ocr_caches(pictures).values())

    async def recognise(self, pictures: Iterable[Picture]) -> dict[str, str]:
        """The OCR text of each picture that needs it, by the picture's file."""
        caches = self._ocr_caches(pictures)
        if missing := [file for file, cache in caches.items() if not cache.exists()]:
            with progress.bar("ocr", len(missing), "picture") as bar:

                async def recognise_one(file: str) -> None:
                    self._session.raise_if_stopped()
                    async with self._store.lock(f"ocr-{file[:3]}"):
                        if not caches[file].exists():
                            text = await self._workers.run(ocr.recognise, self._store.path("pictures", file))
                            write_file(caches[file], text)
                            self.work["pictures_recognised"] += 1
                    bar.update()

                await run_all(missing, recognise_one, self._workers.count + 1)
        return {file: cache.read_text(encoding="utf-8") for file, cache in caches.items()}

    def picture(self, picture: Picture) -> Attachment:
        """A page's picture, to send to a model."""
        path = self._store.path("pictures", picture.file)
        return Attachment(f"image/{path.suffix[1:]}", picture.file, str(path))

    def can_render(self, name: str) -> bool:
        """True if the document's format can draw its pages."""
        return format_of(self.files[name]).renders_pages

    def page_image(self, name: str, number: int) -> Attachment:
        """A picture of a page, to send to a model. A plan needs no file, so `render_images` draws it."""
        path = str(self._rendering(name, number, "jpeg"))
        self._page_images[path] = name, number
        return Attachment("image/jpeg", digest(file_sha256(self.files[name]), number, _PAGE_IMAGE_PX), path)

    def render_images(self, attachments: Iterable[Attachment]) -> None:
        """Draw those of the attachments that came from `page_image`, so that they can be sent."""
        for attachment in attachments:
            if page := self._page_images.pop(attachment.path, None):
                self.render(*page, "jpeg")

    def render(self, name: str, number: int, suffix: str) -> Path:
        """Draw a page as `png` or `jpeg`, unless the store has it, and return the file."""
        source, target = self.files[name], self._rendering(name, number, suffix)
        if not target.exists():
            write_file(target, format_of(source).render_page(source, number, _PAGE_IMAGE_PX, suffix))
        return target

    def _rendering(self, name: str, number: int, suffix: str) -> Path:
        return self._store.path(
            "pages", f"{file_sha256(self.files[name])}-{number}-{_PAGE_IMAGE_PX}.{suffix}"
        )

    def close(self) -> None:
        self._workers.close()
