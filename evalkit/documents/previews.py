"""Small pictures of pages and images, for people to look at."""

import io
from pathlib import Path

from evalkit.documents.formats import format_of
from evalkit.store.data import Store
from evalkit.store.files import file_sha256, write_file

_LONGEST_PX = 1000
_JPEG_QUALITY = 50


def preview(source: Path, number: int, store: Store) -> Path | None:
    """A page's picture in the data store, drawn if need be. None if the file has no such page to draw."""
    if number < 1 or not source.is_file():
        return None
    target = store.path("previews", f"{file_sha256(source)[:16]}-{number}.jpeg")
    if not target.exists():
        try:
            pixels = format_of(source).render_page(source, number, _LONGEST_PX, "ppm")
        except Exception:  # a page past the end, or a corrupt or locked file: each library's errors differ
            return None
        _save(pixels, target)
    return target


def image_preview(name: str, store: Store) -> Path | None:
    """A small copy of one of the data store's pictures. None if the store no longer has it."""
    source, target = store.path("pictures", name), store.path("previews", f"{name}.jpeg")
    if not target.exists():
        if not source.is_file():
            return None
        _save(source.read_bytes(), target)
    return target


def _save(content: bytes, target: Path) -> None:
    from PIL import Image

    image = Image.open(io.BytesIO(content)).convert("RGBA")
    image.thumbnail((_LONGEST_PX, _LONGEST_PX))
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    packed = io.BytesIO()
    on_white.save(packed, "JPEG", quality=_JPEG_QUALITY, optimize=True)
    write_file(target, packed.getvalue())
