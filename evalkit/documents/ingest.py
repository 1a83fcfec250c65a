"""The `ingest` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evalkit.settings import Settings


class Ingest(Settings):
    """How documents become text."""

    name: str = "text"
    ocr: bool = False
    vision: bool = False
    mode: Literal["basic", "premium"] = "basic"
    parser: Literal["pymupdf", "pypdf"] = "pymupdf"
    summarize: bool = False
    entities: bool = False
    text_model: Literal["model", "native_model", "vision_model"] = "model"  # who writes those
    min_picture_px: int = Field(48, ge=1)
    max_picture_px: int = Field(1568, ge=256)

    @model_validator(mode="after")
    def _premium_is_pymupdf(self) -> Self:
        if self.mode == "premium" and self.parser != "pymupdf":
            raise ValueError("mode=premium reads layout with PyMuPDF; drop ingest.parser=pypdf or the mode")
        return self

    @property
    def reads_pictures(self) -> bool:
        return self.ocr or self.vision
