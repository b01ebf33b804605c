"""An answer as people see it in a terminal."""

from collections.abc import Iterable, Iterator
from textwrap import wrap

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from tidemine.common.text import printable
from tidemine.errors import spelled
from tidemine.output.advice import advice
from tidemine.output.describe import headings
from tidemine.output.listings import Listing, listings
from tidemine.output.writers import Answer
from tidemine_service.cli.terminal import as_flag

_GAP, _NARROWEST = "   ", 12
_BOLD, _DIM, _CYAN = Style(bold=True), Style(dim=True), Style(color="cyan")


def result_table(
    answer: Answer,
    rows: int = 20,
    title: str | None = None,
    utility: str = "utility",
    hints: Iterable[str] = (),
) -> RenderableType:
    """The first `rows` of each of its tables (0 for all), between a heading and any advice."""
    heading = "\n".join(map(printable, headings(answer)))
    return Group(
        Text(heading if title is None else f"{printable(title)} · {heading}", "bold"),
        *(_Table(listing, place == 0) for place, listing in enumerate(listings(answer, rows, utility))),
        *(Text(printable(spelled(hint, as_flag)), "yellow") for hint in (*advice(answer), *hints)),
    )


class _Table:
    """Laid out here, since rich's own table takes milliseconds, and a run can print thousands."""

    def __init__(self, listing: Listing, is_first: bool) -> None:
        rows = ([rank, printable(items), *numbers] for rank, items, *numbers in listing.rows)
        self._rows = [listing.names, *rows]
        self._hidden, self._is_first = listing.hidden, is_first

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        widths = [max(map(cell_len, column)) for column in zip(*self._rows, strict=True)]
        beside = sum(widths) - widths[1] + len(_GAP) * (len(widths) - 1)
        width = widths[1] = min(widths[1], max(options.max_width - beside, _NARROWEST))
        if self._is_first:
            yield Segment.line()
        for index, (rank, items, *numbers) in enumerate(self._rows):
            style = None if index else _BOLD
            first, *others = [items] if cell_len(items) <= width else _folded(items, width)
            figures = (_GAP + _GAP.join(map(str.rjust, numbers, widths[2:]))).rstrip()
            yield Segment(rank.rjust(widths[0]) + _GAP, style or _DIM)
            yield Segment(set_cell_size(first, width) if figures else first, style or _CYAN)
            yield Segment(figures, style)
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
