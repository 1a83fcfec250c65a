"""What extraction gives: pages of text, with the pictures that stand in them."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from evalkit.errors import some
from evalkit.records import Record

_STAMP_CHARS = 40  # a scanner may stamp a few words on every page


class Picture(Record, frozen=True):
    """A scan, an image or a chart on a page."""

    file: str  # in the store's pictures/, named by its content
    name: str
    offset: int  # where it stands in the page's text
    needs_ocr: bool = True  # a vector chart's labels are usually in the text layer already


class Page(Record, frozen=True):
    """One page's text. Its pictures are listed only if the ingest reads pictures."""

    text: str
    pictures: list[Picture] = []
    illustrated: bool = False  # it shows a picture, whether or not that was read
    left_out: tuple[str, ...] = ()  # each part of it that could not be read, such as "an embedded object"


class Extracted(Struct):
    """A file's pages, or why it has none. The data store keeps it as JSON."""

    pages: list[Page] = []
    error: str | None = None  # words that follow "cannot be read:"
    repaired: bool | None = None  # the file was damaged, so pages may be lost; None if that was not checked


def splice(page: Page, recognised: dict[str, str], described: dict[str, str]) -> str:
    """The page's text, with each picture's name, OCR text and description put in where it stands."""
    parts, position = [], 0
    for picture in page.pictures:
        read = [text for text in (recognised.get(picture.file), described.get(picture.file)) if text]
        parts += [page.text[position : picture.offset].strip(), f"[{picture.name}]", *read]
        position = picture.offset
    return "\n\n".join(filter(None, [*parts, page.text[position:].strip()]))


def scan_warnings(documents: dict[str, list[Page]], read_pictures: Collection[str]) -> Iterator[str]:
    """A warning for each document that gave no text, or that has pages with a picture and no text.

    `read_pictures` are the files of the pictures that OCR or a model did get text from.
    """
    for name, pages in documents.items():
        is_stamped = all(page.illustrated and len(page.text.strip()) <= _STAMP_CHARS for page in pages)
        stamp = _STAMP_CHARS if is_stamped else 0
        empty = [
            (number, page)
            for number, page in enumerate(pages, 1)
            if len(page.text.strip()) <= stamp
            and not any(picture.file in read_pictures for picture in page.pictures)
        ]
        scanned = [str(number) for number, page in empty if page.illustrated]
        if len(empty) == len(pages):
            yield f"{name} has no text, or only a stamp, on each of its {len(pages)} pages."
        elif scanned:
            yield f"{name} has pages with a picture and no text: {some(scanned, 10)}."
