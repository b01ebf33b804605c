"""Cuts numbered rows into the parts that go to each window and batch."""

from itertools import repeat

import numpy as np

from tidemine.common.arrays import Ints, offsets_of
from tidemine.model.batch import Batch
from tidemine.model.packed import SMALL, pack
from tidemine.model.rows import Rows


def parts_of(
    rows: Rows, windows: Ints, numbers: Ints, like: Rows, copies: bool, keeps_order: bool = False
) -> tuple[list[int], list[Batch]]:
    """The parts' windows, and the parts, in the order of their first rows. `windows` is empty for one.

    `like` is for unpacking. With `copies`, no part is a view that keeps all of `rows` alive.
    With `keeps_order`, a part holds only rows that follow each other in their window.
    """
    is_one_window = not windows.any()
    if is_one_window and (numbers == numbers[0]).all():
        return [0], [Batch.of(int(numbers[0]), rows.copy() if copies and rows.size > SMALL else rows, like)]
    windows = np.zeros(len(rows), np.int64) if is_one_window else windows
    is_sorted = is_one_window and not (numbers[1:] < numbers[:-1]).any()
    by = (windows,) if keeps_order else (numbers, windows)
    order = np.arange(len(rows)) if is_sorted else np.lexsort(by)
    windows, numbers = windows[order], numbers[order]
    changes = np.flatnonzero((windows[1:] != windows[:-1]) | (numbers[1:] != numbers[:-1])) + 1
    starts, stops = np.append(0, changes), np.append(changes, len(rows))
    is_small = np.add.reduceat(np.diff(rows.offsets)[order] + 1, starts) <= SMALL
    packed, row_bytes = pack(rows, order[np.repeat(is_small, stops - starts)])
    part_bytes = row_bytes[offsets_of((stops - starts) * is_small)]
    turns = np.argsort(order[starts], kind="stable")
    starts, stops, firsts, lasts = starts[turns], stops[turns], part_bytes[turns], part_bytes[turns + 1]
    tails = [packed[first:last] for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)]
    sizes = (stops - starts).tolist()
    parts = list(map(Batch, numbers[starts].tolist(), repeat(()), tails, repeat(like), sizes, sizes))
    for place in np.flatnonzero(~is_small[turns]).tolist():
        own = slice(starts[place], stops[place])
        piece = rows[order[own]] if not is_sorted else rows[own].copy() if copies else rows[own]
        parts[place] = Batch.in_arrays(parts[place].number, piece)
    return windows[starts].tolist(), parts
