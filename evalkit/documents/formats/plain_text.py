"""Markdown and text files, in UTF-8."""

from pathlib import Path

from evalkit.documents.formats.base import Format
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page
from evalkit.records import Document


class PlainText(Format):
    """Text needs no extraction and has no pages, so a corpus holds it directly."""

    name = "Markdown or text"
    suffixes = (".md", ".markdown", ".txt")
    media_type = "text/markdown"

    def document(self, name: str, path: Path) -> Document:
        return Document(name, path.read_text("utf-8-sig"))

    def read(self, path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
        return [Page(path.read_text("utf-8-sig"))]
