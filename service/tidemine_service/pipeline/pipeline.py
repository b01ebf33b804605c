"""The shards that an instance holds: hands them records, moves their clocks and answers their requests."""

import time
from collections.abc import Iterator, Mapping, Sequence

from tidemine_service.ingest.events import Events
from tidemine_service.ingest.gathering import Gatherer, share_gatherers
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.records import Record, Records
from tidemine_service.pipeline.answering import answer_requests
from tidemine_service.pipeline.clock import QUIET_SECONDS, Clock
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.feed import Feed
from tidemine_service.pipeline.ports import GLOBAL
from tidemine_service.pipeline.reporter import Reporter
from tidemine_service.pipeline.shard import Shard
from tidemine_service.pipeline.shard_miner import ShardMiner
from tidemine_service.state.documents import FeedState
from tidemine_service.telemetry.logs import log

_FRESH_SECONDS = 2
_RESEND_SECONDS = 30


class Pipeline:
    """For one thread, which reads from `starts()`, passes on records and end offsets, and calls `step`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.shards: dict[int, Shard] = {}
        self.ends: Mapping[int, int] = {}
        self.memory_limit = int(context.config.limits.window_megabytes * 1e6)
        self.nbytes = 0
        self._clocks = {
            name: Clock() for name, settings in context.settings.items() if settings.batch_seconds
        }
        self._reporter = Reporter()
        self._runs_on_from = self._ends_asked_at = 0.0
        context.monitor.metrics.memory_limit.set(self.memory_limit)

    def add(self, shard: Shard) -> None:
        self.shards[shard.number] = shard
        self.follow_input()

    def drop(self, number: int) -> None:
        self.shards.pop(number).close()
        self._regrouped()

    def follow_input(self) -> None:
        """Have the global miners read any partitions that the input has gained."""
        for share in self.shards[GLOBAL].miners.values() if GLOBAL in self.shards else ():
            for partition in range(len(share.feeds), self.context.input_partitions):
                share.follow(partition, FeedState(position=0))
        self._regrouped()

    def _regrouped(self) -> None:
        share_gatherers(feed for _, feed in self._feeds())
        for name in self.context.settings:
            shares = self.shares(name)
            for share in shares:
                share.leads_clock = len(shares) == len(share.feeds) == 1
        self._measure()
        self._reporter.report(self, at_once=True)

    def shares(self, miner: str) -> list[ShardMiner]:
        return [shard.miners[miner] for shard in self.shards.values() if miner in shard.miners]

    def _feeds(self) -> Iterator[tuple[ShardMiner, Feed]]:
        for shard in self.shards.values():
            for share in shard.miners.values():
                for feed in share.feeds.values():
                    yield share, feed

    def starts(self) -> dict[int, int]:
        """For each input partition that is needed, the first offset that some miner lacks."""
        starts: dict[int, int] = {}
        for _, feed in self._feeds():
            starts[feed.partition] = min(feed.position, starts.get(feed.partition, feed.position))
        return starts

    def request_start(self, partition: int) -> int:
        return min(shard.desk.positions.get(partition, 0) for shard in self.shards.values())

    def consume(self, partition: int, records: Records, position: int) -> None:
        """`position` is the next offset to read, which transaction markers can put past the last record."""
        poll = Poll(records, self.context.decoder, time.time())
        for number in (GLOBAL, partition):
            if number in self.shards:
                self.shards[number].consume(partition, poll, position)
        self.context.monitor.consumed(len(records))

    def read_requests(self, partition: int, records: Sequence[Record], position: int) -> None:
        for shard in self.shards.values():
            shard.desk.read(partition, records, position)

    def move_requests(self, partition: int, earliest: int, end: int) -> None:
        """Go on from the earliest request, in the shards whose place is no longer in the topic."""
        for shard in self.shards.values():
            if not earliest <= shard.desk.positions.get(partition, 0) <= end:
                shard.desk.positions[partition] = earliest

    def expire(self, partition: int, earliest: int) -> None:
        """Go on from the earliest offset that the input still has, and say what was lost."""
        missed = earliest - self.starts()[partition]
        for share, feed in self._feeds():
            if feed.partition == partition and feed.position < earliest:
                share.missed.total += earliest - feed.position
                feed.position, share.is_changed = earliest, True
        self.context.monitor.metrics.expired.inc(missed)
        log.error("input_expired", topic=self.context.config.input, partition=partition, missed_events=missed)

    @property
    def needs_ends(self) -> bool:
        return any(waiting.ends is None for shard in self.shards.values() for waiting in shard.desk.waiting)

    def see_ends(self, ends: Mapping[int, int], asked_at: float) -> None:
        """The input's end offsets, open transactions included, looked up after the last request was read."""
        self.ends, self._ends_asked_at = ends, asked_at
        for shard in self.shards.values():
            for waiting in shard.desk.waiting:
                waiting.ends = ends if waiting.ends is None else waiting.ends

    def lose_broker(self) -> None:
        """The input is not known to be quiet until producers have had time to resend."""
        self._runs_on_from = time.monotonic() + _RESEND_SECONDS

    @property
    def _fresh_ends(self) -> Mapping[int, int]:
        """An instance that was frozen must not take the input for drained all that time."""
        return self.ends if time.monotonic() - self._ends_asked_at < _FRESH_SECONDS else {}

    @property
    def is_full(self) -> bool:
        return self.nbytes > self.memory_limit

    def wanted(self) -> set[int]:
        """The input partitions to read now."""
        if self.is_full or any(shard.is_congested for shard in self.shards.values()):
            return set()
        wanted = {feed.partition for _, feed in self._feeds()}
        if self.nbytes * 2 > self.memory_limit:
            # Events ahead of the clock wait in memory, so read only the partitions that hold the clock back.
            return self._slowest() or wanted
        return wanted

    def _slowest(self) -> set[int]:
        slowest = set()
        for name in self._clocks:
            feeds = [feed for share in self.shares(name) for feed in share.feeds.values()]
            if behind := [feed for feed in feeds if feed.position < self.ends.get(feed.partition, 0)]:
                slowest.add(min(behind, key=lambda feed: feed.latest).partition)
        return slowest

    @property
    def is_searching(self) -> bool:
        return any(
            shard.desk.searching or any(share.schedule.is_busy for share in shard.miners.values())
            for shard in self.shards.values()
        )

    def move_clock(self, miner: str, at_once: bool = False) -> None:
        if miner in self._clocks:
            may_run_on = time.monotonic() >= self._runs_on_from
            self._clocks[miner].move(
                self.shares(miner), self._fresh_ends, at_once=at_once, may_run_on=may_run_on
            )

    def step(self) -> None:
        """Do what has fallen due, and commit what is ready. Never waits."""
        if self.context.config.gather:
            self._close_gathered()
        for name in self._clocks:
            self.move_clock(name)
        self._measure()
        answer_requests(self)
        for shard in self.shards.values():
            if not shard.sink.is_behind:
                for share in shard.miners.values():
                    share.note_changes()
                    share.schedule.run_timer(share.miner)
                shard.commit()
        self._reporter.report(self)

    def _close_gathered(self) -> None:
        share_gatherers(feed for _, feed in self._feeds())
        closed: dict[Gatherer | None, Events | None] = {}
        for share, feed in self._feeds():
            is_drained = feed.position >= self._fresh_ends.get(feed.partition, feed.position + 1)
            is_quiet = time.monotonic() >= max(feed.heard_at + QUIET_SECONDS, self._runs_on_from)
            if feed.gatherer not in closed:
                closed[feed.gatherer] = feed.idle() if is_drained and is_quiet else None
            if events := closed[feed.gatherer]:
                share.admit(feed, events)

    def _measure(self) -> None:
        self.nbytes = sum(share.nbytes for shard in self.shards.values() for share in shard.miners.values())

    def flush(self) -> bool:
        """Commit all that is ready, and start nothing new. Returns whether nothing is left."""
        for shard in self.shards.values():
            shard.commit(at_once=True)
        self._reporter.report(self, at_once=True)
        return all(shard.is_idle for shard in self.shards.values())

    def close(self) -> None:
        for number in list(self.shards):
            self.drop(number)
        self.context.searches.close()
