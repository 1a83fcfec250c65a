"""The images in a table's cells: bytes, paths or data URLs. Each is kept in the data store under its hash."""

import base64
import hashlib
import io
import re
import warnings
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from PIL import Image, ImageOps

from evalkit.benchmarks.base import Loading
from evalkit.benchmarks.tables.rows import Row, reading
from evalkit.records import Case
from evalkit.store.files import write_file
from evalkit.text.cells import as_items, as_text, flattened, is_blank, structured

MAX_FILE_BYTES = 64 * 2**20
MAX_IMAGES = 100  # of one question
# Within these, every provider takes a PNG or a JPEG as it is.
_MOST_BYTES_SENT, _MOST_PX_SENT = 3_500_000, 8000
_SHRUNK_PX = 2048
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")
_DATA_URL = re.compile(r"data:image/[\w.+-]+;base64,")
_ORIENTATION = 0x0112  # the tag in EXIF
_SHRUNK, _FIRST_FRAME = "-shrunk", "-first-frame"
_CHANGES = {
    _SHRUNK: f"are too large to send, and were shrunk to at most {_SHRUNK_PX:,} pixels a side",
    _FIRST_FRAME: "have several frames or pages, of which only the first is sent",
}


class ImageReader:
    """Stores the images of one table, whose relative paths start from `folder`."""

    def __init__(self, folder: Path, loading: Loading) -> None:
        self._folder, self._loading = folder, loading
        self._names: set[str] = set()

    def added_to(self, case: Case, row: Row, columns: list[str]) -> Case:
        """The case with the images in these columns of its row, which is kept without their bytes."""
        names: list[str] = []
        for column in columns:
            with reading(column):
                names += self._names_in(row[column])
        if len(names) > MAX_IMAGES:
            raise ValueError(f"there are {len(names):,} images, and the limit is {MAX_IMAGES}")
        self._names.update(names)
        cells = {header: _without_content(cell) for header, cell in row.cells.items()}
        return replace(case, question=replace(case.question, images=tuple(names)), row=cells)

    def _names_in(self, cell: Any) -> list[str]:
        """The stored name of each image in a cell. Raises ValueError for one that cannot be read."""
        items = [item for value in flattened(structured(cell)) for item in self._items(value)]
        return [self._stored(self._content(item), item) for item in items]

    def notes(self) -> list[str]:
        """How the images that are sent differ from the table's."""
        counts = {change: sum(mark in name for name in self._names) for mark, change in _CHANGES.items()}
        return [f"{count:,} of the table's images {change}." for change, count in counts.items() if count]

    def _items(self, value: Any) -> list[bytes | str]:
        if isinstance(value, dict):  # as Hugging Face's datasets have them
            if value.keys().isdisjoint(("bytes", "path")):
                raise ValueError("there is an object with no bytes or path. Add its key, as in COLUMN.KEY")
            value = value.get("bytes") or value.get("path")
        if is_blank(value):
            return []
        if isinstance(value, bytes):
            return [value]
        text = as_text(value)
        return [text] if _DATA_URL.match(text) or self._file(text) else list(as_items(text, "|;,\n"))

    def _file(self, text: str) -> Path | None:
        try:
            given = Path(text.replace("\\", "/")).expanduser()
            return next((path for path in (self._folder / given, given) if path.is_file()), None)
        except (OSError, ValueError, RuntimeError):  # no path is so long, or has such a character
            return None

    def _content(self, item: bytes | str) -> bytes:
        if isinstance(item, bytes):
            return item
        if prefix := _DATA_URL.match(item):
            return base64.b64decode(item[prefix.end() :])
        if re.match("https?://", item):
            raise ValueError(f"'{item[:60]}' is an address. Download the image, and give its path")
        if (path := self._file(item)) is None:
            raise ValueError(f"there is no file '{item[:80]}'. Give its path from the table's folder")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"'{item}' is over {MAX_FILE_BYTES >> 20} MB. Shrink it")
        return path.read_bytes()

    def _stored(self, content: bytes, item: bytes | str) -> str:
        stem = hashlib.sha256(content).hexdigest()[:32]
        marks = ("", _SHRUNK, _FIRST_FRAME, _SHRUNK + _FIRST_FRAME)
        for name in (f"{stem}{mark}.{suffix}" for mark in marks for suffix in ("png", "jpeg")):
            if self._loading.store.path("pictures", name).exists():
                return name
        self._loading.about_to("read the table's images")
        try:
            with warnings.catch_warnings(action="ignore"):
                ending, sent = _as_sent(content)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            what = f"'{item[:60]}'" if isinstance(item, str) else "an image"
            raise ValueError(f"{what} is damaged, huge, or none of {', '.join(_FORMATS)}") from None
        write_file(self._loading.store.path("pictures", stem + ending), sent)
        return stem + ending


def _without_content(cell: Any) -> Any:
    """A cell with a few words in place of each image that it holds whole."""
    if isinstance(cell, bytes) or (isinstance(cell, str) and _DATA_URL.match(cell)):
        return "(an image)"
    if isinstance(cell, dict):
        return {key: _without_content(value) for key, value in cell.items()}
    return list(map(_without_content, cell)) if isinstance(cell, list) else cell


def _as_sent(content: bytes) -> tuple[str, bytes]:
    """An image as a PNG or JPEG that providers take, and the end of its file's name, which says what changed."""
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    image.load()
    # A phone's JPEG may hold a second, smaller copy.
    frames = _FIRST_FRAME if image.format != "MPO" and getattr(image, "n_frames", 1) > 1 else ""
    is_usual = image.format in ("PNG", "JPEG") and image.mode in ("RGB", "RGBA", "L", "P") and not frames
    is_upright = image.getexif().get(_ORIENTATION, 1) == 1
    if is_usual and is_upright and len(content) <= _MOST_BYTES_SENT and max(image.size) <= _MOST_PX_SENT:
        return f".{str(image.format).lower()}", content
    flat, shrunk = _on_white(ImageOps.exif_transpose(image)), ""
    suffix = "jpeg" if image.format in ("JPEG", "MPO") else "png"
    if max(flat.size) > _MOST_PX_SENT or len(encoded := _encoded(flat, suffix)) > _MOST_BYTES_SENT:
        shrunk, suffix = _SHRUNK, "jpeg"
        flat.thumbnail((_SHRUNK_PX, _SHRUNK_PX))
        encoded = _encoded(flat, suffix)
    return f"{shrunk}{frames}.{suffix}", encoded


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # 16 bits or more, which a plain conversion would clip to white
        image = image.convert("F")
        brightest = max(float(image.getextrema()[1]), 1e-9)  # type: ignore[arg-type]
        image = image.point(lambda value: value * (255 / brightest)).convert("L")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _encoded(image: Image.Image, suffix: str) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, suffix, quality=88, compress_level=3)
    return encoded.getvalue()
