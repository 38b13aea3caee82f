"""Shorten the first call in a process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Importing and compiling make many lasting objects, which the collector keeps scanning."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            if not gc.get_freeze_count():  # This files them as old, without a scan.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
