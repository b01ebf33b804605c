"""The demo's bundles in a terminal, and how they moved since the last look."""

from collections import deque

from rich.console import Group
from rich.table import Table
from rich.text import Text

from tidemine.result import Result

_SHOWN_CHANGES = 4
_COLOURS = {"entered": "green", "left": "red"}


def _movement(before: int | None, rank: int) -> Text:
    if before is None:
        return Text("new", "bold green")
    return Text(f"{before - rank:+}" if before != rank else "", "green" if before > rank else "red")


class Screen:
    def __init__(self) -> None:
        self._ranks: dict[str, int] = {}
        self._changes: deque[Text] = deque(maxlen=_SHOWN_CHANGES)

    def frame(self, bundles: Result, sales: int) -> Group:
        ranks = {" + ".join(pattern.items): rank for rank, pattern in enumerate(bundles, 1)}
        before, self._ranks = self._ranks or ranks, ranks
        for change, names, others in (("left", before, ranks), ("entered", ranks, before)):
            label = f"{change:>7}  ", _COLOURS[change]
            self._changes.extendleft(Text.assemble(label, name) for name in names if name not in others)
        table = Table(box=None, header_style="dim", pad_edge=False)
        table.add_column("", justify="right")
        table.add_column("", width=3)
        table.add_column("bundle", min_width=38)
        for name in ("revenue", "baskets", "affinity"):
            table.add_column(name, justify="right")
        affinities = bundles.extra["affinity"].tolist() if ranks else []
        for row, ((name, rank), affinity) in enumerate(zip(ranks.items(), affinities, strict=True)):
            numbers = f"{bundles.values[row]:,.2f}", f"{bundles.counts[row]:,}", f"{affinity:.1f}×"
            table.add_row(str(rank), _movement(before.get(name), rank), Text(name), *numbers)
        heading = f"After {sales:,} sales, what sells together in the last {bundles.transactions:,}"
        return Group("", Text(heading, "bold"), table, *([""] if self._changes else []), *self._changes)
