"""Reading the text in a picture. It runs in worker processes, which alone import the OCR library."""

from functools import cache
from pathlib import Path
from typing import Any


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "error",
            "Global.use_cls": False,
            "Det.limit_type": "max",  # the default enlarges small pictures, at several times the cost
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        }
    )


def recognise(picture: Path) -> str:
    """The lines of text in a picture file."""
    from rapidocr.utils.process_img import ResizeImgError

    try:
        return "\n".join(_engine()(picture.read_bytes()).txts or ())
    except ResizeImgError:  # a sliver, too thin to hold text
        return ""
