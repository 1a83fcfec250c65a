"""Parsing and OCR on every core. The heavy imports happen only in the workers."""

import asyncio
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from evalkit.documents.ingest import Ingest
from evalkit.documents.pages import Extracted
from evalkit.errors import Stopped

T = TypeVar("T")


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=leave_with_parent, daemon=True).start()


def parse(path: Path, start: int, stop: int, ingest: dict[str, Any], pictures: Path) -> tuple[Extracted, int]:
    from evalkit.documents.parsers import read_pages

    return read_pages(path, start, stop, Ingest(**ingest), pictures)


@cache
def _ocr_engine() -> Any:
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
    from rapidocr.utils.process_img import ResizeImgError

    try:
        return "\n".join(_ocr_engine()(picture.read_bytes()).txts or ())
    except ResizeImgError:  # a sliver, too thin to hold text
        return ""


class Workers:
    def __init__(self) -> None:
        self._pool: Any = None

    @property
    def count(self) -> int:
        return os.cpu_count() or 1

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        # Unlike the standard pool, loky does not run a caller's script again in each worker.
        from joblib.externals import loky

        if self._pool is None:
            # OCR's models look like a leak to loky, which replaces the worker and loses no work.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            self._pool = loky.ProcessPoolExecutor(
                loky.cpu_count(),
                initializer=_start_worker,
                initargs=(os.getpid(),),
                env={"OMP_NUM_THREADS": "1"},
            )
        try:
            return await asyncio.wrap_future(self._pool.submit(function, *arguments))
        except loky.BrokenProcessPool:
            raise Stopped(
                f"A worker died while reading {arguments[0]}. It may have run out of memory."
            ) from None

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None
