"""Where a command's results go: the terminal, a file and a plot."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from tidemine.output.advice import filling_item, rests_on_single_transactions
from tidemine.output.json import json_chunks
from tidemine.output.writers import ResultWriter
from tidemine.result import Result
from tidemine.suggestions import Suggestions
from tidemine_service.cli.plot import Plotter
from tidemine_service.cli.terminal import CUT, DONE, say

_TO_BUNDLES = "For the combinations that belong together, try `tidemine bundles`."
_WAYS_OUT = {
    "max_patterns": "these are the first patterns in order. Raise the threshold, or use --max-patterns 0",
    "max_seconds": "these are the best found so far. Narrow the search, or allow more --max-seconds",
    "max_megabytes": "these are the best found so far. Narrow the search, or allow more --max-megabytes",
}


class Results:
    """Takes each answer as it comes.

    `many` says that rows in a file need their key and batch, and `utility` is the tables' word for money.
    """

    def __init__(
        self,
        *,
        as_json: bool = False,
        output: Path | None = None,
        plot: Path | None = None,
        show: int = 20,
        many: bool = False,
        threads: int | None = None,
        utility: str = "utility",
        points_to_bundles: bool = False,
    ) -> None:
        self._utility, self._points_to_bundles = utility, points_to_bundles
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

    def add(self, answer: Result | Suggestions, header: Mapping[str, Any] | None = None) -> None:
        """`header` holds further fields for JSON, such as a message's id."""
        if isinstance(answer, Result):
            if answer.cut_by:
                self._cuts.add(answer.cut_by)
            if self._plotter:
                self._plotter.add(answer)
        if self._writer:
            self._writer.add(answer, header)
        if self._as_json:
            sys.stdout.buffer.writelines(json_chunks(answer, header, self._threads))
            sys.stdout.buffer.flush()
        elif self._prints_tables:
            self._print(answer)

    @cached_property
    def _console(self) -> Any:
        from rich.console import Console

        return Console(width=None if sys.stdout.isatty() else 160)

    def _print(self, answer: Result | Suggestions) -> None:
        from tidemine_service.cli.table import result_table

        title, hints = None, []
        if isinstance(answer, Result) and answer.before is None:
            if self._many and answer.last_batch is not None and answer.end_time is None:
                title = f"batch {answer.last_batch}"  # Where there are dates, the heading has those.
            filling = self._points_to_bundles and filling_item(answer)
            if filling or (self._points_to_bundles and rests_on_single_transactions(answer)):
                hints, self._points_to_bundles = [f"{filling or ''} {_TO_BUNDLES}".lstrip()], False
        self._console.print(result_table(answer, self._show, title, self._utility, hints))
