"""Give each arriving transaction its batch, or a verdict that says why it takes no new place.

That depends on the transactions before it, so one compiled loop goes through them in order.
"""

import numpy as np

from tidemine.common.arrays import Floats, Ints
from tidemine.common.compiled import kernel
from tidemine.settings import Settings
from tidemine.windows.known_events import LATE, NEW, Events, Table, judge, remember


def batch_numbers(settings: Settings, times: Floats) -> Ints:
    """The batch by time that holds each of these Unix seconds."""
    # Whole microseconds keep a time that is on a boundary, such as 0.3 by 0.1, in the later batch.
    length = min(round((settings.batch_seconds or 1) * 1e6), 1 << 62)
    # Only the origin's place within a batch counts, so that any Monday gives the same numbers.
    origin = round((settings.batch_origin or 0) * 1e6) % length
    return (np.rint(np.clip(times, -4e12, 4e12) * 1e6).astype(np.int64) - origin) // length


@kernel
def number_by_count(
    numbers: Ints,
    windows: Ints,
    places: Ints,
    owners: int,
    events: Events,
    known: Table,
    batch_size: int,
    span: int,
    stops_when_full: bool,
) -> int:
    """Fill in `numbers`, and say for how many rows.

    `places` has each window's newest batch, its size, and the window's ordinal. A window that is yet to be
    made has -1, and gets the next after the `owners` that there are.
    """
    for row in range(len(numbers)):
        window = windows[row] if len(windows) else 0
        newest, filled = places[window, 0], places[window, 1]
        numbers[row] = judge(known, events, row, newest - span)
        if numbers[row] == NEW:
            number, filled = (newest + 1, 1) if filled >= batch_size else (newest, filled + 1)
            numbers[row], places[window, 0], places[window, 1] = number, number, filled
            if places[window, 2] < 0:
                places[window, 2], owners = owners, owners + 1
            remember(known, events, row, number, places[window, 2])
            if stops_when_full and filled == batch_size:
                return row + 1
    return len(numbers)


@kernel
def number_by_time(
    numbers: Ints, events: Events, known: Table, newest: int, span: int, stops_when_ahead: bool
) -> int:
    """`numbers` has the batch of each row's time. Put the verdicts in, and say how many rows were judged."""
    for row in range(len(numbers)):
        verdict = judge(known, events, row, newest - span)
        if verdict != NEW:
            numbers[row] = verdict
        elif numbers[row] <= newest - span:
            numbers[row] = LATE
        elif stops_when_ahead and numbers[row] > newest:
            return row
        else:
            remember(known, events, row, numbers[row], 0)
    return len(numbers)
