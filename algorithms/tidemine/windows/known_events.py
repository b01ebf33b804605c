"""The events in a miner's windows, in a hash table that tells a new event from a duplicate or a revision.

An entry is a key, a batch number and a value. Those of departed batches lapse by themselves. There are:

- for each event, its handle, with the fingerprint of what its place holds now;
- once a void has come, for each id, the handle of the newest event that has it;
- for an event that was taken under another rule for ids, or stored with no handle, its fingerprint.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Codes, Ints
from tidemine.common.compiled import brief_kernel, kernel, step
from tidemine.common.words import prefetch
from tidemine.model.batch import Batch, pieces_of, with_their_voids
from tidemine.model.rows import Rows
from tidemine.model.transactions import ADD, REVISE, SEPARATE, VOID
from tidemine.windows.fingerprints import RULE_BITS, UNIQUE

NEW, LATE, DUPLICATE, REVISION, UNMATCHED = range(-(1 << 62), -(1 << 62) - 5, -1)
"""Verdicts, which stand in for a batch number. Every real one is above `LATE`."""
_KEY, _NUMBER, _VALUE = range(3)
_LOOKAHEAD = 16
_NONE = np.empty(0, np.int64)


class Events(NamedTuple):
    """Arriving events. The columns are empty where no event has an id, and `actions` where all are `ADD`."""

    fingerprints: Ints
    id_hashes: Ints
    handles: Ints
    actions: Array
    targets: Ints
    """Filled in for each revision or void: the batch number and the handle of the place that it changes."""

    def since(self, start: int) -> "Events":
        return Events._make(column[start:] for column in self) if start else self


class Table(NamedTuple):
    """The hash table as kernels take it, and the kinds of entry that it holds."""

    entries: Ints
    owners: Codes
    """Each entry's window, where every window counts its own batches. Otherwise it is empty."""
    rule: int
    has_ids: bool
    has_fingerprints: bool


