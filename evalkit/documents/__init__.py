"""PDFs to text: text layers, pictures, OCR and descriptions."""

from evalkit.documents.ingest import Ingest
from evalkit.documents.reader import Reader

__all__ = ["Ingest", "Reader"]
