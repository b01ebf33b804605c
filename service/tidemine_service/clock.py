"""The time, as an object that tests can replace."""

import time


class Clock:
    def wall(self) -> float:
        """Unix seconds. It can be set wrong, so it never measures how long something took."""
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()
