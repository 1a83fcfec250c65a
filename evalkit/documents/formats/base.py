"""The interface of a document format."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Extracted, Page
from evalkit.documents.workers import Workers
from evalkit.records import Document
from evalkit.store.files import digest


class Unreadable(Exception):
    """A file cannot be read, for a reason that is known. Its words follow "cannot be read:"."""


class Format:
    """Reads one kind of file into pages of text. Give the three class attributes, and `read`.

    `read` runs in a worker process, once for each file and settings; the data store keeps the result. Import
    a heavy library inside it. If it raises, the file is named as corrupt, and the questions that need it fail.
    Only a PDF can be sent to a model as a file, so an arm that sends others needs `context=text`.

        class RichText(Format):
            name = "RTF"
            suffixes = (".rtf",)
            media_type = "application/rtf"

            def read(self, path, ingest, pictures):
                return [Page(rtf_to_text(path.read_bytes()))]
    """

    name: ClassVar[str]  # for messages
    suffixes: ClassVar[tuple[str, ...]]  # in lower case, the usual one first
    media_type: ClassVar[str]  # for a system that uploads the file
    revision: ClassVar[int] = 1  # raise it when `read` gives different text
    has_pages: ClassVar[bool] = False  # its page numbers mean something to a reader
    renders_pages: ClassVar[bool] = False  # it gives `render_page`

    def read(self, path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
        """The file's pages; one, if it has none. Save any picture that a page lists in the folder `pictures`."""
        raise NotImplementedError

    def document(self, name: str, path: Path) -> Document:
        """The file as a member of a corpus. By default it is read later, and only if an arm needs it."""
        return Document(name, path=path)

    def settings_key(self, ingest: Ingest) -> str:
        """A digest of all that shapes the pages besides the file. Override it if `read` heeds `ingest`."""
        return digest(self.name, self.revision)

    async def extract(self, path: Path, ingest: Ingest, pictures: Path, workers: Workers) -> Extracted:
        """Run `read` in a worker. Override it to spread one file over several."""
        pages = await workers.run(unless_corrupt, path, self.read, ingest, pictures)
        return pages if isinstance(pages, Extracted) else Extracted(pages, repaired=False)

    async def needs_repair(self, path: Path, workers: Workers) -> bool:
        """True if the file is damaged, and can be read only in part."""
        return False

    def render_page(self, path: Path, number: int, longest_px: int, suffix: str) -> bytes:
        """A picture of one page, counted from 1, as `png` or `jpeg`."""
        raise NotImplementedError


class FormatWithPictures(Format):
    """A format whose pages depend on the ingest's settings for pictures."""

    def settings_key(self, ingest: Ingest) -> str:
        return digest(
            self.name, self.revision, ingest.min_picture_px, ingest.reads_pictures and ingest.max_picture_px
        )


def refuse_large_file(path: Path, most_mb: int) -> None:
    if path.stat().st_size > most_mb * 2**20:
        raise Unreadable(f"it is over {most_mb} MB. Split it")


def unless_corrupt(path: Path, read: Callable[..., Any], *arguments: Any) -> Any:
    """Return `read(path, *arguments)` or, if the file makes it raise, an `Extracted` that says why."""
    try:
        return read(path, *arguments)
    except Unreadable as reason:
        return Extracted(error=str(reason))
    except RecursionError:
        return Extracted(error="its parts are nested too deeply")
    except (OSError, MemoryError, ImportError):
        raise  # the machine's fault, not the file's
    except Exception as error:  # a broken file can make a parser raise anything
        return Extracted(error=f"it is corrupt ({type(error).__name__}: {error})")
