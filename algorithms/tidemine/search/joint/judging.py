"""The coordinator's pruning: the same tests as in `walk`, on tallies that the sites' have been added into."""

from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Bools, Floats, Ints
from tidemine.common.compiled import kernel, step
from tidemine.search.bounds import border_for, can_pass, read_border
from tidemine.search.columns import choose_columns, clear_tallies, excess_of
from tidemine.search.joint import request as fields
from tidemine.search.memory import ints
from tidemine.search.records import BORDER, SEARCH, frame_at, tally_at
from tidemine.search.top_k import TopK
from tidemine.search.worker import Worker


def compile_judging() -> None:
    """Compile the kernels, or load them."""
    state, border = np.zeros(1, SEARCH), np.zeros(1, BORDER)
    state["border"] = state["frames"] = border.ctypes.data
    offsets, tallies = np.zeros(1, np.int64), np.empty((0, 0))
    _judge_columns(state, offsets, tallies, 1)
    _judge_children(state, _subtree_bounds(state, offsets, tallies), 1)


class Judge(Worker):
    """Holds a `SEARCH` record with the query and the border, and searches no rows."""

    def __init__(self, top_k: TopK) -> None:
        super().__init__(top_k)
        self._search["guided"] = True

    def columns(self, offsets: Ints, tallies: Floats, length: int) -> tuple[Bools, Bools, Floats]:
        """For each extension to `length` items: whether it stays a column, whether it passes, its order."""
        return _judge_columns(self._state, offsets, tallies, length)

    def subtree_bounds(self, offsets: Ints, tallies: Floats) -> Floats:
        return _subtree_bounds(self._state, offsets, tallies)

    def children(self, bounds: Floats, length: int) -> Bools:
        """Which patterns of `length` items may still have an extension that passes."""
        return _judge_children(self._state, bounds, length)


@kernel
def _judge_columns(state: Array, offsets: Ints, tallies: Floats, length: int) -> tuple[Bools, Bools, Floats]:
    search = state[0]
    read_border(search)
    stays, passes = np.zeros(len(tallies), np.bool_), np.zeros(len(tallies), np.bool_)
    order, unused = np.zeros(len(tallies)), frame_at(search.frames, 0)
    least = border_for(search, length) * (length if search.averages else 1)
    for node in range(len(offsets) - 1):
        start, width = offsets[node], offsets[node + 1] - offsets[node]
        for place in range(width):
            ints(search.touched)[place] = place
            _read_tally(search, tally_at(search.tallies, place), tallies, start + place)
        for place in range(choose_columns(search, unused, unused, length, width)):
            index = ints(search.touched)[place]
            tally = tally_at(search.tallies, index)
            stays[start + index], order[start + index] = True, tally.order
            passes[start + index] = tally.sum >= least and length >= search.min_length
        clear_tallies(search, width)
    return stays, passes, order


@step
def _read_tally(search: Any, tally: Any, tallies: Floats, row: int) -> None:
    tally.count, tally.sum = tallies[row, fields.COUNT], tallies[row, fields.SUM]
    tally.utility_bound = tallies[row, fields.BOUND]
    if search.limited:
        tally.prefix_utility, tally.gain = tallies[row, fields.PREFIX], tallies[row, fields.GAIN]
        tally.largest_item = tallies[row, fields.LARGEST]


@kernel
def _subtree_bounds(state: Array, offsets: Ints, tallies: Floats) -> Floats:
    """A row for each column, with the four bounds that `can_pass` takes."""
    search = state[0]
    bounds = np.zeros((len(tallies), 4))
    for node in range(len(offsets) - 1):
        excess = 0.0
        for row in range(offsets[node + 1] - 1, offsets[node] - 1, -1):
            bounds[row, 0], bounds[row, 3] = tallies[row, fields.SUBTREE_BOUND], excess
            if search.limited:
                bounds[row, 1] = tallies[row, fields.SUBTREE_PREFIX]
                bounds[row, 2] = tallies[row, fields.SUBTREE_LARGEST]
                excess += excess_of(search, tallies[row, fields.GAIN], search.floor)
    return bounds


@kernel
def _judge_children(state: Array, bounds: Floats, length: int) -> Bools:
    search = state[0]
    read_border(search)
    worth, border = np.empty(len(bounds), np.bool_), border_for(search, length + 1)
    for row in range(len(bounds)):
        own = bounds[row, 0], bounds[row, 1], bounds[row, 2], bounds[row, 3]
        worth[row] = can_pass(search, own, length, 1, border)
    return worth
