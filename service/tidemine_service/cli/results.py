"""Where a command's results go: the terminal, a file and a plot."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from tidemine.output.json import json_chunks
from tidemine.output.writers import ResultWriter
from tidemine.result import Result
from tidemine_service.cli.plot import Plotter
from tidemine_service.cli.terminal import CUT, DONE, say

_WAYS_OUT = {
    "max_patterns": "these are the first patterns in order. Raise the threshold, or use --max-patterns 0",
    "max_seconds": "these are the best found so far. Narrow the search, or allow more --max-seconds",
    "max_megabytes": "these are the best found so far. Narrow the search, or allow more --max-megabytes",
}


class Results:
    """Takes each result as it comes. `many` says that rows in a file need their key and batch."""

    def __init__(
        self,
        *,
        as_json: bool = False,
        output: Path | None = None,
        plot: Path | None = None,
        show: int = 20,
        many: bool = False,
        threads: int | None = None,
    ) -> None:
        self._as_json, self._show, self._many, self._threads = as_json, show, many, threads
        self._closing = ExitStack()
        self._writer = output and self._closing.enter_context(
            ResultWriter(output, tagged=many, threads=threads)
        )
        self._plotter = plot and Plotter(plot)
        self._cuts: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, fault: type[BaseException] | None, *_: object) -> None:
        self._closing.close()
        if fault not in (None, KeyboardInterrupt):
            return
        written = self._writer.paths if self._writer else []
        if self._plotter and self._plotter.draw():
            written.append(self._plotter.path)
        if written:
            say(f"Wrote {', '.join(map(str, written))}")
        for budget in sorted(self._cuts):
            say(f"A result was cut by {budget}: {_WAYS_OUT.get(budget, 'it is not complete')}.")

    @property
    def status(self) -> int:
        return CUT if self._cuts else DONE

    @property
    def prints_to_terminal(self) -> bool:
        return sys.stdout.isatty() and (self._as_json or self._prints_tables)

    @property
    def _prints_tables(self) -> bool:
        return not self._as_json and not (self._writer and self._many)

    def add(self, result: Result, header: Mapping[str, Any] | None = None) -> None:
        """`header` holds further fields for JSON, such as a message's id."""
        if result.cut_by:
            self._cuts.add(result.cut_by)
        if self._writer:
            self._writer.add(result, header)
        if self._plotter:
            self._plotter.add(result)
        if self._as_json:
            sys.stdout.buffer.writelines(json_chunks(result, header, self._threads))
            sys.stdout.buffer.flush()
        elif self._prints_tables:
            self._print(result)

    @cached_property
    def _console(self) -> Any:
        from rich.console import Console

        return Console(width=None if sys.stdout.isatty() else 160)

    def _print(self, result: Result) -> None:
        from tidemine_service.cli.table import result_table

        title = f"batch {result.last_batch}" if self._many and result.last_batch is not None else None
        self._console.print(result_table(result, self._show, title))