class KnownEvents:
    """Keeps the table large enough, and fit for the events that arrive."""

    def __init__(self, has_owners: bool) -> None:
        self._has_owners = has_owners
        self.table = Table(np.zeros((1, 3), np.int64), np.empty(0, np.int32), 0, False, False)
        self.room = -1
        """How many more events it can take."""

    @property
    def nbytes(self) -> int:
        return self.table.entries.nbytes + self.table.owners.nbytes

    def suits(self, rule: int, needs_ids: bool) -> bool:
        """Whether it holds the right entries for such events. If not, it must be rebuilt."""
        return self.room >= 0 and rule == self.table.rule and needs_ids <= self.table.has_ids

    def rebuild(self, windows: Sequence[Sequence[Batch]], arriving: int, rule: int, needs_ids: bool) -> None:
        """Make the table afresh from each window's batches."""
        batches = with_their_voids(chain.from_iterable(windows))
        places = np.array([batch.places for batch in batches], np.int64)
        numbers = np.repeat(np.array([batch.number for batch in batches], np.int64), places)
        owners = np.repeat(np.repeat(np.arange(len(windows)), list(map(len, windows))), places)
        pieces = list(map(_events_of, pieces_of(batches)))
        events = others = start = 0
        for piece in pieces:
            in_piece, under_other_rules = _count(piece, rule)
            events, others = events + in_piece, others + under_other_rules
        has_ids = needs_ids or self.table.has_ids or (rule == UNIQUE and others > 0)
        self.forget()
        self.table = self.table._replace(rule=rule, has_ids=has_ids, has_fingerprints=others > 0)
        table, room = self._empty_table((1 + has_ids) * events + others, arriving)
        for piece in pieces:
            rows = slice(start, start := start + len(piece.handles))
            _fill(table, piece, numbers[rows], owners[rows])
        self.table, self.room = table, room

    def resize(self, gone: Ints, arriving: int) -> None:
        """Make room, without the lapsed entries. `gone` has each owner's last batch that has left."""
        table, room = self._empty_table(_count_held(self.table, gone), arriving)
        _move_held(self.table, gone, table)
        self.table, self.room = table, room

    def _empty_table(self, held: int, arriving: int) -> tuple[Table, int]:
        """One of the same kind for so many entries, and its room once it has them."""
        each = 1 + self.table.has_ids
        size = 7 * held // 4 + 3 * each * arriving // 2 + 1024
        owners = np.zeros(size if self._has_owners else 0, np.int32)
        table = self.table._replace(entries=np.zeros((size, 3), np.int64), owners=owners)
        return table, (size * 4 // 5 - held) // each

    def forget(self) -> None:
        """Have the table rebuilt before its next use."""
        self.room = -1


def _events_of(rows: Rows) -> Events:
    fingerprints, id_hashes, handles = (
        np.zeros(len(rows), np.int64) if column is None else column
        for column in (rows.fingerprints, rows.id_hashes, rows.handles)
    )
    return Events(fingerprints, id_hashes, handles, _NONE, _NONE)


@step
def judge(table: Table, events: Events, row: int, gone: int) -> int:
    """The verdict on an event, given the last batch that has left. A revision is noted at once."""
    _look_ahead(table, events, row)
    action = events.actions[row] if len(events.actions) else ADD
    needs_target = action in (VOID, REVISE)
    if not len(events.handles) or not events.handles[row]:
        return UNMATCHED if needs_target else NEW
    entries, fingerprint = table.entries, events.fingerprints[row]
    slot = _held(entries, events.handles[row], gone)
    if slot < 0 and table.has_fingerprints and fingerprint:
        same = _held(entries, fingerprint, gone)
        if same >= 0 and entries[same, _VALUE] == fingerprint:
            return DUPLICATE
    if slot < 0 and (needs_target or (table.has_fingerprints and table.rule == UNIQUE and action == ADD)):
        newest = _held(entries, events.id_hashes[row], gone)
        slot = -1 if newest < 0 else _held(entries, entries[newest, _VALUE], gone)
    if slot < 0:
        return UNMATCHED if needs_target else NEW
    if entries[slot, _VALUE] == fingerprint or (action == SEPARATE and entries[slot, _VALUE]):
        return DUPLICATE
    entries[slot, _VALUE] = fingerprint
    events.targets[row, 0], events.targets[row, 1] = entries[slot, _NUMBER], entries[slot, _KEY]
    return REVISION


@step
def remember(table: Table, events: Events, row: int, number: int, owner: int) -> None:
    """Note that an event has a place in this batch."""
    if len(events.handles) and events.handles[row]:
        _put(table, events.handles[row], number, events.fingerprints[row], owner)
        if table.has_ids:
            _put(table, events.id_hashes[row], number, events.handles[row], owner)


@brief_kernel
def _count(events: Events, rule: int) -> tuple[int, int]:
    """How many rows are events with ids, and how many of those were not taken under this rule."""
    count = others = 0
    for row, handle in enumerate(events.handles):
        is_event = (events.fingerprints[row] | handle) != 0
        count, others = count + is_event, others + (is_event and handle & RULE_BITS != rule)
    return count, others


@brief_kernel
def _fill(table: Table, events: Events, numbers: Ints, owners: Ints) -> None:
    for row, number in enumerate(numbers):
        owner = owners[row]
        _look_ahead(table, events, row)
        remember(table, events, row, number, owner)
        if events.handles[row] & RULE_BITS != table.rule and events.fingerprints[row]:
            _put(table, events.fingerprints[row], number, events.fingerprints[row], owner)


@step
def _owner(table: Table, slot: int) -> int:
    return int(table.owners[slot]) if len(table.owners) else 0


@step
def _is_held(table: Table, slot: int, gone: Ints) -> bool:
    return bool((table.entries[slot, _KEY] != 0) & (table.entries[slot, _NUMBER] > gone[_owner(table, slot)]))


@kernel
def _count_held(table: Table, gone: Ints) -> int:
    count = 0
    for slot in range(len(table.entries)):
        count += _is_held(table, slot, gone)
    return count


@kernel
def _move_held(old: Table, gone: Ints, new: Table) -> None:
    """Slots follow the order of the keys, so both tables are gone through from start to end."""
    entries = old.entries
    for slot in range(len(entries)):
        if _is_held(old, slot, gone):
            _put(new, entries[slot, _KEY], entries[slot, _NUMBER], entries[slot, _VALUE], _owner(old, slot))


@step
def _look_ahead(table: Table, events: Events, row: int) -> None:
    """A large table is not in the processor's cache, so ask for a later event's entry now."""
    if row + _LOOKAHEAD < len(events.handles):
        prefetch(table.entries, 3 * _first_slot(table.entries, events.handles[row + _LOOKAHEAD]))


@step
def _first_slot(entries: Ints, key: int) -> int:
    return ((key >> 32 & 0x7FFFFFFF) * len(entries)) >> 31


@step
def _slot(entries: Ints, key: int) -> int:
    slot = _first_slot(entries, key)
    while entries[slot, _KEY] and entries[slot, _KEY] != key:
        slot = slot + 1 if slot + 1 < len(entries) else 0
    return slot


@step
def _held(entries: Ints, key: int, gone: int) -> int:
    """The key's slot, or -1 unless it is in a batch after `gone`."""
    slot = _slot(entries, key)
    return slot if entries[slot, _KEY] and entries[slot, _NUMBER] > gone else -1


@step
def _put(table: Table, key: int, number: int, value: int, owner: int) -> None:
    """An entry of a later batch stays."""
    entries = table.entries
    slot = _slot(entries, key)
    if not entries[slot, _KEY] or entries[slot, _NUMBER] <= number:
        entries[slot, _KEY], entries[slot, _NUMBER], entries[slot, _VALUE] = key, number, value
        if len(table.owners):
            table.owners[slot] = owner
