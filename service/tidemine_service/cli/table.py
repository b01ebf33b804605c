"""A result as people see it in a terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tidemine.describe import Listing, pattern_listing, rests_on_single_transactions, rule_listing, summary
from tidemine.result import Result
from tidemine_service.cli.terminal import printable


def result_table(result: Result, rows: int = 20, title: str | None = None) -> RenderableType:
    """The first `rows` patterns and rules (0 for all), under a line on the window."""
    heading = summary(result) if title is None else f"{title} · {summary(result)}"
    parts: list[RenderableType] = [Text(printable(heading), "bold")]
    if len(result):
        parts.append(_table(pattern_listing(result, rows)))
    elif result.transactions:
        parts.append(
            Text("No pattern qualifies. Try a lower threshold, fewer filters, or --top-k.", "yellow")
        )
    if result.rules:
        parts.append(_table(rule_listing(result, rows)))
    elif result.rules is not None and len(result):
        parts.append(Text("No rule reaches --min-confidence.", "yellow"))
    if rests_on_single_transactions(result):
        hint = "The top patterns come from a single transaction. For ones that recur, try --min-count 5."
        parts.append(Text(hint, "yellow"))
    return Group(*parts)


def _table(listing: Listing) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("#", justify="right", style="dim", no_wrap=True)
    table.add_column(listing.names[0], overflow="fold")
    for name in listing.names[1:]:
        table.add_column(name, justify="right", no_wrap=True)
    for rank, (items, *numbers) in enumerate(listing.rows, 1):
        table.add_row(str(rank), Text(printable(items), "cyan"), *numbers)
    more = (
        [Text(f"and {listing.hidden:,} more: see --show, --output or --json", "dim")]
        if listing.hidden
        else []
    )
    return Group("", table, *more, "")
