"""A window as one query sees it: its items as they are, or grouped by a column of the catalogue."""

from dataclasses import dataclass, fields

import numpy as np

from tidemine.common.arrays import Array, Codes, Ints
from tidemine.common.compiled import kernel
from tidemine.common.interning import intern
from tidemine.constraints.constraint import grouping
from tidemine.model.view import View
from tidemine.windows.data import WindowData

_FIELDS = [one.name for one in fields(WindowData)]
_NO_QUANTITIES = np.empty(0, np.int32)
_LARGEST_QUANTITY = np.iinfo(np.int32).max


@dataclass(frozen=True, eq=False, kw_only=True)
class ViewedWindow(WindowData):
    """All steps of a query share its one view. The total stays that of the window's own items."""

    own_view: View

    def view(self) -> View:
        return self.own_view


def at_level(window: WindowData, level: str | None) -> ViewedWindow:
    same, view = {name: getattr(window, name) for name in _FIELDS}, window.view()
    if level is None:
        return ViewedWindow(**same, own_view=view)
    rows = view.rows
    groups, group_codes = intern(list(map(grouping(window.catalogue, level), rows.items)))
    quantities = _NO_QUANTITIES if rows.quantities is None else rows.quantities.astype(np.int32, copy=False)
    offsets, codes, values, quantities = _grouped(
        rows.offsets, rows.codes, rows.values, quantities, group_codes, view.multiplies
    )
    grouped = rows.with_lines(groups, offsets, codes, values, None if rows.quantities is None else quantities)
    same["labels"] = {}  # A group may have the name of an item.
    return ViewedWindow(**same, own_view=view.with_rows(grouped))


@kernel
def _grouped(
    offsets: Ints, codes: Codes, values: Array, quantities: Codes, group_of: Codes, keeps_highest: bool
) -> tuple[Ints, Codes, Array, Codes]:
    """One line for each group of a row. Quantities add, and so do values unless the highest stands."""
    new_offsets, groups = np.zeros_like(offsets), np.empty_like(codes)
    new_values, new_quantities = np.empty_like(values), np.zeros_like(quantities)
    line_of, size = np.full(len(group_of), -1), 0
    for row in range(len(offsets) - 1):
        for line in range(offsets[row], offsets[row + 1]):
            group = group_of[codes[line]]
            own = line_of[group]
            if own < new_offsets[row]:
                own = line_of[group] = size
                groups[own], new_values[own], size = group, values[line], size + 1
            elif keeps_highest:
                new_values[own] = max(new_values[own], values[line])
            else:
                new_values[own] += values[line]
            if len(quantities):
                new_quantities[own] = min(np.int64(new_quantities[own]) + quantities[line], _LARGEST_QUANTITY)
        new_offsets[row + 1] = size
    return new_offsets, groups[:size], new_values[:size], new_quantities[: min(size, len(quantities))]
