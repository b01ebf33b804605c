"""One miner over all the shards that this instance holds, which share a watermark."""

import math
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from tidemine.snapshot import Snapshot
from tidemine.windows.numbering import batch_numbers
from tidemine_service.ingest.cursor import Cursor
from tidemine_service.ingest.watermark import Watermark
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.shard import Shard
from tidemine_service.pipeline.shard_miner import ShardMiner
from tidemine_service.telemetry.logs import log

_LOOKAHEAD_SECONDS = 3.0
"""How long a jump in time waits for events to follow it."""


class MinerGroup:
    def __init__(self, name: str, context: Context) -> None:
        self.name, self._context, self._clock = name, context, context.clock
        self.batch_seconds = context.settings[name].batch_seconds
        self.members: list[ShardMiner] = []
        self.cursors: list[Cursor] = []
        self._watermark = Watermark(context.clock)

    def regroup(self, shards: Iterable[Shard]) -> None:
        self.members = [shard.miners[self.name] for shard in shards if self.name in shard.miners]
        self.cursors = [cursor for member in self.members for cursor in member.cursors.values()]
        for member in self.members:
            member.share_watermark(len(self.members))

    def holders(self, key: str | None) -> list[ShardMiner]:
        """Those that have a window for the key: more than one only if producers have split it."""
        return [member for member in self.members if key in member.stream.windows]

    def snapshots(self) -> list[Snapshot]:
        return [member.stream.snapshot(key) for member in self.members for key in member.stream.windows]

    @property
    def holds_all(self) -> bool:
        """Whether no other instance can have a window of the miner."""
        return len(self.cursors) == self._context.input_partitions

    @property
    def watermark(self) -> float:
        return max((member.watermark for member in self.members), default=-math.inf)

    def watermark_when_drained(self) -> float:
        return self._watermark.when_drained(self.cursors, self.watermark)

    def has_reached(self, watermark: float, ends: Mapping[int, int]) -> bool:
        """Whether no backlog keeps events up to this time waiting."""
        if not any(cursor.has_backlog(ends) for cursor in self.cursors):
            return True
        if any(cursor.is_holding and not cursor.has_backlog(ends) for cursor in self.cursors):
            return False
        slowest = min(member.watermark for member in self.members)
        reached, needed = batch_numbers(self._context.settings[self.name], np.array([slowest, watermark]))
        return bool(reached >= needed)

    def slowest(self, ends: Mapping[int, int]) -> list[int]:
        """The partition whose backlog holds the watermark back, if there is one."""
        behind = [c for c in self.cursors if self.batch_seconds and c.position < ends.get(c.partition, 0)]
        return [min(behind, key=lambda cursor: cursor.times.state.agreed).partition] if behind else []

    def correct_watermark(self) -> None:
        if not (self.batch_seconds and self.cursors):
            return
        if (time := self._watermark.corrected(self.cursors, self.watermark)) is not None:
            log.warning("watermark_put_back", miner=self.name, seconds=round(self.watermark - time))
            for member in self.members:
                member.rewind(time)

    def move_watermark(self, ends: Mapping[int, int], *, at_once: bool, may_run_on: bool) -> None:
        """`ends` are the partitions' end offsets. `at_once` takes them at their word, as a request needs."""
        if not (self.batch_seconds and self.cursors):
            return
        self.correct_watermark()
        self._settle_jumps(ends, at_once)
        quiet = [member.quiet for member in self.members if member.quiet and may_run_on]
        time = self._watermark.next(self.cursors, ends, self.watermark, quiet, at_once)
        for member in self.members:
            member.advance(time)

    def _settle_jumps(self, ends: Mapping[int, int], at_once: bool) -> None:
        """Decide on the events that drained partitions hold."""
        heard_by = math.inf if at_once else self._clock.monotonic() - _LOOKAHEAD_SECONDS
        due = [
            (member, cursor)
            for member in self.members
            for cursor in member.cursors.values()
            if cursor.is_holding and not cursor.has_backlog(ends) and cursor.heard_at <= heard_by
        ]
        # A jump that is believed can vouch for another, so none is rejected while the latest time moves.
        latest = None
        while due and (lead := max(cursor.times.state.lead for cursor in self.cursors)) != latest:
            due, latest = _judge(due, lead, may_wait=True), lead
        if latest is not None and not any(cursor.has_backlog(ends) for cursor in self.cursors):
            _judge(due, latest, may_wait=False)


def _judge(
    due: list[tuple[ShardMiner, Cursor]], latest: float, may_wait: bool
) -> list[tuple[ShardMiner, Cursor]]:
    """Returns the cursors that still hold events."""
    for member, cursor in due:
        member.admit(cursor, None, partial(cursor.judge_alone, latest, may_wait))
    return [(member, cursor) for member, cursor in due if cursor.is_holding]


def split_key(holders: Iterable[ShardMiner]) -> str:
    partitions = " and ".join(str(partition) for member in holders for partition in member.cursors)
    return f"this key's events are in partitions {partitions}: producers must keep a key to one partition"
