"""A PDF's text layer. Runs in worker processes: PyMuPDF is not thread-safe."""

import logging
from pathlib import Path
from typing import Any

import pymupdf

from evalkit.documents.formats.pdf.pictures import find_pictures, open_pdf, shows_picture
from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Extracted, Page, Picture

Anchors = list[tuple[int, Any]]  # where in the text each piece starts, and its rectangle on the page


def _blocks(page: Any) -> tuple[str, Anchors]:
    text, anchors = "", []
    flags = pymupdf.TEXTFLAGS_BLOCKS & ~pymupdf.TEXT_PRESERVE_LIGATURES & ~pymupdf.TEXT_PRESERVE_IMAGES
    for *box, content, _, _ in page.get_text("blocks", flags=flags):
        if content.strip():
            anchors.append((len(text), pymupdf.Rect(box)))
            text += content.strip() + "\n\n"
    return text, anchors


def _layout(page: Any) -> tuple[str, Anchors]:
    import pymupdf4llm

    (chunk,) = pymupdf4llm.to_markdown(page.parent, pages=[page.number], page_chunks=True, use_ocr=False)
    return chunk["text"], [(box["pos"][0], pymupdf.Rect(box["bbox"])) for box in chunk["page_boxes"]]


def _pypdf(page: Any, reader: Any) -> tuple[str, Anchors]:
    pieces: list[tuple[str, float]] = []

    def note(piece: str, user: list[float], text: list[float], *_: Any) -> None:
        pieces.append((piece.strip(), page.rect.height - (text[4] * user[1] + text[5] * user[3] + user[5])))

    text = reader.pages[page.number].extract_text(visitor_text=note)
    anchors, position = [], 0
    for piece, top in pieces:
        if piece and (found := text.find(piece, position)) >= 0:
            anchors.append((found, pymupdf.Rect(0, top, page.rect.width, top + 1)))
            position = found + len(piece)
    return text, anchors


def _offset(area: Any, text: str, anchors: Anchors) -> int:
    """Where a picture belongs in the page's text: before the first text below its top, in its own column."""
    below = (start for start, box in anchors if box.y0 >= area.y0 and box.x0 < area.x1 and box.x1 > area.x0)
    return next(below, len(text))


def read_pages(path: Path, start: int, stop: int, ingest: Ingest, pictures: Path) -> tuple[Extracted, int]:
    """Some pages of a PDF, and its page count."""
    pymupdf.TOOLS.mupdf_display_errors(False)
    try:
        with open_pdf(path) as document:
            if document.needs_pass:
                return Extracted(error="it is encrypted and needs a password"), 0
            if not document.is_pdf or not document.page_count:
                return Extracted(error="it is corrupt: no page can be read"), 0
            reader = None
            if ingest.parser == "pypdf":
                from pypdf import PdfReader

                logging.getLogger("pypdf").setLevel(logging.ERROR)
                reader = PdfReader(path)
            numbers = range(start, min(stop, document.page_count))
            pages = [_read(document[n], reader, ingest, pictures) for n in numbers]
            return Extracted(pages, repaired=document.is_repaired), document.page_count
    except (OSError, MemoryError, ImportError):
        raise  # the machine's fault, not the file's
    except Exception as error:  # a broken file can make either parser raise anything
        return Extracted(error=f"it is corrupt ({type(error).__name__}: {error})"), 0


def _read(page: Any, reader: Any, ingest: Ingest, folder: Path) -> Page:
    if page.rotation and ingest.reads_pictures:
        page.remove_rotation()  # in memory only: text and picture positions then agree
    text, anchors = (
        _pypdf(page, reader) if reader else _layout(page) if ingest.mode == "premium" else _blocks(page)
    )
    text = text.encode(errors="replace").decode()
    if not ingest.reads_pictures:
        return Page(text, illustrated=shows_picture(page, ingest))
    pictures = [
        Picture(
            found.file,
            f"{found.kind} {number} on page {page.number + 1}",
            _offset(found.area, text, anchors),
            found.needs_ocr,
        )
        for number, found in enumerate(find_pictures(page, ingest, folder), 1)
    ]
    return Page(text, sorted(pictures, key=lambda picture: picture.offset), illustrated=bool(pictures))
