"""Decides when a waiting request can be answered, and from which window."""

from collections.abc import Mapping
from dataclasses import dataclass

from tidemine_service.checkpoint.output import GLOBAL
from tidemine_service.messages.tasks import Comparing
from tidemine_service.pipeline.miner_group import MinerGroup, split_key
from tidemine_service.pipeline.shard import Shard
from tidemine_service.queries.request_queue import Waiting
from tidemine_service.queries.runner import REQUESTS_AT_ONCE

_FULL = (
    "the service has stopped consuming at its memory limit (limits.window_megabytes), "
    "so an answer would leave events out"
)
_SPREAD = "a key can be compared with the others only where one instance holds all of them"


@dataclass(frozen=True)
class Answering:
    """The state of the pipeline in one turn of its loop."""

    shards: Mapping[int, Shard]
    groups: Mapping[str, MinerGroup]
    ends: Mapping[int, int]
    may_run_on: bool
    is_full: bool

    def start_answers(self) -> None:
        # Answers can be large, so only as many are under way as can be mined at once.
        room = REQUESTS_AT_ONCE - sum(shard.requests.searching for shard in self.shards.values())
        for shard in self.shards.values():
            for waiting in list(shard.requests.waiting):
                if room > 0 and waiting.answer is None and not shard.sink.is_behind:
                    self._attend(shard, waiting)
                    room -= waiting.answer is not None

    def _attend(self, shard: Shard, waiting: Waiting) -> None:
        name = waiting.request.miner
        if name not in shard.miners:
            shard.requests.refuse(waiting, f"miner {name} was changed while the request waited")
        elif self._is_covered(self.groups[name], waiting):
            self._answer(shard, self.groups[name], waiting)
        elif self.is_full:
            shard.requests.refuse(waiting, _FULL)

    def _is_covered(self, group: MinerGroup, waiting: Waiting) -> bool:
        """Whether the window shows every event that was in the input when the request came."""
        # By time, any partition's backlog holds the watermark back, and the key's events with it.
        holders = (
            [] if group.batch_seconds or _needs_other_keys(waiting) else group.holders(waiting.request.key)
        )
        cursors = [cursor for member in holders or group.members for cursor in member.cursors.values()]
        if (ends := waiting.ends) is None or any(c.position < ends.get(c.partition, 0) for c in cursors):
            return False
        if not group.batch_seconds:
            return True
        group.move_watermark(self.ends, at_once=True, may_run_on=self.may_run_on)
        return group.has_reached(waiting.needs_watermark(group.watermark_when_drained()), self.ends)

    def _answer(self, shard: Shard, group: MinerGroup, waiting: Waiting) -> None:
        requests, key = shard.requests, waiting.request.key
        holders = group.holders(key)
        if not holders and shard.number != GLOBAL:
            if key is None and any(member.stream.windows for member in group.members):
                return requests.refuse(waiting, f"{group.name} keeps a window for each key: say which key")
            if elsewhere := [p for p in waiting.stored.partitions if p not in self.shards]:
                return requests.pass_on(waiting, elsewhere)
        if len(holders) > 1:
            return requests.refuse(waiting, split_key(holders))
        others = []
        if _needs_other_keys(waiting):
            if not group.holds_all:
                return requests.refuse(waiting, _SPREAD)
            others = [snapshot for snapshot in group.snapshots() if snapshot.key != key]
        member = holders[0] if holders else shard.miners[group.name]
        return requests.answer(waiting, member.stream.snapshot(key), others, member.missed)


def _needs_other_keys(waiting: Waiting) -> bool:
    return isinstance(task := waiting.request.task, Comparing) and task.needs_other_keys
