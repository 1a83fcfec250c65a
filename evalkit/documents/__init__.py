"""Document files to text: pages, pictures and OCR. `formats/` has a reader for each kind of file."""

from evalkit.documents.ingest import Ingest
from evalkit.documents.reader import Reader

__all__ = ["Ingest", "Reader"]
