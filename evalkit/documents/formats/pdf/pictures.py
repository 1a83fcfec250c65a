"""Finding a page's pictures: scans, embedded images and vector charts."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import pymupdf
from PIL import Image

from evalkit.documents.formats.picture_files import save_picture
from evalkit.documents.ingest import Ingest
from evalkit.store.files import readable_name

_LITTLE_TEXT = 100  # characters; a page with fewer is read as one picture
_MANY_PIECES = 12  # images on one page; more than this are tiles of something larger
_SMALLEST_SHOWN = 20  # points
_SEAM = 2  # points; images that are closer are pieces of one picture
_SMALLEST_CHART = 60  # points
_ZOOM = 2  # 144 dots an inch


class Found(NamedTuple):
    """A picture on a page: its kind, its area there, and the file that it was saved as."""

    kind: str
    area: Any
    file: str
    needs_ocr: bool = True


def open_pdf(path: Path) -> Any:
    """Open a PDF. MuPDF takes only a UTF-8 file name, so a file with another is handed over as bytes."""
    if readable_name(str(path)) == str(path):
        return pymupdf.open(path, filetype="pdf")
    return pymupdf.open(stream=path.read_bytes(), filetype="pdf")


def _large_enough(image: dict[str, Any], page: Any, ingest: Ingest) -> bool:
    shown = pymupdf.Rect(image["bbox"]) & page.rect
    pixels = min(image["width"], image["height"])
    return pixels >= ingest.min_picture_px and min(shown.width, shown.height) >= _SMALLEST_SHOWN


def shows_picture(page: Any, ingest: Ingest) -> bool:
    """True if the page has an embedded image that is large enough to count."""
    return any(_large_enough(image, page, ingest) for image in page.get_image_info())


def _stand_apart(images: list[dict[str, Any]]) -> bool:
    """True for several pictures with space between them; the strips or layers of a scan have none."""
    areas = [pymupdf.Rect(image["bbox"]) for image in images]
    margin = pymupdf.Rect(-_SEAM, -_SEAM, _SEAM, _SEAM)
    return len(areas) > 1 and not any((a + margin).intersects(b) for a, b in combinations(areas, 2))


def find_pictures(page: Any, ingest: Ingest, folder: Path) -> Iterator[Found]:
    """Find a page's pictures, and save each in `folder`."""

    def rendered(area: Any) -> str:
        zoom = min(_ZOOM, ingest.max_picture_px / max(area.width, area.height))
        return save_picture(
            page.get_pixmap(matrix=pymupdf.Matrix(zoom, zoom), clip=area).pil_image(), ingest, folder
        )

    placed, drawings = page.get_image_info(xrefs=True), page.get_drawings()
    images = [image for image in placed if _large_enough(image, page, ingest)]
    words = page.get_text("words")
    covered = sum((pymupdf.Rect(image["bbox"]) & page.rect).get_area() for image in placed)
    is_tiled = len(images) > _MANY_PIECES
    is_scanned = not is_tiled and covered > page.rect.get_area() / 2 and not _stand_apart(images)
    is_drawn = sum(len(path["items"]) for path in drawings) > 200
    if is_tiled or ((is_scanned or is_drawn) and sum(len(word[4]) for word in words) < _LITTLE_TEXT):
        yield Found("Scan", page.rect, rendered(page.rect))
        return
    for image in images:
        area = pymupdf.Rect(image["bbox"]) & page.rect
        stored = _stored_image(page.parent, image)
        yield Found("Picture", area, save_picture(stored, ingest, folder) if stored else rendered(area))
    for area in page.cluster_drawings(drawings=drawings, x_tolerance=20, y_tolerance=20):
        inside = [word for word in words if area.contains(pymupdf.Rect(word[:4]))]
        if _is_chart(area, [path for path in drawings if area.contains(path["rect"])], inside):
            with_labels = (area + pymupdf.Rect(-20, -20, 20, 20)) & page.rect
            if not with_labels.is_empty:
                yield Found("Chart", area, rendered(with_labels), needs_ocr=len(inside) < 3)


def _stored_image(document: Any, image: dict[str, Any]) -> Image.Image | None:
    """The image's own pixels, which are the same on every page; None if only the page shows it right."""
    a, b, c, d = image["transform"][:4]
    if not image["xref"] or image["has-mask"] or not image["colorspace"] or b or c or a < 0 or d < 0:
        return None
    pixmap = pymupdf.Pixmap(document, image["xref"])
    return None if pixmap.alpha else pymupdf.Pixmap(pymupdf.csRGB, pixmap).pil_image()


def _is_chart(area: Any, paths: list[dict[str, Any]], words: list[Any]) -> bool:
    """Curves, slanted lines or bars of several sizes, with little text. A ruled table has none of these."""
    if min(area.width, area.height) < _SMALLEST_CHART:
        return False
    if sum(pymupdf.Rect(word[:4]).get_area() for word in words) > 0.25 * area.get_area():
        return False
    items = [item for path in paths for item in path["items"]]
    curves = sum(item[0] == "c" for item in items)
    slants = sum(
        item[0] == "l" and min(abs(item[1].x - item[2].x), abs(item[1].y - item[2].y)) > 1 for item in items
    )
    boxes = [
        box
        for path in paths
        if path.get("fill") and min(path["fill"]) < 0.75
        for box in [item[1] for item in path["items"] if item[0] == "re"] or [path["rect"]]
    ]
    bars = {(round(box.width), round(box.height)) for box in boxes if min(box.width, box.height) > 3}
    return curves > 8 or slants >= 3 or len(bars) >= 3


def render_page(path: Path, number: int, longest_px: int, suffix: str) -> bytes:
    """A picture of one page, counted from 1, in the format that `suffix` names."""
    with open_pdf(path) as document:
        page = document[number - 1]
        zoom = min(_ZOOM, longest_px / max(page.rect.width, page.rect.height))
        return page.get_pixmap(matrix=pymupdf.Matrix(zoom, zoom)).tobytes(suffix)
