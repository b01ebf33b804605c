"""One miner on one shard: its windows, its place in the input, and what it has yet to commit.

Each miner is checkpointed by itself. Its offsets wait for the batch results that they made due, and a
result waits for the checkpoint of the events that it covers, so after a crash each comes exactly once.
"""

import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tidemine.errors import Refusal
from tidemine.events import MAX_TEXT
from tidemine.model.transactions import Transactions
from tidemine.stream import Stream
from tidemine_service.ingest.events import Events, Rejection
from tidemine_service.ingest.poll import Poll
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.feed import Feed
from tidemine_service.pipeline.jumps import LastWord
from tidemine_service.pipeline.missed import Missed
from tidemine_service.pipeline.ports import Output
from tidemine_service.pipeline.schedule import Schedule
from tidemine_service.state.documents import FeedState, Manifest, Quiet, manifest_name
from tidemine_service.state.window_log import WindowLog

_MOST_DUE = 64
_MOST_LETTER_BYTES = 32_000_000
_SOONEST_SECONDS = 0.05


class _Checkpoint(NamedTuple):
    output: Output
    jobs: int
    """How many of the schedule's jobs were launched before it."""


class ShardMiner:
    def __init__(
        self,
        name: str,
        context: Context,
        stop: threading.Event,
        manifest: Manifest,
        documents: Mapping[str, bytes],
    ) -> None:
        self.name, self.config, self._context = name, context.config.miners[name], context
        self.miner = Stream(self.config.settings)
        self.missed, self._stored_missed = Missed(manifest.missed), manifest.missed
        self.schedule = Schedule(name, context, stop, self.missed)
        self.quiet, self._meaning = manifest.quiet, manifest.meaning
        self.leads_clock = False
        """Whether this is all that the miner reads, so that each event can move the clock in turn."""
        self.is_changed = True
        self.feeds: dict[int, Feed] = {}
        self._on_batch = self.schedule.batch_filled if self.config.every_batch else None
        self._log = WindowLog(name, self.miner)
        self._unstored_keys: set[str | None] = set()
        self._letters, self._letter_bytes = Output(), 0
        self._checkpoint: _Checkpoint | None = None
        self._checkpointed_at = -np.inf

        for partition, state in manifest.feeds.items():
            self.follow(partition, state).restore(documents)
        self._log.restore(manifest.windows, documents)
        if manifest.clock is not None:
            self.miner.advance(manifest.clock)
        self.schedule.restore(documents, self.miner.windows)

    def follow(self, partition: int, state: FeedState) -> Feed:
        self.feeds[partition] = Feed(self.name, partition, state, self._context)
        return self.feeds[partition]

    @property
    def nbytes(self) -> int:
        gathered = sum(feed.gatherer.nbytes for feed in self.feeds.values() if feed.gatherer)
        return self.miner.nbytes + self.schedule.nbytes + gathered

    @property
    def is_congested(self) -> bool:
        return len(self.schedule.jobs) > _MOST_DUE or self._letter_bytes > _MOST_LETTER_BYTES

    @property
    def is_idle(self) -> bool:
        return not (self.is_changed or self._checkpoint or self.schedule.jobs)

    def consume(self, partition: int, poll: Poll, position: int) -> list[Rejection]:
        """Take a partition's records up to a position. Returns those that no miner could use."""
        feed, unusable = self.feeds[partition], list[Rejection]()
        if position <= feed.position:
            return unusable
        poll, feed.position, self.is_changed = poll.since(feed.position), position, True
        if poll.records:
            events = feed.read(poll)
            unusable = events.unusable
            self._context.monitor.metrics.duplicates.labels(self.name).inc(events.duplicate_lines)
            self.admit(feed, events)
        return unusable

    @property
    def clock(self) -> float:
        return -np.inf if self.miner.clock is None else self.miner.clock

    def admit(self, feed: Feed, events: Events, last_word: LastWord | None = None) -> None:
        """Offer events to the windows, after those that the feed holds in doubt."""
        held, feed.held = feed.held, None
        refused = list(held.unusable) if held else []
        events = held + events if held else events
        transactions = events.transactions
        if self.config.settings.per_key:
            transactions, refusals = self._with_fit_keys(transactions)
            refused += events.rejections(events.transactions, refusals)
        if self.config.settings.batch_seconds:
            transactions, wild = feed.screen(
                events, transactions, self.clock, self.config.future_margin, last_word
            )
            refused += wild
        if len(transactions):
            admission = self.miner.offer(transactions, self._on_batch, moves_clock=self.leads_clock)
            self._context.monitor.metrics.duplicates.labels(self.name).inc(admission.duplicates)
            positions = [refusal.position for refusal in admission.refusals]
            self._context.monitor.admitted(self.name, transactions.keys, positions)
            refused += events.rejections(transactions, admission.refusals)
        for rejection in refused:
            letter = self._context.dead_letter(
                rejection, self._context.config.input, feed.partition, self.name
            )
            self._letters.messages.append(letter)
            self._letter_bytes += 1000 + len(rejection.record.value or b"")
        self.is_changed |= bool(refused or len(transactions))
        if (clock := max(self.clock, *(each.latest for each in self.feeds.values()))) > -np.inf:
            self.quiet = Quiet(clock=clock, since=time.time())

    def _with_fit_keys(self, transactions: Transactions) -> tuple[Transactions, list[Refusal]]:
        keys = [] if transactions.keys is None else transactions.keys.tolist()
        unfit: dict[str | None, tuple[str, str]] = {
            key: ("limit", f"the key has {len(key):,} characters; the limit is {MAX_TEXT}")
            for key in set(keys)
            if key is not None and len(key) > MAX_TEXT
        }
        if self._context.input_partitions > 1 and None in keys:
            unfit[None] = ("no_key", "it has no key, and such events spread over the input's partitions")
        if not unfit:
            return transactions, []
        refusals = [Refusal(position, *unfit[key]) for position, key in enumerate(keys) if key in unfit]
        return transactions[np.array([key not in unfit for key in keys])], refusals

    def advance(self, clock: float) -> None:
        if clock > self.clock:
            self.miner.advance(clock, self._on_batch)

    def note_changes(self) -> None:
        self.is_changed |= self.missed.untold != self._stored_missed
        if keys := self.miner.take_changed():
            self.is_changed = True
            self._unstored_keys |= keys
            self.schedule.windows_changed(keys)

    def collect(self, at_once: bool) -> Output:
        """What can be committed now. `at_once` takes a checkpoint without waiting for its time."""
        self.note_changes()
        jobs, waited = self.schedule.jobs, time.monotonic() - self._checkpointed_at
        has_result = bool(jobs) and jobs[0].output.done() and waited >= _SOONEST_SECONDS
        is_time = self.is_changed and (at_once or waited >= self._context.config.checkpoint_seconds)
        if self._checkpoint is None and (has_result or is_time):
            self._checkpoint = _Checkpoint(self._take_checkpoint(), len(jobs))
        if self._checkpoint is None or self.schedule.is_due(self._checkpoint.jobs):
            return Output()
        (output, launched), self._checkpoint = self._checkpoint, None
        output.add(self.schedule.take(launched))
        return output

    def _take_checkpoint(self) -> Output:
        output, self._letters, self._letter_bytes = self._letters, Output(), 0
        windows, output.documents = self._log.checkpoint(self._unstored_keys)
        manifest = Manifest(
            meaning=self._meaning,
            feeds={partition: feed.checkpoint(output.documents) for partition, feed in self.feeds.items()},
            windows=windows,
            clock=self.miner.clock,
            quiet=self.quiet,
            missed=self.missed.untold,
        )
        output.documents[manifest_name(self.name)] = manifest.encode()
        topic, self._stored_missed = self._context.config.input, manifest.missed
        output.positions = {(topic, partition): feed.position for partition, feed in self.feeds.items()}
        self._unstored_keys, self.is_changed, self._checkpointed_at = set(), False, time.monotonic()
        return output
