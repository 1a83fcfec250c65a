"""The `evalkit` program, and `python -m evalkit`."""

import gc
import os

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Python's 700 has imports and cases searched for cycles over and over
_OBJECTS_AT_START = 300_000  # more than the imports make, of which nearly all are kept


def program() -> int:
    """Run the command line in a process of its own, with the settings that a library must not impose."""
    gc.set_threshold(_OBJECTS_AT_START)
    gc.callbacks.append(lambda phase, details: gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS))
    # Otherwise each of NumPy's idle threads spins for a tenth of a second before it sleeps.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Otherwise Polars keeps the memory of each table that it has finished with, beside that of the next.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:0,muzzy_decay_ms:0")
    from evalkit.cli import main

    status = main()
    gc.freeze()  # so that exiting does not search every object for cycles
    return status


if __name__ == "__main__":
    raise SystemExit(program())
