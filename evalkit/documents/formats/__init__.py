"""A reader for each kind of document file. To add one, write a `Format` and list it in `FORMATS`."""

from pathlib import Path

from evalkit.documents.formats.base import Format
from evalkit.documents.formats.delimited import Delimited
from evalkit.documents.formats.html import Html
from evalkit.documents.formats.office import Excel, PowerPoint, Word
from evalkit.documents.formats.pdf import Pdf
from evalkit.documents.formats.plain_text import PlainText

PDF = Pdf()
FORMATS: tuple[Format, ...] = (PDF, Word(), PowerPoint(), Excel(), Html(), Delimited(), PlainText())
SUFFIXES = {suffix: found for found in FORMATS for suffix in found.suffixes}


def format_of(path: Path) -> Format:
    """The format that a file's suffix names. A loader may give a PDF any name, so that is the default."""
    return SUFFIXES.get(path.suffix.lower(), PDF)
