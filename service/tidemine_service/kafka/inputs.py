"""Tells the pipeline where its input ends, in each of the three layouts that a session can have."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from kafka import TopicPartition

from tidemine_service.checkpoint.output import GLOBAL, Output
from tidemine_service.config import Config
from tidemine_service.kafka.layout import Layout, LayoutChangedError, check_current, needs_rekeying
from tidemine_service.kafka.membership import Membership
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.ownership import Ownership
from tidemine_service.kafka.preflight import check_partitions
from tidemine_service.kafka.progress import Plan
from tidemine_service.kafka.reader import Reader
from tidemine_service.kafka.rekeying.worker import Worker
from tidemine_service.messages import Message
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.telemetry.logs import log

_BEHIND_SECONDS = 2


class Parts(NamedTuple):
    """The parts of a session that its input works with."""

    config: Config
    layout: Layout
    pipeline: Pipeline
    offsets: Offsets
    reader: Reader
    membership: Membership
    ownership: Ownership


class DirectInput:
    """The miners read the input topic itself."""

    trouble = ""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._clock = parts, parts.pipeline.context.clock

    def follow_shards(self) -> None:
        """Called when the instance has gained or lost a shard."""

    def look(self) -> None:
        config, _, pipeline, offsets, reader, *_ = self._parts
        asked_at = self._clock.monotonic()
        ends = offsets.ends(config.input, range(pipeline.context.input_partitions))
        if (count := offsets.partition_count(config.input)) <= len(ends):
            return pipeline.see_ends(ends, asked_at)
        log.info("input_grew", partitions=count)
        if needs_rekeying(config, count) and not needs_rekeying(config, len(ends)):
            raise LayoutChangedError
        check_partitions(config, len(ends), count)
        pipeline.follow_input(count)
        return reader.reposition()

    def close(self) -> None:
        pass


class SwitchingInput(DirectInput):
    """The miners read the input only until all are at one position, where the rekeyed topic takes over.

    They are told of no ends, so requests wait for the next session, and no watermark runs on.
    """

    def follow_shards(self) -> None:
        self._parts.reader.holds_events = False

    def look(self) -> None:
        config, layout, pipeline, _, _, _, ownership = self._parts
        check_current(config, layout)
        if GLOBAL not in pipeline.shards or ownership.is_restoring:
            return
        starts = pipeline.starts()
        cursors = [
            c for shard in pipeline.shards.values() for m in shard.miners.values() for c in m.cursors.values()
        ]
        if any(cursor.position != starts[cursor.partition] for cursor in cursors):
            return
        if not starts.keys() <= pipeline.wanted():
            return
        # Nothing more is read, so what is stored now stays the last.
        self._parts.reader.holds_events = True
        if pipeline.has_unconsumed:
            return
        if pipeline.flush() and all(writer.is_idle for writer in ownership.writers.values()):
            # In the global shard's transaction, which fails if another instance has taken over.
            plan = Plan(input=layout.input, bases=[starts[p] for p in range(layout.partitions)])
            message = Message(Plan.key(), plan.encode(), [])
            ownership.writers[GLOBAL].commit(Output([(config.progress_topic, message)]))


class _Barrier(NamedTuple):
    """The inputs' ends at one moment, which the copier has yet to pass."""

    asked_at: float
    ends: dict[TopicPartition, int]
    is_for_requests: bool


class RekeyedInput(DirectInput):
    """The miners read the rekeyed topic. An answer, and a quiet input, must still be judged by the inputs."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._worker: Worker | None = None
        self._barrier: _Barrier | None = None
        self._caught_up_at = -math.inf

    @property
    def trouble(self) -> str:  # type: ignore[override]
        return self._worker.trouble if self._worker else ""

    def follow_shards(self) -> None:
        config, layout, pipeline, _, _, membership, _ = self._parts
        self._set_barrier(None)  # A restored shard brings requests that the barrier may not cover.
        if GLOBAL not in pipeline.shards:
            self.close()
        elif self._worker is None:
            self._worker = Worker(
                config, layout, pipeline.context.monitor, partial(membership.note_stored, GLOBAL)
            )

    def _set_barrier(self, barrier: _Barrier | None) -> None:
        """A barrier does not cover requests that are read after it, so they stay in their topic meanwhile."""
        self._barrier, self._parts.reader.holds_requests = barrier, bool(barrier and barrier.is_for_requests)

    def look(self) -> None:
        _, layout, pipeline, offsets, *_ = self._parts
        if self._worker is not None:
            self._worker.raise_if_failed()
        now, barrier = self._clock.monotonic(), self._barrier
        if barrier is None or (pipeline.needs_ends and not barrier.is_for_requests):
            self._set_barrier(barrier := _Barrier(now, offsets.input_ends(), pipeline.needs_ends))
        copied = self._copied(barrier.ends)
        waiting = sum(max(0, end - copied.get(place, 0)) for place, end in barrier.ends.items())
        ends = layout.positions(offsets.ends(layout.topic, range(layout.partitions)))
        if not waiting:
            self._caught_up_at = barrier.asked_at
            self._set_barrier(None)
        pipeline.see_upstream(waiting, is_behind=now - self._caught_up_at > _BEHIND_SECONDS)
        pipeline.see_ends(ends, now, is_complete=not waiting)

    def _copied(self, ends: Mapping[TopicPartition, int]) -> Mapping[TopicPartition, int]:
        """Other instances go by the group's offsets, which can only trail the copier's own."""
        if self._worker is not None:
            return self._worker.positions
        return self._parts.offsets.all_committed([place for place, end in ends.items() if end])

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = None


def open_input(parts: Parts) -> DirectInput:
    if parts.layout.is_rekeyed:
        return RekeyedInput(parts)
    return SwitchingInput(parts) if parts.layout.must_switch else DirectInput(parts)
