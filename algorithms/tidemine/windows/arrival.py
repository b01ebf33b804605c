"""Some transactions on their way into a store, and what became of them."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Ints
from tidemine.errors import Rejection
from tidemine.model.rows import Rows
from tidemine.model.transactions import REVISE, VOID
from tidemine.windows.known_events import DUPLICATE, LATE, REVISION, UNMATCHED, Events
from tidemine.windows.store import Key

_NONE = np.empty(0, np.int64)
_NO_EVENTS = Events(_NONE, _NONE, _NONE, np.empty(0, np.int8), np.empty((0, 2), np.int64))


class Admission(NamedTuple):
    """What became of some transactions."""

    accepted: int
    """Those that took a new place."""
    duplicates: int
    rejections: list[Rejection]
    revisions: int = 0
    voids: int = 0
    unmatched: int = 0
    """Voids and explicit revisions that were skipped, since no window holds their transaction."""


class Arrival:
    """Priced transactions that go into a store by steps. The first `done` of them have been placed."""

    def __init__(
        self,
        rows: Rows,
        actions: Array | None,
        rule: int,
        keys: list[Key],
        windows: Ints,
        rejections: list[Rejection],
    ) -> None:
        self.positions: Ints | None = None
        """Each row's place among those offered, if some were rejected."""
        if rejections:
            self.positions = kept = np.delete(
                np.arange(len(rows)), [rejection.position for rejection in rejections]
            )
            rows, windows = rows[kept], windows[kept] if len(windows) else windows
            actions = None if actions is None else actions[kept]
        self.rows, self.rule, self.keys, self.rejections = rows, rule, keys, rejections
        self.windows = windows
        """For each row, its place in `keys`; empty where there is one window."""
        self.events = _NO_EVENTS if actions is None else _NO_EVENTS._replace(actions=actions.astype(np.int8))
        if rows.fingerprints is not None and rows.id_hashes is not None and rows.handles is not None:
            targets = np.empty((len(rows), 2), np.int64)
            self.events = Events(
                rows.fingerprints, rows.id_hashes, rows.handles, self.events.actions, targets
            )
        self.needs_ids = actions is not None and bool(needs_target(actions).any())
        self.numbers = np.empty(len(rows), np.int64)
        """Each row's batch, or the verdict on it."""
        self.places: Ints = np.empty((0, 3), np.int64)
        """For batches by count, `Store.newest_places` after the last step."""
        self.done = 0

    @property
    def is_done(self) -> bool:
        return self.done == len(self.numbers)

    def admission(self) -> Admission:
        left_out = np.flatnonzero(self.numbers <= LATE)
        if not len(left_out):
            return Admission(len(self.numbers), 0, self.rejections)
        late, duplicates, changes, unmatched = (
            left_out[self.numbers[left_out] == verdict] for verdict in (LATE, DUPLICATE, REVISION, UNMATCHED)
        )
        times = [] if self.rows.times is None else self.rows.times[late].tolist()
        positions = late if self.positions is None else self.positions[late]
        rejections = self.rejections + [
            Rejection(row, "late", f"its time, {_written(time)}, is in a batch that has left the window")
            for row, time in zip(positions.tolist(), times, strict=True)
        ]
        revisions = int(np.count_nonzero(self.events.fingerprints[changes]))
        accepted, voids = len(self.numbers) - len(left_out), len(changes) - revisions
        return Admission(accepted, len(duplicates), sorted(rejections), revisions, voids, len(unmatched))


def needs_target(actions: Array) -> Array:
    """Which events can only change a transaction that is held, and so need no time or window of their own."""
    return (actions == VOID) | (actions == REVISE)  # type: ignore[no-any-return]


def _written(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat() if 0 <= time < 2e11 else str(time)
