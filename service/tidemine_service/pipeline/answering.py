"""Decides when a waiting request can be answered, and from which window."""

from typing import TYPE_CHECKING

from tidemine_service.pipeline.desk import Waiting
from tidemine_service.pipeline.ports import GLOBAL
from tidemine_service.pipeline.searches import REQUESTS_AT_ONCE
from tidemine_service.pipeline.shard import Shard
from tidemine_service.pipeline.shard_miner import ShardMiner

if TYPE_CHECKING:
    from tidemine_service.pipeline.pipeline import Pipeline


def answer_requests(pipeline: "Pipeline") -> None:
    # Answers can be large, so only as many are under way as can be mined at once.
    room = REQUESTS_AT_ONCE - sum(shard.desk.searching for shard in pipeline.shards.values())
    for shard in pipeline.shards.values():
        for waiting in list(shard.desk.waiting):
            if room > 0 and waiting.answer is None and not shard.sink.is_behind:
                _attend(pipeline, shard, waiting)
                room -= waiting.answer is not None


def _covers(share: ShardMiner, waiting: Waiting) -> bool:
    ends = waiting.ends
    return ends is not None and all(feed.position >= ends.get(p, 0) for p, feed in share.feeds.items())


def _attend(pipeline: "Pipeline", shard: Shard, waiting: Waiting) -> None:
    name, key = waiting.request.miner, waiting.request.key
    if name not in shard.miners:
        return shard.desk.refuse(waiting, f"miner {name} was changed while the request waited")
    shares = pipeline.shares(name)
    if not all(_covers(share, waiting) for share in _holders(shares, key) or shares):
        if pipeline.is_full:
            reason = "the service has stopped consuming at its memory limit (limits.window_megabytes)"
            shard.desk.refuse(waiting, f"{reason}, so an answer would leave events out")
        return None
    pipeline.move_clock(name, at_once=True)
    holders = _holders(shares, key)
    if not holders and shard.number != GLOBAL:
        if key is None and any(share.miner.windows for share in shares):
            return shard.desk.refuse(waiting, f"{name} keeps a window for each key: say which key")
        if elsewhere := [p for p in waiting.stored.partitions if p not in pipeline.shards]:
            return shard.desk.pass_on(waiting, elsewhere)
    if len(holders) > 1:
        partitions = " and ".join(str(partition) for share in holders for partition in share.feeds)
        reason = (
            f"this key's events are in partitions {partitions}: producers must keep a key to one partition"
        )
        return shard.desk.refuse(waiting, reason)
    share = holders[0] if holders else shard.miners[name]
    return shard.desk.answer(waiting, share.miner.snapshot(key), share.missed)


def _holders(shares: list[ShardMiner], key: str | None) -> list[ShardMiner]:
    return [share for share in shares if key in share.miner.windows]
