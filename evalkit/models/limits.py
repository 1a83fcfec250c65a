"""How many files and pictures a provider takes in one request, and how large."""

import math
from dataclasses import dataclass
from pathlib import Path

from evalkit.models.request import Attachment, ModelRequest

MB = 2**20


@dataclass(frozen=True)
class Limits:
    """Sizes are in megabytes. Those of a whole request count its files as base64."""

    request_mb: float = math.inf
    request_with_images_mb: float = math.inf
    pdfs: float = math.inf
    pdfs_mb: float = math.inf  # all together
    pdf_mb: float = math.inf
    pages: float = math.inf  # a picture counts as a page
    images: float = math.inf
    image_mb: float = math.inf

    def exceeded_by(self, request: ModelRequest) -> str | None:
        """The first limit that the request is past, in words that follow the provider's name."""
        attachments = request.attachments
        if not attachments:
            return None
        pdfs = [_megabytes(item) for item in attachments if item.is_pdf]
        images = [_megabytes(item) for item in attachments if not item.is_pdf]
        encoded = 4 / 3 * sum(pdfs + images)
        measures = [
            (len(pdfs), self.pdfs, "PDFs in a request"),
            (len(images), self.images, "pictures in a request"),
            (sum(item.pages for item in attachments), self.pages, "pages or pictures in a request"),
            (max(pdfs, default=0), self.pdf_mb, "MB in one PDF"),
            (max(images, default=0), self.image_mb, "MB in one picture"),
            (sum(pdfs), self.pdfs_mb, "MB of PDFs in a request"),
            (encoded, self.request_mb, "MB in a request, once encoded"),
            (encoded if images else 0, self.request_with_images_mb, "MB in a request with pictures"),
        ]
        for found, most, unit in measures:
            if found > most:
                return f"takes at most {most:,g} {unit}, and this has {math.ceil(10 * found) / 10:,g}"
        return None


def _megabytes(attachment: Attachment) -> float:
    path = Path(attachment.path)
    return path.stat().st_size / MB if path.exists() else 0.0  # a plan draws no pages
