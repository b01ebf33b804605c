"""The demo's patterns in a terminal: the live page's facts, as a table."""

from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

_SHOWN_CHANGES = 4
_COLOURS = {"entered": "green", "left": "red"}


def _movement(rose: int | None) -> Text:
    if rose is None:
        return Text("new", "bold green")
    return Text(f"{rose:+}" if rose else "", "green" if rose > 0 else "red")


def frame(status: dict[str, Any]) -> Group:
    """The first miner's top patterns, and the last to enter and leave them."""
    miner = status["miners"][0]
    window = miner["windows"][0] if miner["windows"] else {"patterns": [], "changes": []}
    heading = f"After {status['events']:,} sales, the best combinations of the last {miner['transactions']:,}"
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column("", justify="right")
    table.add_column("", width=3)
    table.add_column("pattern", min_width=40)
    table.add_column(miner["value_name"], justify="right")
    table.add_column("count", justify="right")
    for rank, pattern in enumerate(window["patterns"], 1):
        numbers = f"{pattern['value']:,.2f}", f"{pattern['count']:,}"
        table.add_row(str(rank), _movement(pattern["rose"]), Text(" + ".join(pattern["items"])), *numbers)
    changes = [
        Text.assemble((f"{change['change']:>7}  ", _COLOURS[change["change"]]), " + ".join(change["items"]))
        for change in window["changes"][:_SHOWN_CHANGES]
    ]
    return Group("", Text(heading, "bold"), table, *([""] if changes else []), *changes)
