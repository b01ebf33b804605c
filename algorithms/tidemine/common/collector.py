"""Pausing Python's cycle collector while many small objects are made."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_COLLECTOR = threading.RLock()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Patterns form no cycles, and looking for some takes four times as long as making them."""
    # One thread at a time: another would take this pause for the program's own choice, and keep it.
    with _COLLECTOR:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()
