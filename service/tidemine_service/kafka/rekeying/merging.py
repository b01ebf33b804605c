"""Merges the input's partitions in order of time, so that a backlog gives what the live stream would have.

The miners judge lateness by each partition of the copy. Were one input read far ahead of another, the
other's events would come late.
"""

from collections.abc import Collection, Hashable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tidemine.common.arrays import Array, Floats, Ints

_NEIGHBOURS = 15
"""A message's time is judged among so many on each side, so that a few wrong clocks change nothing."""

P = TypeVar("P", bound=Hashable)


class Merged(NamedTuple, Generic[P]):
    counts: dict[P, int]
    """How many to take from the front of each partition."""
    order: Ints
    """Of those messages, laid end to end."""


def ranks(times: Floats, received: Floats, batch_seconds: float | None) -> Array:
    """What one partition's messages are merged by: their batches by event time, and within one Kafka's times.

    NumPy orders complex numbers by the real part and then the imaginary, so one array holds both.
    """
    batches = _rising(times) // batch_seconds if batch_seconds else 0
    merged: Array = batches + 1j * _rising(received)
    return merged


def _rising(times: Floats) -> Floats:
    """Each time is held to the middle third of its neighbours', and to no more than any later one."""
    times = np.nan_to_num(times)
    if (np.diff(times) >= 0).all():
        return times
    around = sliding_window_view(np.pad(times, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    thirds = [2 * _NEIGHBOURS // 3, 4 * _NEIGHBOURS // 3]
    tamed = np.clip(times, *np.partition(around, thirds)[:, thirds].T)
    rising: Floats = np.minimum.accumulate(tamed[::-1])[::-1]
    return rising


def wants_more(waiting: int) -> bool:
    return waiting <= 2 * _NEIGHBOURS


def merge(waiting: dict[P, Array], backlogs: Collection[P]) -> Merged[P]:
    """Takes the messages that nothing in a backlog can come before. `waiting` has the partitions' ranks."""
    counts = {place: len(own) for place, own in waiting.items()}
    if backlogs and len(waiting) > 1:
        # The last few of a backlog lack the neighbours to be judged by.
        if any(counts[place] <= _NEIGHBOURS for place in backlogs):
            return Merged({}, np.empty(0, np.int64))
        horizon = np.min([waiting[place][-1 - _NEIGHBOURS] for place in backlogs])
        counts = {place: int(np.searchsorted(own, horizon, "right")) for place, own in waiting.items()}
    taken = [waiting[place][:count] for place, count in counts.items()]
    return Merged(counts, np.argsort(np.concatenate(taken), kind="stable"))
