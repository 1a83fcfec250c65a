"""Saving a document's pictures in the data store."""

import hashlib
import io
from pathlib import Path

from PIL import Image

from evalkit.documents.ingest import Ingest
from evalkit.store.files import write_file

_LARGEST_PNG = 2**20


def save_picture(image: Image.Image, ingest: Ingest, folder: Path) -> str:
    """Save a picture, no larger than the ingest allows, and return the name that its content gives it."""
    image.thumbnail((ingest.max_picture_px, ingest.max_picture_px))
    name = hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()[:32]
    for suffix in ("png", "jpeg"):
        if (folder / f"{name}.{suffix}").exists():
            return f"{name}.{suffix}"
    for suffix in ("png", "jpeg"):
        encoded = io.BytesIO()
        image.save(encoded, suffix, quality=88, compress_level=3)
        if encoded.tell() <= _LARGEST_PNG:
            break
    write_file(folder / f"{name}.{suffix}", encoded.getvalue())
    return f"{name}.{suffix}"
