"""The events in a miner's windows, in a hash table that tells a new event from a duplicate or a revision.

An entry is a key, a batch number and a value. Those of departed batches lapse by themselves. There are:

- for each event, its handle, with the fingerprint of what its place holds now;
- once a void has come, for each id, the handle of the newest event that has it;
- for an event that was taken under another rule for ids, or stored with no handle, its fingerprint.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Ints
from tidemine.common.compiled import brief_kernel, step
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
    entries: Ints
    rule: int
    has_ids: bool
    has_fingerprints: bool


class KnownEvents:
    """Keeps the table large enough, and fit for the events that arrive."""

    def __init__(self) -> None:
        self.table = Table(np.zeros((1, 3), np.int64), 0, False, False)
        self.room = 0
        """How many more events it can take."""

    def suits(self, arriving: int, rule: int, needs_ids: bool) -> bool:
        return arriving <= self.room and rule == self.table.rule and needs_ids <= self.table.has_ids

    def rebuild(self, batches: Sequence[Batch], arriving: int, rule: int, needs_ids: bool) -> None:
        """Make the table afresh from the batches that are held."""
        batches = with_their_voids(batches)
        numbers = np.repeat(np.array([b.number for b in batches], np.int64), [b.places for b in batches])
        pieces = list(map(_events_of, pieces_of(batches)))
        events = others = 0
        for piece in pieces:
            in_piece, under_other_rules = _count(piece, rule)
            events, others = events + in_piece, others + under_other_rules
        has_ids = needs_ids or self.table.has_ids or (rule == UNIQUE and others > 0)
        each = 1 + has_ids
        held = each * events + others
        # Rows without an id take no room, but a rebuild reads them, so they too put the next one off.
        size = 7 * held // 4 + 3 * each * arriving // 2 + len(numbers) // 16 + 1024
        self.table = Table(np.zeros((size, 3), np.int64), rule, has_ids, others > 0)
        self.room = (size * 4 // 5 - held) // each
        start = 0
        for piece in pieces:
            _fill(self.table, piece, numbers[start : (start := start + len(piece.handles))])

    def forget(self) -> None:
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
def remember(table: Table, events: Events, row: int, number: int) -> None:
    """Note that an event has a place in this batch."""
    if len(events.handles) and events.handles[row]:
        _put(table.entries, events.handles[row], number, events.fingerprints[row])
        if table.has_ids:
            _put(table.entries, events.id_hashes[row], number, events.handles[row])


@brief_kernel
def _count(events: Events, rule: int) -> tuple[int, int]:
    """How many rows are events with ids, and how many of those were not taken under this rule."""
    count = others = 0
    for row, handle in enumerate(events.handles):
        is_event = (events.fingerprints[row] | handle) != 0
        count, others = count + is_event, others + (is_event and handle & RULE_BITS != rule)
    return count, others


@brief_kernel
def _fill(table: Table, events: Events, numbers: Ints) -> None:
    for row, number in enumerate(numbers):
        _look_ahead(table, events, row)
        remember(table, events, row, number)
        if events.handles[row] & RULE_BITS != table.rule and events.fingerprints[row]:
            _put(table.entries, events.fingerprints[row], number, events.fingerprints[row])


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
def _put(entries: Ints, key: int, number: int, value: int) -> None:
    """An entry of a later batch stays."""
    slot = _slot(entries, key)
    if not entries[slot, _KEY] or entries[slot, _NUMBER] <= number:
        entries[slot, _KEY], entries[slot, _NUMBER], entries[slot, _VALUE] = key, number, value
