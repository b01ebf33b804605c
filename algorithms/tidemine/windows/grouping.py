"""Cuts numbered rows into the parts that go to each window and batch."""

from collections.abc import Iterator

import numpy as np

from tidemine.common.arrays import Ints, offsets_of
from tidemine.model.batch import Batch
from tidemine.model.packed import SMALL, pack
from tidemine.model.rows import Rows


def parts_of(
    rows: Rows, windows: Ints, numbers: Ints, like: Rows, copies: bool, keeps_order: bool = False
) -> Iterator[tuple[int, Batch]]:
    """Each part with its window, in the order of their first rows. `windows` is empty if there is one.

    `like` is for unpacking. With `copies`, no part is a view that keeps all of `rows` alive.
    With `keeps_order`, a part holds only rows that follow each other in their window.
    """
    is_one_window = not windows.any()
    if is_one_window and (numbers == numbers[0]).all():
        yield 0, Batch.of(int(numbers[0]), rows.copy() if copies and rows.size > SMALL else rows, like)
        return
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
    parts = np.stack([windows[starts], numbers[starts], starts, stops, part_bytes[:-1], part_bytes[1:]])
    for window, number, start, stop, first, last in zip(
        *parts[:, np.argsort(order[starts])].tolist(), strict=True
    ):
        if first < last:
            yield window, Batch(number, (), packed[first:last], like, stop - start)
        elif is_sorted:
            yield window, Batch(number, (rows[start:stop].copy() if copies else rows[start:stop],))
        else:
            yield window, Batch(number, (rows[order[start:stop]],))
