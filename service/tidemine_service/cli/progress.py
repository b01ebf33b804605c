"""What the user sees while waiting."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tidemine_service.cli.terminal import say

Advance = Callable[[float], None]
_QUIET_SECONDS = 0.3


class Bar:
    """A bar on standard error. It shows on a terminal only, and only once the wait is noticeable."""

    def __init__(self, description: str) -> None:
        self._description = description
        self._fraction: float | None = None
        self._done = threading.Event()
        self._drawing = threading.Thread(target=self._draw, daemon=True)

    def __enter__(self) -> Advance:
        if sys.stderr.isatty():
            self._drawing.start()
        return self._advance

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._drawing.is_alive():
            self._drawing.join()

    def _advance(self, fraction: float) -> None:
        self._fraction = fraction

    def _draw(self) -> None:
        started = time.monotonic()
        if self._done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        text, clock = (
            TextColumn("{task.description}", markup=False),
            TextColumn("{task.fields[seconds]:.0f} s"),
        )
        columns: list[Any] = [text, BarColumn(), TaskProgressColumn(), clock]
        with Progress(
            *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
        ) as bar:
            task = bar.add_task(self._description, total=None, seconds=0)
            while not self._done.is_set():
                total = None if self._fraction is None else 1
                seconds = time.monotonic() - started
                bar.update(task, total=total, completed=self._fraction, seconds=seconds, refresh=True)
                self._done.wait(0.1)


def progress_bar(description: str) -> Bar:
    """Use as `with progress_bar("Sending") as advance`, and call `advance` with the fraction done."""
    return Bar(description)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the wait, once, if Numba finds no compiled kernels on disk."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                say("Compiling for this machine. This takes a while, and happens once.")

        def on_end(self, _: object) -> None:
            """Numba requires both hooks."""

    with event.install_listener("numba:compile", Notice()):
        yield
