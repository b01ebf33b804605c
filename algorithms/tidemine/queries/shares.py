"""Each item's share of its pattern's value, which shows up a bundle that is nearly all postage."""

import numpy as np

from tidemine.common.arrays import Floats, Ints
from tidemine.constraints.constraint import Scope
from tidemine.model.columns import ListColumn
from tidemine.model.patterns import Itemsets, places_in
from tidemine.model.view import View
from tidemine.result import Result
from tidemine.search.control import Control


def shares_of(result: Result, scope: Scope) -> ListColumn:
    """For patterns of utilities that have no item in common."""
    sums = np.sum(scope.ask(_item_sums, result.itemsets, result.quantities), axis=0)
    owners = np.repeat(np.arange(len(result)), result.itemsets.lengths)
    shares = np.round(sums / np.bincount(owners, sums, len(result))[owners], 4)
    return ListColumn(result.offsets, np.arange(len(shares), dtype=np.int32), shares.tolist(), float)


def _item_sums(view: View, control: Control, itemsets: Itemsets, quantities: Ints | None) -> Floats:
    """Beside each of the itemsets' codes: that item's utility in the transactions that hold its itemset."""
    rows, lengths = view.rows, itemsets.lengths
    own_items = list(map(itemsets.items.__getitem__, itemsets.codes.tolist()))
    places = places_in(own_items, rows.items).take(rows.codes)
    lines = np.flatnonzero(places >= 0)
    if quantities is not None and rows.quantities is not None:
        lows, highs = quantities[places[lines]].T
        lines = lines[(lows <= rows.quantities[lines]) & (rows.quantities[lines] <= highs)]
    places, row_of = places[lines], np.searchsorted(rows.offsets, lines, "right") - 1
    owners = np.repeat(np.arange(len(lengths)), lengths)[places]
    _, meeting, met = np.unique(row_of * len(lengths) + owners, return_inverse=True, return_counts=True)
    utilities = rows.values[lines] * view.row_weights[row_of] * (met[meeting] == lengths[owners])
    return np.bincount(places, utilities, len(own_items)).astype(np.float64)
