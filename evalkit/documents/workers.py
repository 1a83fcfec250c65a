"""Worker processes, for parsing and OCR on every core."""

import asyncio
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from evalkit.errors import Stopped

T = TypeVar("T")


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=leave_with_parent, daemon=True).start()


class Workers:
    """A pool of processes that starts on first use, and again after `close`."""

    def __init__(self) -> None:
        self._pool: Any = None

    @property
    def count(self) -> int:
        return os.cpu_count() or 1

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call the function in a worker. Its first argument is the file that it works on."""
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
