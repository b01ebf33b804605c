"""The windows as they are now, for other threads, such as HTTP's.

The loop holds the lock while it changes windows, and never while it polls. A snapshot only copies
references, so neither side waits long, and no backlog is waited for.
"""

import threading
from collections.abc import Mapping

from tidemine.errors import InputError
from tidemine.snapshot import Snapshot
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.miner_group import MinerGroup, split_key


class View:
    def __init__(self, context: Context, groups: Mapping[str, MinerGroup], lock: threading.RLock) -> None:
        self._context, self._groups, self._lock = context, groups, lock

    def snapshot(self, miner: str, key: str | None = None) -> Snapshot | None:
        """Empty for a key that has no window here. None if this instance holds none of the miner."""
        with self._lock:
            group = self._groups[miner]
            if len(holders := group.holders(key)) > 1:
                raise InputError(split_key(holders))
            members = holders or group.members
            return members[0].stream.snapshot(key) if members else None

    def snapshots(self, miner: str) -> list[Snapshot]:
        """One for each key held here."""
        with self._lock:
            return self._groups[miner].snapshots()

    def keys(self, miner: str) -> list[str | None]:
        with self._lock:
            return [key for member in self._groups[miner].members for key in member.stream.windows]

    def window(self, miner: str, key: str | None) -> Snapshot | None:
        """As `snapshot`, but None for a key that has no window here: it may have one elsewhere."""
        with self._lock:
            is_missing = self._context.settings[miner].per_key and not self._groups[miner].holders(key)
            return None if is_missing else self.snapshot(miner, key)

    def partitions(self, miner: str) -> tuple[int, int]:
        """How many of the input's partitions this instance reads for the miner, and how many there are."""
        with self._lock:
            return len(self._groups[miner].cursors), self._context.input_partitions
