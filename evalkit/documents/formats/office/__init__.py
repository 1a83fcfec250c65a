"""Word, PowerPoint and Excel files. Their readers load only in the workers that use them."""

from pathlib import Path

from evalkit.documents.formats.base import FormatWithPictures
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page

_TYPES = "application/vnd.openxmlformats-officedocument"


class Word(FormatWithPictures):
    """One page, since a file does not say where its pages break."""

    name = "Word"
    suffixes = (".docx",)
    media_type = f"{_TYPES}.wordprocessingml.document"

    def read(self, path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
        from evalkit.documents.formats.office.word import read_document

        return [read_document(path, ingest, pictures)]


class PowerPoint(FormatWithPictures):
    """A page for each slide."""

    name = "PowerPoint"
    suffixes = (".pptx",)
    media_type = f"{_TYPES}.presentationml.presentation"
    has_pages = True

    def read(self, path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
        from evalkit.documents.formats.office.powerpoint import read_slides

        return read_slides(path, ingest, pictures)


class Excel(FormatWithPictures):
    """A page for each sheet."""

    name = "Excel"
    suffixes = (".xlsx",)
    media_type = f"{_TYPES}.spreadsheetml.sheet"
    has_pages = True

    def read(self, path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
        from evalkit.documents.formats.office.excel import read_sheets

        return read_sheets(path, ingest, pictures)
