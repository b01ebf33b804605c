"""The transactions that are being gathered, and which of them falls due next."""

import heapq
from bisect import insort
from collections import OrderedDict
from collections.abc import Iterable

import msgspec

Key = str | None
Label = int | str
"""A time bucket's number, or an id."""

REMEMBERED_KEYS = 100_000
# What Python spends beside the text, roughly.
GROUP_BYTES, LINE_BYTES, LINE_ID_BYTES, BAND_BYTES = 900, 170, 110, 400


class Line(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """It has the standard fields, in their order."""

    item: str | int
    quantity: float | None = None
    price: float | None = None
    amount: float | None = None
    probability: float | None = None
    cost: float | None = None


class Group(msgspec.Struct, array_like=True, gc=False):
    """The messages of one transaction so far."""

    serial: int
    key: Key
    label: Label
    message_key: bytes | None
    """The key of its first message, as Kafka holds it."""
    time: float | None
    """The time that its transaction will state."""
    received: float
    latest: float
    """The latest time of its messages."""
    due: float
    """When it closes, on the arrival clock."""
    nbytes: int = GROUP_BYTES
    is_open: bool = True
    lines: list[Line] = []
    line_ids: dict[str, int] = {}
    """The position in `lines` of each line that can be identified."""
    bands: dict[str, float] = {}
    was_given: bool = False
    """Whether the miners have had it, so that its next closing is a revision."""


class Deadlines:
    """Open groups, by when they are due. A group's `due` may rise, and it may close, without notice."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Group]] = []
        self.count = 0

    def add(self, group: Group) -> None:
        heapq.heappush(self._heap, (group.due, group.serial, group))
        self.count += 1

    def note_closed(self) -> None:
        self.count -= 1
        # Closed groups stay in the heap until they reach its top, which in a fast replay is too late.
        if len(self._heap) > 2 * self.count + 16:
            groups = {serial: group for _, serial, group in self._heap if group.is_open}
            self._heap = sorted((group.due, serial, group) for serial, group in groups.items())

    def first(self, by: float) -> Group | None:
        """The group that falls due first, if it does so by this time."""
        while self._heap and self._heap[0][0] <= by:
            due, serial, group = self._heap[0]
            if not group.is_open:
                heapq.heappop(self._heap)
            elif due < group.due:
                heapq.heapreplace(self._heap, (group.due, serial, group))
            else:
                return group
        return None


class Groups:
    """A partition's open groups, and what is remembered of the closed ones."""

    def __init__(self, groups: Iterable[Group] = (), closed_buckets: Iterable[tuple[Key, int]] = ()) -> None:
        self.open: dict[tuple[Key, Label], Group] = {}
        self.kept: OrderedDict[tuple[Key, Label], Group] = OrderedDict()
        """Closed groups whose lines have ids, oldest first. They tell a redelivered line from a new one."""
        self.last_closed: OrderedDict[Key, int] = OrderedDict()
        """The latest closed bucket of the keys that closed one most recently."""
        self.nbytes = 0
        self.deadlines = Deadlines()
        self.deadlines_by_key: dict[Key, Deadlines] = {}
        self._buckets: dict[Key, list[int]] = {}
        for group in groups:
            (self.add if group.is_open else self.keep)(group)
        for key, bucket in closed_buckets:
            self._remember(key, bucket)

    def add(self, group: Group) -> None:
        self.open[group.key, group.label] = group
        self.nbytes += group.nbytes
        if isinstance(group.label, int):
            insort(self._buckets.setdefault(group.key, []), group.label)
        self.deadlines.add(group)
        if group.key not in self.deadlines_by_key:
            self.deadlines_by_key[group.key] = Deadlines()
        self.deadlines_by_key[group.key].add(group)

    def close(self, group: Group) -> None:
        del self.open[group.key, group.label]
        self.nbytes -= group.nbytes
        group.is_open = False
        if isinstance(group.label, int):
            self._buckets[group.key].remove(group.label)
            if not self._buckets[group.key]:
                del self._buckets[group.key]
            self._remember(group.key, group.label)
        self.deadlines.note_closed()
        of_key = self.deadlines_by_key[group.key]
        of_key.note_closed()
        if not of_key.count:
            del self.deadlines_by_key[group.key]

    def keep(self, group: Group) -> None:
        self.kept[group.key, group.label] = group
        self.nbytes += group.nbytes

    def forget(self, group: Group) -> None:
        self.nbytes -= self.kept.pop((group.key, group.label)).nbytes

    def oldest_bucket(self, key: Key) -> int | None:
        return self._buckets[key][0] if key in self._buckets else None

    def _remember(self, key: Key, bucket: int) -> None:
        self.last_closed[key] = max(bucket, self.last_closed.pop(key, bucket))
        if len(self.last_closed) > REMEMBERED_KEYS:
            self.last_closed.popitem(last=False)
