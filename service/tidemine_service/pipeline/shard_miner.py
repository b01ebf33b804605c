"""One miner on one shard: its windows, its cursors in the input, and the dead letters not yet committed."""

import math
import threading
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from tidemine.common.arrays import Bools
from tidemine.errors import Rejection
from tidemine.events import MAX_TEXT
from tidemine.model.transactions import Transactions
from tidemine.stream import Stream
from tidemine.windows.arrival import needs_target
from tidemine.windows.numbering import batch_numbers
from tidemine_service.checkpoint.documents import CursorState, Manifest, manifest_name
from tidemine_service.checkpoint.output import Output
from tidemine_service.checkpoint.records import Edits
from tidemine_service.checkpoint.window_log import WindowLog
from tidemine_service.ingest.cursor import Cursor, Screened, Source
from tidemine_service.ingest.events import Events, RejectedRecord
from tidemine_service.ingest.outliers import IfAlone
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.watermark import Quiet
from tidemine_service.pipeline.context import Context
from tidemine_service.queries.missed import Missed
from tidemine_service.queries.schedule import Schedule

_MOST_DUE = 64
_MOST_LETTER_BYTES = 32_000_000


class ShardMiner:
    def __init__(
        self,
        name: str,
        context: Context,
        stop: threading.Event,
        manifest: Manifest,
        documents: Mapping[str, bytes],
    ) -> None:
        config, clock = context.config.miners[name], context.clock
        self.name, self._settings, self._context = name, config.settings, context
        self.stream = Stream(config.settings, context.catalogues.live[name])
        self.missed, self._stored_missed = Missed(manifest.missed), manifest.missed
        self.schedule = Schedule(name, context.responder, clock, stop, self.missed)
        self.quiet = None if manifest.quiet is None else Quiet.restored(manifest.quiet, clock)
        self._meaning, self._is_changed = manifest.meaning, True
        self.reset_at = manifest.reset_at
        self._on_batch = self.schedule.batch_filled if config.every_batch else None
        self._log = WindowLog(name, self.stream)
        self._unstored_keys: set[str | None] = set()
        self._letters, self._letter_bytes = Output(), 0
        self._reads_alone = self._stores_afresh = False

        keyless = context.input_partitions == 1 or bool(context.config.rekey)
        batch_seconds = config.settings.batch_seconds
        self._source = Source(name, context.decoder, clock, keyless, batch_seconds, config.future_margin)
        self.cursors = {p: Cursor(self._source, p, state, documents) for p, state in manifest.cursors.items()}
        self._log.restore(manifest.windows, documents)
        if manifest.watermark is not None:
            self.stream.advance(manifest.watermark)
        self.schedule.restore(documents, self.stream.windows)

    def follow(self, partitions: int) -> None:
        """Read the partitions that the input has gained, from their start."""
        for partition in range(len(self.cursors), partitions):
            self.cursors[partition] = Cursor(self._source, partition, CursorState(position=0), {})

    def share_watermark(self, shards: int) -> None:
        """Only with one partition in all can each event move the watermark in turn, as in a file."""
        self._reads_alone = shards == len(self.cursors) == 1

    @property
    def nbytes(self) -> int:
        gathered = sum(cursor.gatherer.nbytes for cursor in self.cursors.values() if cursor.gatherer)
        return self.stream.nbytes + self._log.nbytes + self.schedule.nbytes + gathered

    @property
    def is_congested(self) -> bool:
        return len(self.schedule) > _MOST_DUE or self._letter_bytes > _MOST_LETTER_BYTES

    @property
    def watermark(self) -> float:
        return -math.inf if self.stream.watermark is None else self.stream.watermark

    def expire(self, partition: int, earliest: int) -> None:
        if partition in self.cursors:
            self.missed.add(self.cursors[partition].skip_to(earliest))

    def consume(self, partition: int, poll: Poll, position: int) -> list[RejectedRecord]:
        """Take a partition's records up to a position. Returns those that no miner could use."""
        cursor = self.cursors[partition]
        if position <= cursor.position:
            return []
        self._is_changed = True
        if poll.audience is not None and self.name not in poll.audience:
            cursor.skip_to(position)
            return []
        if (events := cursor.read(poll, position)) is None:
            return []
        self._context.monitor.metrics.duplicates.labels(self.name).inc(events.duplicate_lines)
        self.admit(cursor, events)
        if poll.audience is None:
            return events.unusable
        self._reject(events.unusable, partition)  # By name, or the next replay would be for every miner.
        return []

    def admit(self, cursor: Cursor, events: Events | None, if_alone: IfAlone | None = None) -> None:
        """Offer events to the windows, after those that the cursor holds."""
        rejected: list[RejectedRecord] = []
        if held := cursor.take_held():
            rejected, events = list(held.unusable), held + events if events else held
        assert events is not None
        transactions = events.transactions
        if self._settings.per_key:
            transactions, rejections = with_fit_keys(transactions, self._context.input_partitions)
            rejected += events.rejected_records(events.transactions, rejections)
        if self._settings.batch_seconds:
            screened = cursor.screen(events, transactions, self.watermark, if_alone)
            transactions, rejections = screened.transactions, self._offer_timed(screened)
            rejected += screened.outliers
            self.quiet = Quiet(self.watermark, self._context.clock.monotonic())
        else:
            rejections = self._offer(transactions)
        if len(transactions):
            positions = [rejection.position for rejection in rejections]
            self._context.monitor.admitted(self.name, transactions.keys, positions)
        self._reject(rejected + events.rejected_records(transactions, rejections), cursor.partition)
        self._is_changed |= bool(rejected or len(transactions))

    def _offer(self, transactions: Transactions) -> list[Rejection]:
        if not len(transactions):
            return []
        admission = self.stream.offer(transactions, self._on_batch, moves_watermark=False)
        self.schedule.launch_filled()
        self._context.monitor.metrics.duplicates.labels(self.name).inc(admission.duplicates)
        for kind in ("revisions", "voids", "unmatched"):
            if count := getattr(admission, kind):
                self._context.monitor.metrics.corrections.labels(self.name, kind).inc(count)
        return admission.rejections

    def _offer_timed(self, screened: Screened) -> list[Rejection]:
        transactions, times, agreed, _ = screened
        if not self._reads_alone or not len(transactions):
            return self._offer(transactions)
        # Whether an event is late must not depend on where a poll ended, so the watermark moves before it.
        behind = np.flatnonzero((times < agreed) | _may_change_any_batch(transactions))
        batches = batch_numbers(self._settings, agreed[behind])
        starts = behind[np.unique(batches, return_index=True)[1]]
        rejections: list[Rejection] = []
        for start, stop in pairwise([0, *starts.tolist(), len(times)]):
            part = transactions if stop - start == len(times) else transactions[start:stop]
            rejections += [
                rejection._replace(position=rejection.position + start) for rejection in self._offer(part)
            ]
            self.advance(float(agreed[min(stop, len(times) - 1)]))
        return rejections

    def _reject(self, rejected: list[RejectedRecord], partition: int) -> None:
        for rejection in rejected:
            letter = self._context.dead_letters.letter(
                rejection, self._context.config.input, partition, self.name
            )
            self._letters.messages.append(letter)
            self._letter_bytes += 1000 + len(rejection.record.value or b"")

    def advance(self, watermark: float) -> None:
        if watermark > self.watermark:
            self.stream.advance(watermark, self._on_batch)
            self.schedule.launch_filled()

    def rewind(self, watermark: float) -> None:
        """Put the watermark back. Batches that are then ahead of it wait."""
        if watermark >= self.watermark:
            return
        self.stream.rewind(watermark)
        # Stored rows that had left the windows would come back at a restore.
        self._stores_afresh = True
        self._unstored_keys |= self.stream.windows.keys()
        self.quiet, self._is_changed = Quiet(watermark, self._context.clock.monotonic()), True

    def run_timer(self) -> None:
        self._note_changes()
        self.schedule.run_timer(self.stream)

    def _note_changes(self) -> None:
        if keys := self.stream.take_changed():
            self._is_changed = True
            self._unstored_keys |= keys
            self.schedule.windows_changed(keys)

    @property
    def is_changed(self) -> bool:
        self._note_changes()
        return self._is_changed or self.missed.untold != self._stored_missed

    @property
    def has_letters(self) -> bool:
        return bool(self._letters)

    def checkpoint(self) -> Output:
        self._note_changes()
        output, self._letters, self._letter_bytes = self._letters, Output(), 0
        name = self.name
        store_windows = self._log.capture(self._unstored_keys, self._stores_afresh)
        manifest = Manifest(
            meaning=self._meaning,
            cursors={p: cursor.checkpoint(output.documents) for p, cursor in self.cursors.items()},
            watermark=self.stream.watermark,
            quiet=self.quiet and self.quiet.stored(self._context.clock),
            missed=self.missed.untold,
            reset_at=self.reset_at,
        )

        def documents() -> Edits:
            manifest.windows, edits = store_windows()
            return edits | {manifest_name(name): manifest.encode()}

        output.deferred.append(documents)
        topic, self._stored_missed = self._context.config.input, manifest.missed
        output.positions = {(topic, p): cursor.position for p, cursor in self.cursors.items()}
        self._unstored_keys, self._is_changed, self._stores_afresh = set(), False, False
        return output


def _may_change_any_batch(transactions: Transactions) -> Bools | bool:
    """A void or a revision goes to its original's batch, however late a time it states itself."""
    if transactions.id_rule == "unique" and transactions.ids is not None:
        return True
    return transactions.actions is not None and needs_target(transactions.actions)


def with_fit_keys(transactions: Transactions, partitions: int) -> tuple[Transactions, list[Rejection]]:
    """The transactions whose keys can have a window, and why the others cannot."""
    keys = [] if transactions.keys is None else transactions.keys.tolist()
    unfit: dict[str | None, tuple[str, str]] = {
        key: ("limit", f"the key has {len(key):,} characters; the limit is {MAX_TEXT}")
        for key in set(keys)
        if key is not None and len(key) > MAX_TEXT
    }
    if partitions > 1 and None in keys:
        unfit[None] = ("no_key", "it has no key, and such events spread over the input's partitions")
    if not unfit:
        return transactions, []
    rejections = [Rejection(position, *unfit[key]) for position, key in enumerate(keys) if key in unfit]
    return transactions[np.array([key not in unfit for key in keys])], rejections
