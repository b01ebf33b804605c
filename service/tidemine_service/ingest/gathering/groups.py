"""The transactions that are still being gathered, and which of them falls due next."""

import heapq
from bisect import insort
from collections import OrderedDict
from collections.abc import Iterable

import msgspec

Key = bytes | None
Label = int | str
"""A time bucket's number, or an id."""

REMEMBERED_KEYS = 100_000
# What Python spends beside the text, roughly.
_GROUP_BYTES, _LINE_BYTES, _BAND_BYTES = 700, 48, 400


class Group(msgspec.Struct, array_like=True):
    """A half-gathered transaction."""

    serial: int
    key: Key
    label: Label
    time: float | None
    """The time that its event will state."""
    received: float
    latest: float
    """The latest time of its messages."""
    due: float = 0.0
    """When it closes, on the gatherer's clock."""
    line_bytes: int = 0
    lines: list[bytes] = []
    bands: dict[str, float] = {}

    @property
    def nbytes(self) -> int:
        return _GROUP_BYTES + self.line_bytes + _LINE_BYTES * len(self.lines) + _BAND_BYTES * len(self.bands)

    def event(self) -> bytes:
        items = [
            *map(msgspec.Raw, self.lines),
            *({"item": i, "probability": p} for i, p in self.bands.items()),
        ]
        stated = {"id": self.label if isinstance(self.label, str) else None, "timestamp": self.time}
        return msgspec.json.encode(
            {name: v for name, v in stated.items() if v is not None} | {"items": items}
        )


class OpenGroups:
    def __init__(self, groups: Iterable[Group] = (), closed: Iterable[tuple[Key, int]] = ()) -> None:
        self.groups: dict[tuple[Key, Label], Group] = {}
        self.last_closed: OrderedDict[Key, int] = OrderedDict()
        """The latest closed bucket of the keys that closed one most recently."""
        self.nbytes = 0
        self._buckets: dict[Key, list[int]] = {}
        self._deadlines: list[tuple[float, int, Group]] = []
        for group in groups:
            self.open(group)
        for key, bucket in closed:
            self._remember(key, bucket)

    def open(self, group: Group) -> None:
        self.groups[group.key, group.label] = group
        self.nbytes += group.nbytes
        if isinstance(group.label, int):
            insort(self._buckets.setdefault(group.key, []), group.label)
        heapq.heappush(self._deadlines, (group.due, group.serial, group))

    def extend(self, group: Group, line: bytes | None, bands: dict[str, float]) -> None:
        before = group.nbytes
        if line is not None:
            group.lines.append(line)
            group.line_bytes += len(line) + 1
        for item, chance in bands.items():
            group.bands[item] = max(chance, group.bands.get(item, 0.0))
        self.nbytes += group.nbytes - before

    def close(self, group: Group) -> None:
        del self.groups[group.key, group.label]
        self.nbytes -= group.nbytes
        if isinstance(group.label, int):
            self._buckets[group.key].remove(group.label)
            if not self._buckets[group.key]:
                del self._buckets[group.key]
            self._remember(group.key, group.label)
        # Closed groups stay in the heap until they reach its top, which in a fast replay is too late.
        if len(self._deadlines) > 2 * len(self.groups) + 16:
            self._deadlines = sorted((group.due, group.serial, group) for group in self.groups.values())

    def next_due(self) -> Group | None:
        """The group that falls due first. A group's `due` may have risen since it was opened."""
        while self._deadlines:
            due, serial, group = self._deadlines[0]
            if self.groups.get((group.key, group.label)) is not group:
                heapq.heappop(self._deadlines)
            elif due < group.due:
                heapq.heapreplace(self._deadlines, (group.due, serial, group))
            else:
                return group
        return None

    def oldest_bucket(self, key: Key) -> int | None:
        return self._buckets[key][0] if key in self._buckets else None

    def _remember(self, key: Key, bucket: int) -> None:
        self.last_closed[key] = max(bucket, self.last_closed.pop(key, bucket))
        if len(self.last_closed) > REMEMBERED_KEYS:
            self.last_closed.popitem(last=False)
