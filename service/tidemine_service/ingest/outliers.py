"""Tells a timestamp outlier from a stream that has moved on, as it does when a closed shop reopens.

Both jump past the margin. A lookahead over the partition's next events settles it: after a closure
they are at the new time, and after an outlier they are back at the old one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Floats

LOOKAHEAD = 10
LARGEST_SKEW = 26 * 3600
"""The furthest that a wrong time zone can put a clock behind."""

IfAlone = Callable[[str | None, float], bool | None]
"""Given its key and time, whether to believe a jump that nothing follows; None to keep waiting."""
_Event = tuple[str | None, float]


class Verdict(NamedTuple):
    outliers: list[int]
    judged: int
    """The events from this position on wait for more to follow."""


def find_outliers(
    keys: Array, times: Floats, latest: float, margin: float, now: float, if_alone: IfAlone | None
) -> Verdict:
    """Judge a partition's next times. `latest` is -inf before the first; `if_alone` if no more will come."""
    # Capped by the wall clock, or a producer could walk into the future a margin at a time.
    reached = np.minimum(np.fmax.accumulate(np.append(latest, times)), now)
    jumps = np.flatnonzero(times > reached[:-1] + margin)
    if not len(jumps):
        return Verdict([], len(times))
    first, outliers = int(jumps[0]), list[int]()
    latest, rest = (
        float(reached[first]),
        list(zip(keys[first:].tolist(), times[first:].tolist(), strict=True)),
    )
    for index, event in enumerate(rest):
        if (time := event[1]) > latest + margin:
            following = rest[index + 1 : index + 1 + LOOKAHEAD]
            believed = time <= now + margin and _believed(event, following, latest, margin, if_alone)
            if believed is None:
                return Verdict(outliers, first + index)
            if not believed:
                outliers.append(first + index)
                continue
        if time > latest:
            latest = min(time, now)
    return Verdict(outliers, len(times))


def _believed(
    event: _Event, following: list[_Event], latest: float, margin: float, if_alone: IfAlone | None
) -> bool | None:
    key, time = event
    against = [other for other in following if other[1] < time - margin]
    if len(following) - len(against) >= LOOKAHEAD / 2:
        return True
    if len(against) <= LOOKAHEAD / 2:
        if if_alone is None:
            return None
        if not following and latest > -math.inf:
            return if_alone(key, time)
        if latest == -math.inf or 2 * len(against) <= len(following):
            return True
    # One other key may have the slow clock, so it cannot reject the event, which waits for the watermark.
    voters = {other_key for other_key, _ in against}
    return len(voters) == 1 and key not in voters and time - against[0][1] < LARGEST_SKEW
