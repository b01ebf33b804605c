"""One miner's watermark: the event time that decides which batch is the newest, for all of its keys.

It stands at the time of the slowest partition that has a backlog, or of all partitions when none has.
It runs on while the input is drained and quiet, and never passes the wall clock.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tidemine_service.checkpoint.documents import QuietState
from tidemine_service.clock import Clock
from tidemine_service.ingest.cursor import Cursor

QUIET_SECONDS = 1.0
"""A partition looks drained between two of its producer's sends, so that is believed only after this."""
_LIVE_SECONDS = 60


class Quiet(NamedTuple):
    """The watermark when the input was last heard from, and the monotonic clock then."""

    watermark: float
    since: float

    @classmethod
    def restored(cls, state: QuietState, clock: Clock) -> "Quiet":
        """Only the wall clock can measure the service's downtime."""
        return cls(state.clock, clock.monotonic() - max(0.0, clock.wall() - state.since))

    def stored(self, clock: Clock) -> QuietState:
        return QuietState(clock=self.watermark, since=clock.wall() - (clock.monotonic() - self.since))


class Watermark:
    """Works out from the partitions' cursors where the watermark may go. The streams hold its value."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._noted = self._noted_at = -math.inf

    def when_drained(self, cursors: Sequence[Cursor], current: float) -> float:
        """Where it stands if no partition has more."""
        now = self._clock.wall()
        *others, first = sorted((cursor.times for cursor in cursors), key=lambda times: times.drained)
        time = max(current, first.beside(others[-1]) if others else first.drained)
        # The wall clock agrees with a key that has reached the present, however slow the other keys are.
        lead = max(cursor.times.state.lead for cursor in cursors)
        return min(max(time, lead) if lead >= now - _LIVE_SECONDS else time, now)

    def next(
        self,
        cursors: Sequence[Cursor],
        ends: Mapping[int, int],
        current: float,
        quiet: Sequence[Quiet],
        at_once: bool,
    ) -> float:
        """Where it may go now. `at_once` takes the end offsets at their word, as a request needs."""
        drained = self.when_drained(cursors, current)
        behind = [cursor for cursor in cursors if cursor.has_backlog(ends) or cursor.is_holding]
        time = min([drained, *(cursor.times.state.agreed for cursor in behind)])
        if not at_once:
            slowest = min(cursor.times.state.agreed for cursor in cursors)
            time = min(time, max(slowest, self._confirmed(time)))
        if quiet and not behind:
            seconds = self._clock.monotonic() - max(each.since for each in quiet)
            if seconds >= QUIET_SECONDS:
                start = max(self.when_drained(cursors, -math.inf), *(each.watermark for each in quiet))
                time = max(time, start + seconds)
        return min(time, self._clock.wall())

    def corrected(self, cursors: Sequence[Cursor], current: float) -> float | None:
        """Where to put it back to, if it is ahead of both the wall clock and the events.

        That happens when the service starts with its own clock fast, and would make every event late.
        """
        time = max(self._clock.wall(), *(cursor.times.state.agreed for cursor in cursors))
        return time if current > time + cursors[0].times.tolerance else None

    def _confirmed(self, time: float) -> float:
        """Where it could have gone a moment ago."""
        now = self._clock.monotonic()
        if now - self._noted_at < QUIET_SECONDS:
            return -math.inf
        confirmed, self._noted, self._noted_at = self._noted, time, now
        return confirmed
