"""The recent past that the live page shows. Every part has a fixed size, whatever the stream does."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from tidemine.result import Pattern, Result

SHOWN_PATTERNS = 10
_KEPT_PATTERNS = 100
_KEPT_ITEMS = 20
_KEPT_RESULTS = 20
_KEPT_KEYS = 12
_QUIET_KEY_SECONDS = 600
_RATE_SECONDS = 120

_Identity = tuple[Any, ...]


def _names(pattern: Pattern) -> list[str]:
    names = list(pattern.items[:_KEPT_ITEMS])
    for place, (low, high) in enumerate((pattern.quantities or ())[:_KEPT_ITEMS]):
        names[place] += f" ×{low}" + (f"-{high}" if high > low else "")
    if len(pattern.items) > _KEPT_ITEMS:
        names.append(f"{len(pattern.items) - _KEPT_ITEMS} more")
    return names


class History:
    """The best patterns of one window's recent results."""

    def __init__(self) -> None:
        self.updated = 0.0
        self._facts: dict[str, Any] = {}
        self._results: deque[tuple[float, dict[_Identity, Pattern]]] = deque(maxlen=_KEPT_RESULTS)

    def add(self, result: Result, seconds: float) -> None:
        self.updated = time.time()
        best = {(pattern.items, pattern.quantities): pattern for pattern in result[:_KEPT_PATTERNS]}
        self._results.append((self.updated, best))
        self._facts = {
            "key": result.key,
            "transactions": result.transactions,
            "found": len(result),
            "cut_by": result.cut_by,
            "seconds": seconds,
        }

    def view(self) -> dict[str, Any]:
        """The newest top patterns, each with its past values, and the recent changes to that list."""
        tops = [list(best)[:SHOWN_PATTERNS] for _, best in self._results]
        newest = self._results[-1][1]
        before = tops[-2] if len(tops) > 1 else tops[-1]
        patterns = [
            {
                "items": _names(newest[identity]),
                "value": newest[identity].value,
                "count": newest[identity].count,
                "rose": before.index(identity) - rank if identity in before else None,
                "course": [best[identity].value if identity in best else None for _, best in self._results],
            }
            for rank, identity in enumerate(tops[-1])
        ]
        return self._facts | {"time": self.updated, "patterns": patterns, "changes": self._changes(tops)}

    def _changes(self, tops: list[list[_Identity]]) -> list[dict[str, Any]]:
        changes = []
        for now in range(len(tops) - 1, 0, -1):
            for change, here, other in (("entered", now, now - 1), ("left", now - 1, now)):
                changes += [
                    {
                        "change": change,
                        "time": self._results[now][0],
                        "items": _names(self._results[here][1][one]),
                    }
                    for one in tops[here]
                    if one not in tops[other]
                ]
        return changes[: 2 * SHOWN_PATTERNS]


class Histories:
    """The histories of a miner's windows. Of many keys it follows a few, until they fall quiet."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._by_key: dict[str | None, History] = {}
        self._added: dict[str | None, float] = {}

    def add(self, result: Result, seconds: float) -> None:
        if result.key not in self._by_key and len(self._by_key) >= _KEPT_KEYS:
            quietest = min(self._added, key=self._added.__getitem__)
            if self._now() - self._added[quietest] < _QUIET_KEY_SECONDS:
                return
            del self._by_key[quietest], self._added[quietest]
        self._added[result.key] = self._now()
        self._by_key.setdefault(result.key, History()).add(result, seconds)

    def view(self) -> list[dict[str, Any]]:
        return [self._by_key[key].view() for key in sorted(self._by_key, key=str)]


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
