"""The `ingest` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evalkit.settings import Settings


class Ingest(Settings):
    """How documents become text."""

    name: str = "text"
    """The name of this way of reading documents, as reports show it."""
    ocr: bool = False
    """Also read scanned pages and embedded pictures, by OCR."""
    vision: bool = False
    """Also have `vision_model` describe each picture and vector chart."""
    mode: Literal["basic", "premium"] = "basic"
    """With `premium`, a PDF's layout and tables are read as Markdown."""
    parser: Literal["pymupdf", "pypdf"] = "pymupdf"
    """The library that reads the text of PDFs."""
    summarize: bool = False
    """Also index a summary of each document, which a model writes from its first 100,000 characters."""
    entities: bool = False
    """Also index a list of the entities in each document, which a model writes from its first 100,000 characters."""
    text_model: Literal["model", "native_model", "vision_model"] = "model"
    """The model that writes the summaries and the lists of entities."""
    min_picture_px: int = Field(48, ge=1)
    """Pictures smaller than this many pixels are skipped."""
    max_picture_px: int = Field(1568, ge=256)
    """Pictures larger than this many pixels are scaled down."""

    @model_validator(mode="after")
    def _premium_is_pymupdf(self) -> Self:
        if self.mode == "premium" and self.parser != "pymupdf":
            raise ValueError("mode=premium reads layout with PyMuPDF; drop ingest.parser=pypdf or the mode")
        return self

    @property
    def reads_pictures(self) -> bool:
        return self.ocr or self.vision
