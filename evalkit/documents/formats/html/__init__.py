"""Web pages. Their parser loads only in the workers that use it."""

from pathlib import Path

from evalkit.documents.formats.base import FormatWithPictures, refuse_large_file
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Page

MOST_MB = 64


class Html(FormatWithPictures):
    """One page, without its menus. Nothing is fetched."""

    name = "HTML"
    suffixes = (".html", ".htm")
    media_type = "text/html"

    def read(self, path: Path, ingest: Ingest, pictures: Path) -> list[Page]:
        from evalkit.documents.formats.html.content import read_page

        refuse_large_file(path, MOST_MB)
        return [read_page(path, ingest, pictures)]
