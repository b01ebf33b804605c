"""A result as people see it in a terminal."""

from collections.abc import Iterator
from textwrap import wrap

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from tidemine.output.describe import (
    Listing,
    pattern_listing,
    rests_on_single_transactions,
    rule_listing,
    summary,
)
from tidemine.result import Result
from tidemine_service.cli.terminal import printable

_GAP, _NARROWEST = "   ", 12
_BOLD, _DIM, _CYAN = Style(bold=True), Style(dim=True), Style(color="cyan")


def result_table(result: Result, rows: int = 20, title: str | None = None) -> RenderableType:
    """The first `rows` patterns and rules (0 for all), under a line on the window."""
    heading = summary(result) if title is None else f"{title} · {summary(result)}"
    parts: list[RenderableType] = [Text(printable(heading), "bold")]
    if len(result):
        parts.append(_Table(pattern_listing(result, rows)))
    elif result.transactions:
        parts.append(
            Text("No pattern qualifies. Try a lower threshold, fewer filters, or --top-k.", "yellow")
        )
    if result.rules:
        parts.append(_Table(rule_listing(result, rows)))
    elif result.rules is not None and len(result):
        parts.append(Text("No rule reaches --min-confidence.", "yellow"))
    if rests_on_single_transactions(result):
        hint = "The top patterns come from a single transaction. For ones that recur, try --min-count 5."
        parts.append(Text(hint, "yellow"))
    return Group(*parts)


class _Table:
    """Laid out here, since rich's own table takes milliseconds, and a run can print thousands."""

    def __init__(self, listing: Listing) -> None:
        rows = (
            [str(rank), printable(items), *numbers] for rank, (items, *numbers) in enumerate(listing.rows, 1)
        )
        self._rows = [["#", *listing.names], *rows]
        self._hidden = listing.hidden

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        widths = [max(map(cell_len, column)) for column in zip(*self._rows, strict=True)]
        beside = sum(widths) - widths[1] + len(_GAP) * (len(widths) - 1)
        width = widths[1] = min(widths[1], max(options.max_width - beside, _NARROWEST))
        yield Segment.line()
        for index, (rank, items, *numbers) in enumerate(self._rows):
            style = None if index else _BOLD
            first, *others = [items] if cell_len(items) <= width else _folded(items, width)
            yield Segment(rank.rjust(widths[0]) + _GAP, style or _DIM)
            yield Segment(set_cell_size(first, width), style or _CYAN)
            yield Segment(_GAP + _GAP.join(map(str.rjust, numbers, widths[2:])), style)
            yield Segment.line()
            for line in others:
                yield from (Segment(" " * widths[0] + _GAP + line, _CYAN), Segment.line())
            if not index:
                yield from (
                    Segment(("-" if options.ascii_only else "─") * (beside + width), _DIM),
                    Segment.line(),
                )
        if self._hidden:
            yield Segment(f"and {self._hidden:,} more: see --show, --output or --json", _DIM)
            yield Segment.line()
        yield Segment.line()


def _folded(text: str, width: int) -> list[str]:
    return [piece for line in wrap(text, width) for piece in chop_cells(line, width)] or [""]
