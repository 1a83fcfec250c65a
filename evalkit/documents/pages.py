from msgspec import Struct

from evalkit.records import Record


class Picture(Record, frozen=True):
    file: str  # in the store's pictures/, named by its content
    name: str
    offset: int  # where it stands in the page's text
    needs_ocr: bool = True  # a vector chart's labels are usually in the text layer already


class Page(Record, frozen=True):
    text: str
    pictures: list[Picture] = []
    illustrated: bool = False  # it shows a picture, whether or not that was read


class Extracted(Struct):
    pages: list[Page] = []
    error: str | None = None
    # The file was damaged, so pages may be lost. None if that was never looked at.
    repaired: bool | None = None
