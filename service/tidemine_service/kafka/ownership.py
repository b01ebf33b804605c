"""Restores the shards that the group gives this instance, and drops those that it loses or cannot commit."""

import threading
import time
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import NamedTuple

from kafka.errors import KafkaError

from tidemine_service.checkpoint.output import Output
from tidemine_service.kafka.background import in_background
from tidemine_service.kafka.connection import BrokerError, explained, is_denial
from tidemine_service.kafka.layout import Layout, check_current
from tidemine_service.kafka.membership import RETRY_SECONDS, Membership
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.restoring import restore_shard
from tidemine_service.kafka.store import Store, shard_name
from tidemine_service.kafka.writer import Writer
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.pipeline.shard import Shard
from tidemine_service.telemetry.logs import log

_RESTORES_AT_ONCE = 4


class _Restore(NamedTuple):
    shard: Future[tuple[Shard, Writer]]
    cancel: threading.Event


def _close_unused(restored: Future[tuple[Shard, Writer]]) -> None:
    if restored.exception() is None:
        restored.result()[1].close()


class Ownership:
    """Keeps the pipeline's shards in step with the group's assignment, and a writer for each."""

    def __init__(self, pipeline: Pipeline, membership: Membership, layout: Layout) -> None:
        self._layout = layout
        self._pipeline, self._membership, self._context = pipeline, membership, pipeline.context
        self.writers: dict[int, Writer] = {}
        self._restores: dict[int, _Restore] = {}
        self._leases: dict[int, object] = {}
        self._retry_at = 0.0
        self.trouble = ""
        """Why a shard was last dropped or not restored, until all are back."""

    @property
    def is_restoring(self) -> bool:
        return self.writers.keys() != self._membership.leases.keys()

    def update(self, may_restore: bool) -> bool:
        """Returns whether the pipeline's shards have changed."""
        before, leases = dict(self.writers), self._membership.leases
        for number, lease in list(self._leases.items()):
            if leases.get(number) is not lease:
                log.info("released", shard=shard_name(number))
                self._drop(number)
            elif number in self.writers and (failure := self.writers[number].failure):
                self._context.monitor.metrics.checkpoint_failures.inc()
                self._fail(number, "commit_failed", failure)
            elif number in self._restores and self._restores[number].shard.done():
                self._adopt(number)
        if may_restore and self._membership.is_settled and time.monotonic() >= self._retry_at:
            for number in sorted(leases.keys() - self._leases.keys())[
                : _RESTORES_AT_ONCE - len(self._restores)
            ]:
                self._leases[number] = leases[number]
                cancel = threading.Event()
                restored = in_background("restore", partial(self._restore, number, cancel))
                self._restores[number] = _Restore(restored, cancel)
        if not self.is_restoring:
            self.trouble = ""
        return before != self.writers

    def _adopt(self, number: int) -> None:
        if (failure := self._restores[number].shard.exception()) is not None:
            return self._fail(number, "restore_failed", failure)
        shard, self.writers[number] = self._restores.pop(number).shard.result()
        return self._pipeline.add(shard)

    def _fail(self, number: int, event: str, failure: BaseException) -> None:
        self._drop(number)
        if is_denial(failure) or not isinstance(failure, KafkaError | BrokerError | TimeoutError):
            with explained(self._context.config.kafka):
                raise failure
        self.trouble = str(failure)
        log.warning(event, shard=shard_name(number), error=str(failure))
        self._retry_at = time.monotonic() + RETRY_SECONDS

    def _drop(self, number: int) -> None:
        del self._leases[number]
        if restore := self._restores.pop(number, None):
            restore.cancel.set()
            restore.shard.add_done_callback(_close_unused)
        if number in self.writers:
            self._pipeline.drop(number)
            self.writers.pop(number).close()

    def close(self) -> None:
        for number in list(self._leases):
            self._drop(number)

    def _note_stored(self, number: int, output: Output) -> None:
        layout, offsets = self._layout, {}
        for (topic, partition), position in output.positions.items():
            if topic == layout.input:
                offsets[layout.topic, partition] = max(0, position - layout.base(partition))
            else:
                offsets[topic, partition] = position
        self._membership.note_stored(number, offsets)

    def _restore(self, number: int, cancel: threading.Event) -> tuple[Shard, Writer]:
        context, started = self._context, time.monotonic()
        log.info("restoring", shard=shard_name(number))
        store = Store(context.config, number)
        writer = Writer(store, context.monitor, partial(self._note_stored, number))
        try:
            records = store.take_over(cancel)
            check_current(context.config, self._layout)
            with closing(Offsets(context.config)) as offsets:
                shard = restore_shard(context, self._layout, number, records, writer, offsets)
        except Exception:
            writer.close()
            raise
        context.monitor.metrics.restores.observe(seconds := time.monotonic() - started)
        transactions = {name: miner.stream.transactions for name, miner in shard.miners.items()}
        log.info("restored", shard=shard_name(number), transactions=transactions, seconds=round(seconds, 3))
        return shard, writer
