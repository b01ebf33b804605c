"""Finds keys whose every event is rejected. One store in 200 is too few to show in the rate of rejections."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

_LEAST_REJECTIONS = 10
# One large poll can hold many bad events of a healthy key, so a streak must also last a while.
_LEAST_SECONDS = 60
_FORGET_SECONDS = 3600
_MOST_STREAKS = 10_000


@dataclass
class _Streak:
    first: float
    last: float
    rejections: int = 0


class RejectedKeys:
    """For each miner, the keys that have had only rejections since their last admitted event.

    The miner "" stands for events that no miner could read.
    """

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._streaks: dict[tuple[str, str], _Streak] = {}

    def __bool__(self) -> bool:
        return bool(self._streaks)

    def reject(self, miner: str, key: str) -> None:
        now = self._now()
        # Putting it back last keeps the streaks in the order of their latest rejections.
        streak = self._streaks.pop((miner, key), _Streak(now, now))
        self._streaks[miner, key] = streak
        streak.last = now
        streak.rejections += 1
        if len(self._streaks) > _MOST_STREAKS:
            del self._streaks[next(iter(self._streaks))]

    def admit(self, miner: str, keys: Iterable[str]) -> None:
        for key in keys:
            self._streaks.pop((miner, key), None)
            self._streaks.pop(("", key), None)

    def current(self) -> list[tuple[str, str]]:
        """Each miner and key whose streak is long enough to report."""
        recent = self._now() - _FORGET_SECONDS
        self._streaks = {name: streak for name, streak in self._streaks.items() if streak.last > recent}
        return [
            name
            for name, streak in self._streaks.items()
            if streak.rejections >= _LEAST_REJECTIONS and streak.last - streak.first >= _LEAST_SECONDS
        ]
