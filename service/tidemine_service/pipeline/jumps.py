"""Tells a wild timestamp from a stream that has moved on, as it does when a closed shop reopens.

Both are a jump past the margin. The events that follow in the partition settle it: after a closure
they are at the new time, and after a wild timestamp they are back at the old one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats

WITNESSES = 10

LastWord = Callable[[float], bool | None]
"""Whether to believe a jump that nothing follows; None to keep waiting."""


class Verdict(NamedTuple):
    wild: list[int]
    judged: int
    """The events from this position on wait for more witnesses."""
    latest: float
    """The latest time that was believed."""


def judge(times: Floats, clock: float, margin: float, now: float, last_word: LastWord | None) -> Verdict:
    """Judge a partition's next times. `clock` is -inf before the first; `last_word` if no more will come."""
    reached = np.fmax.accumulate(np.append(clock, times))
    jumps = np.flatnonzero(times > reached[:-1] + margin)
    first = int(jumps[0]) if len(jumps) else len(times)
    latest = float(np.fmax.reduce(times[:first], initial=-math.inf))
    wild, rest = list[int](), times[first:].tolist()
    for index, time in enumerate(rest):
        reference = max(clock, latest)
        if time > reference + margin:
            witnesses = rest[index + 1 : index + 1 + WITNESSES]
            believed = time <= now + margin and _believed(time, witnesses, reference, margin, last_word)
            if believed is None:
                return Verdict(wild, first + index, latest)
            if not believed:
                wild.append(first + index)
                continue
        if time > latest:
            latest = time
    return Verdict(wild, len(times), latest)


def _believed(
    time: float, witnesses: list[float], reference: float, margin: float, last_word: LastWord | None
) -> bool | None:
    against = sum(witness < time - margin for witness in witnesses)
    if len(witnesses) - against >= WITNESSES / 2:
        return True
    if against > WITNESSES / 2:
        return False
    if last_word is None:
        return None
    if reference == -math.inf:
        return True
    return 2 * against <= len(witnesses) if witnesses else last_word(time)
