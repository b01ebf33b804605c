"""The service's one loop: hands records to the shards, moves watermarks, starts queries and commits."""

import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from tidemine_service.checkpoint.output import GLOBAL
from tidemine_service.ingest.cursor import Cursor
from tidemine_service.ingest.events import Events
from tidemine_service.ingest.gathering import Gatherer, share_gatherers
from tidemine_service.ingest.records import Record, Records
from tidemine_service.ingest.undecoded import Read, Undecoded
from tidemine_service.ingest.watermark import QUIET_SECONDS
from tidemine_service.messages.headers import REPLAY
from tidemine_service.pipeline.answering import Answering
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.miner_group import MinerGroup
from tidemine_service.pipeline.reporter import Reporter
from tidemine_service.pipeline.shard import Shard
from tidemine_service.pipeline.shard_miner import ShardMiner
from tidemine_service.pipeline.view import View
from tidemine_service.telemetry.logs import log

_FRESH_SECONDS = 2
_RESEND_SECONDS = 30


class Pipeline:
    """For one thread, which reads from `starts()`, passes on records and end offsets, and calls `step`.

    Other threads use `view`.
    """

    def __init__(self, context: Context) -> None:
        self.context, self._clock = context, context.clock
        self.shards: dict[int, Shard] = {}
        self.memory_limit = int(context.config.limits.window_megabytes * 1e6)
        self.nbytes = 0
        self._groups = {name: MinerGroup(name, context) for name in context.settings}
        self._lock = threading.RLock()
        self.view = View(context, self._groups, self._lock)
        self._reporter = Reporter(context)
        self._undecoded = Undecoded(
            context.decoder,
            context.config.limits.most_decoding_processes,
            context.clock,
            context.monitor.metrics,
        )
        self._ends: Mapping[int, int] = {}
        self._upstream = 0
        self._runs_on_from = self._ends_asked_at = -math.inf
        context.monitor.metrics.memory_limit.set(self.memory_limit)

    def add(self, shard: Shard) -> None:
        self.shards[shard.number] = shard
        self.follow_input(self.context.input_partitions)
        self._reject_catalogue_rows()

    def drop(self, number: int) -> None:
        self.shards.pop(number).close()
        self._regroup()

    def follow_input(self, partitions: int) -> None:
        """Have the global miners read any partitions that the input has gained."""
        self.context.grow_input(partitions)
        for miner in self.shards[GLOBAL].miners.values() if GLOBAL in self.shards else ():
            miner.follow(partitions)
        self._regroup()

    def _regroup(self) -> None:
        with self._lock:
            for group in self._groups.values():
                group.regroup(self.shards.values())
        share_gatherers(cursor for _, cursor in self._cursors())
        self._measure()
        self._report(at_once=True)

    def _miners(self) -> Iterator[ShardMiner]:
        for shard in self.shards.values():
            yield from shard.miners.values()

    def _cursors(self) -> Iterator[tuple[ShardMiner, Cursor]]:
        return ((miner, cursor) for miner in self._miners() for cursor in miner.cursors.values())

    def starts(self) -> dict[int, int]:
        """For each input partition that is needed, the first offset that some miner lacks."""
        starts: dict[int, int] = {}
        for _, cursor in self._cursors():
            starts[cursor.partition] = min(cursor.position, starts.get(cursor.partition, cursor.position))
        return starts

    def request_start(self, partition: int) -> int:
        return min(shard.requests.positions.get(partition, 0) for shard in self.shards.values())

    def consume(self, partition: int, records: Records, position: int, has_more: bool = False) -> None:
        """`position` is the next offset to read, which transaction markers can put past the last record.

        If the partition `has_more`, the records may reach the miners only in a later call or `step`.
        """
        # Parts of a read are decoded again here, and that must not need a schema that is yet to be fetched.
        may_hand_off = has_more and not self._will_be_divided(partition, records, position)
        self._undecoded.add(partition, records, position, may_hand_off)
        self._consume_decoded(self._undecoded.take())

    def _will_be_divided(self, partition: int, records: Records, position: int) -> bool:
        """Whether some miner takes only a part of the records: it has had the first, or some are replays."""
        first = int(records.offsets[0]) if records else position
        return bool(records.header(REPLAY)) or any(
            cursor.partition == partition and first < cursor.position < position
            for group in self._groups.values()
            for cursor in group.cursors
        )

    def forget_unconsumed(self) -> None:
        """Call it before reading from `starts()` again."""
        self._undecoded.clear()

    @property
    def has_unconsumed(self) -> bool:
        return bool(self._undecoded)

    @property
    def is_decoding(self) -> bool:
        return self._undecoded.is_decoding

    def _consume_decoded(self, reads: Iterable[Read]) -> None:
        for read in reads:  # Decoding needs no lock.
            shards = [self.shards[number] for number in (GLOBAL, read.partition) if number in self.shards]
            reset_times = {name: miner.reset_at for shard in shards for name, miner in shard.miners.items()}
            runs = read.poll.by_audience(self.context.config.name, reset_times)
            stops = [*(int(run.records.offsets[0]) for run in runs[1:]), read.position]
            with self._lock:
                for group in self._groups.values():
                    group.correct_watermark()
                for (run, stop), shard in product(zip(runs, stops, strict=True), shards):
                    shard.consume(read.partition, run, stop)
            self.context.monitor.consumed(len(read.poll.records))

    def read_requests(self, partition: int, records: Sequence[Record], position: int) -> None:
        for shard in self.shards.values():
            shard.requests.read(partition, records, position)

    def read_catalogue(self, partition: int, records: Records) -> None:
        """Take the next records of `catalogue_topic`, which is read from its start, before the input."""
        with self._lock:
            self.context.catalogues.read(partition, records)
        self._reject_catalogue_rows()

    def reload_catalogues(self) -> None:
        with self._lock:
            self.context.catalogues.reload_files()

    def _reject_catalogue_rows(self) -> None:
        if GLOBAL in self.shards:
            self.shards[GLOBAL].reject_catalogue_rows(self.context.catalogues.rejected)

    def move_requests(self, partition: int, earliest: int, end: int) -> None:
        for shard in self.shards.values():
            shard.requests.keep_within(partition, earliest, end)

    def expire(self, partition: int, earliest: int) -> None:
        """Go on from the earliest offset that the input still has, and say what was lost."""
        missed = earliest - self.starts()[partition]
        for miner in self._miners():
            miner.expire(partition, earliest)
        self.context.monitor.metrics.expired.inc(missed)
        log.error("input_expired", topic=self.context.config.input, partition=partition, missed_events=missed)

    @property
    def needs_ends(self) -> bool:
        return any(shard.requests.needs_ends for shard in self.shards.values())

    def see_ends(self, ends: Mapping[int, int], asked_at: float, *, is_complete: bool = True) -> None:
        """The input's end offsets, open transactions included, looked up after the last request was read.

        They are incomplete while earlier events have yet to be rekeyed, and requests then wait for others.
        """
        self._ends, self._ends_asked_at = ends, asked_at
        for shard in self.shards.values() if is_complete else ():
            shard.requests.see_ends(ends)

    def see_upstream(self, offsets: int, *, is_behind: bool) -> None:
        """How much waits to be rekeyed. While rekeying is behind, a drained input is not a quiet one."""
        self._upstream = offsets
        if is_behind:
            self._runs_on_from = max(self._runs_on_from, self._clock.monotonic() + _FRESH_SECONDS)

    def lose_broker(self) -> None:
        """The input is not known to be quiet until producers have had time to resend."""
        self._runs_on_from = self._clock.monotonic() + _RESEND_SECONDS

    @property
    def is_full(self) -> bool:
        return self.nbytes > self.memory_limit

    def wanted(self) -> set[int]:
        """The input partitions to read now."""
        if self.is_full or any(shard.is_congested for shard in self.shards.values()):
            return set()
        wanted = {cursor.partition for _, cursor in self._cursors()} - self._undecoded.stalled
        if self.nbytes * 2 <= self.memory_limit:
            return wanted
        # Events ahead of a watermark wait in memory, so read only the partitions that hold it back.
        return {p for group in self._groups.values() for p in group.slowest(self._ends)} & wanted or wanted

    @property
    def is_searching(self) -> bool:
        return any(shard.requests.searching for shard in self.shards.values()) or any(
            miner.schedule.is_busy for miner in self._miners()
        )

    def step(self) -> None:
        """Do what has fallen due, and commit what is ready. Waits for no search and no commit."""
        self._consume_decoded(self._undecoded.take_due())
        now = self._clock.monotonic()
        # An instance that was frozen must not take the input for drained all that time.
        ends = self._ends if now - self._ends_asked_at < _FRESH_SECONDS else {}
        may_run_on = now >= self._runs_on_from
        with self._lock:
            if self.context.config.gather:
                self._close_gathered(ends, now)
            for group in self._groups.values():
                group.move_watermark(ends, at_once=False, may_run_on=may_run_on)
            self._measure()
            Answering(self.shards, self._groups, ends, may_run_on, self.is_full).start_answers()
            for shard in self.shards.values():
                if not shard.sink.is_behind:
                    for miner in shard.miners.values():
                        miner.run_timer()
                    shard.commit()
        if self._reporter.is_due:
            self._report()

    def _close_gathered(self, ends: Mapping[int, int], now: float) -> None:
        share_gatherers(cursor for _, cursor in self._cursors())
        closed: dict[Gatherer | None, Events | None] = {}
        for miner, cursor in self._cursors():
            if cursor.gatherer not in closed:
                is_quiet = now >= max(cursor.heard_at + QUIET_SECONDS, self._runs_on_from)
                closed[cursor.gatherer] = cursor.idle() if is_quiet and not cursor.has_backlog(ends) else None
            if events := closed[cursor.gatherer]:
                miner.admit(cursor, events)

    def _measure(self) -> None:
        self.nbytes = sum(miner.nbytes for miner in self._miners())

    def _report(self, at_once: bool = False) -> None:
        requests = sum(len(shard.requests.waiting) for shard in self.shards.values())
        lag = sum(max(0, self._ends.get(p, 0) - start) for p, start in self.starts().items())
        self._reporter.report(
            self._groups.values(), requests, lag + self._upstream * (GLOBAL in self.shards), at_once
        )

    def flush(self) -> bool:
        """Commit all that is ready, and start nothing new. Returns whether nothing is left."""
        with self._lock:
            for shard in self.shards.values():
                shard.commit(at_once=True)
        self._report(at_once=True)
        return all(shard.is_idle for shard in self.shards.values())

    def close(self) -> None:
        for number in list(self.shards):
            self.drop(number)
        self.context.runner.close()
        self._undecoded.close()
