"""The recent rate of events, for the page."""

from collections import deque
from collections.abc import Callable

_RATE_SECONDS = 120


class Rate:
    """Events in each of the last seconds."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._start = int(now())
        self._seconds: deque[tuple[int, int]] = deque(maxlen=_RATE_SECONDS + 1)

    def add(self, events: int) -> None:
        now = int(self._now())
        if self._seconds and self._seconds[-1][0] == now:
            events += self._seconds.pop()[1]
        self._seconds.append((now, events))

    def view(self) -> list[int]:
        """Oldest first, without the second that is still running."""
        now = int(self._now())
        counts = dict(self._seconds)
        return [counts.get(second, 0) for second in range(max(self._start, now - _RATE_SECONDS), now)]
