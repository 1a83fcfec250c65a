"""A case as a PDF. The same content gives the same bytes."""

import io
from functools import cache
from html import escape
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pymupdf
from PIL import Image, ImageOps

from evalkit.errors import ConfigError
from evalkit.store.files import write_file

_PAGE = pymupdf.paper_rect("a4")
_BODY = _PAGE + pymupdf.Rect(54, 54, -54, -54)
_LONGEST_PX = 1568
_LARGEST_FILE = 64 * 2**20
# A monospaced font has no ligatures, which would reach the text layer as single characters.
_STYLE = """
body { margin: 0; font-family: monospace; font-size: 10pt; }
h1 { font-size: 14pt; } h2 { font-size: 11pt; } p { white-space: pre-wrap; }
table { border-collapse: collapse; } td { border: 0.5pt solid #777; padding: 3pt 8pt; }
"""
_archive = cache(ZipFile)


def _jpeg(file: Path, member: str | None) -> tuple[bytes, int, int]:
    """Convert a picture of any format and mode to an RGB JPEG on white."""
    try:
        with _archive(file).open(member) if member else file.open("rb") as source:
            content = source.read(_LARGEST_FILE)
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    except (OSError, BadZipFile, Image.DecompressionBombError) as error:
        raise ConfigError(f"The picture {member or file} cannot be read ({error}). Fetch it again.") from None
    image.thumbnail((_LONGEST_PX, _LONGEST_PX))
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    encoded = io.BytesIO()
    flat.save(encoded, "jpeg", quality=92, subsampling=0)
    return encoded.getvalue(), flat.width, flat.height


def render_case(
    target: Path,
    name: str,
    text: str,
    facts: dict[str, str],
    options: dict[str, str],
    pictures: list[tuple[Path, str | None]],
    captions: list[str],
) -> None:
    """Write a case's facts, text, options and pictures as a PDF."""
    rows = "".join(f"<tr><td>{escape(key)}</td><td>{escape(value)}</td></tr>" for key, value in facts.items())
    choices = "".join(f"<p>({escape(letter)}) {escape(option)}</p>" for letter, option in options.items())
    html = f"<h1>Case {escape(name)}</h1><table>{rows}</table><p>{escape(text)}</p><h2>Options</h2>{choices}"
    document = pymupdf.Story(html, _STYLE).write_with_links(lambda *_: (_PAGE, _BODY, None))
    top = max((block[3] for block in document[-1].get_text("blocks")), default=_BODY.y0) + 16
    for caption, picture in zip(captions, pictures, strict=True):
        content, width, height = _jpeg(*picture)
        scale = min(_BODY.width / width, 330 / height, 1.5)
        if top + 20 + scale * height > _BODY.y1:
            document.new_page(width=_PAGE.width, height=_PAGE.height)
            top = _BODY.y0
        page, box = document[-1], pymupdf.Rect(0, 0, scale * width, scale * height)
        page.insert_text((_BODY.x0, top + 10), caption, fontname="cobo", fontsize=10)
        page.insert_image(box * pymupdf.Matrix(1, 0, 0, 1, _BODY.x0, top + 18), stream=content)
        top += 34 + box.height
    document.subset_fonts()
    write_file(target, document.tobytes(garbage=3, deflate=True, no_new_id=True))
