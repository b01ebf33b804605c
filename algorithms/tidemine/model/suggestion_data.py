"""What to offer with a basket, and the window that says so."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tidemine.model.columns import Columns, ListColumn, TextColumn


class Suggestion(NamedTuple):
    item: str
    chance: float
    """That such a basket holds the item."""
    usual_chance: float
    """That any basket of that size does."""
    gain: float
    """The extra chance, times the item's mean utility where lines have one."""
    because: tuple[str, ...]
    """The basket's items that are linked to it, the strongest first."""


@dataclass(frozen=True, eq=False, repr=False)
class SuggestionData:
    """There are few, so unlike patterns they are Python objects from the start."""

    algorithm: str
    rows: list[Suggestion]
    basket: tuple[str, ...]
    """The basket's items that the window holds, or at a level their groups."""
    unknown: tuple[str, ...]
    """Those that were passed over."""
    by: str
    level: str | None = None
    key: str | None = None
    transactions: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def columns(self, labelled: bool = False) -> Columns:
        """If `labelled`, the items' labels are columns too, where there are any."""
        item = TextColumn.of_names([row.item for row in self.rows])
        because = ListColumn.of([row.because for row in self.rows])
        lists = {"item": item, "because": because}
        if labelled and self.labels:
            label, labels = (one.mapped(lambda item: self.labels.get(item, item)) for one in (item, because))
            lists = {"item": item, "label": label, "because": because, "because_labels": labels}
        numbers = ("chance", "usual_chance", "gain")
        return lists | {name: np.array([getattr(row, name) for row in self.rows], float) for name in numbers}
