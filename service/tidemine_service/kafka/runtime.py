"""The service on Kafka: waits for the broker, then polls and steps the pipeline until it is told to stop."""

import gc
import sys
import threading
import time
from concurrent.futures import wait
from contextlib import ExitStack, closing

from kafka.partitioner import murmur2

from tidemine.warm_up import warm_up
from tidemine_service.config import Config
from tidemine_service.kafka.background import close_unused, in_background
from tidemine_service.kafka.connection import BrokerError, explained, is_refusal, open_admin
from tidemine_service.kafka.group import Group
from tidemine_service.kafka.membership import Membership
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.ownership import Ownership
from tidemine_service.kafka.preflight import check_cluster, check_partitions
from tidemine_service.kafka.reader import Reader
from tidemine_service.kafka.rehearsal import rehearse
from tidemine_service.kafka.topic_watch import TopicWatch
from tidemine_service.kafka.topics import ensure_service_topics, service_topics
from tidemine_service.kafka.unpacking import unpack
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import Monitor, State

_LONGEST_BACK_OFF = 10.0
_LOOK_SECONDS = 0.25
_DRAIN_SECONDS = 8
_LONGEST_POLL = 0.05


class Runtime:
    def __init__(self, config: Config, monitor: Monitor) -> None:
        self._config, self._monitor = config, monitor
        self._trouble = ""
        self._looked_at = self._searching_since = 0.0

    def run(self, stop: threading.Event) -> None:
        # Each step of a commit or a search waits this long for the thread that decodes.
        sys.setswitchinterval(0.001)
        gc.set_threshold(50_000, 20, 100)  # Windows hold no cycles, and every collection walks through them.
        warming = threading.Thread(target=self._warm_up, name="warm-up", daemon=True)
        warming.start()
        with ExitStack() as resources:
            if self._connect(resources, stop):
                while not stop.is_set():
                    self._turn(stop, is_warm=not warming.is_alive())
                self._drain()
        log.info("stopped")

    def _warm_up(self) -> None:
        for algorithm in {miner.settings.algorithm for miner in self._config.miners.values()}:
            warm_up(algorithm)
        unpack([])
        gc.freeze()  # Keeps Numba's many objects out of the collections that pause the poll loop.

    def _connect(self, resources: ExitStack, stop: threading.Event) -> bool:
        back_off = 0.5
        while not stop.is_set():
            opened = in_background("connect", self._open)
            while not wait([opened], _LONGEST_POLL).done:
                if stop.is_set():
                    opened.add_done_callback(close_unused)
                    return False
            try:
                resources.push(opened.result())
                return True
            except BrokerError as error:
                if is_refusal(error):
                    raise
                self._monitor.enter(State.WAITING, str(error))
                log.warning("retrying", seconds=back_off, error=str(error))
            stop.wait(back_off)
            back_off = min(2 * back_off, _LONGEST_BACK_OFF)
        return False

    def _open(self) -> ExitStack:
        with ExitStack() as resources, explained(self._config.kafka):
            self._open_clients(resources, self._prepare_cluster(resources))
            return resources.pop_all()

    def _prepare_cluster(self, resources: ExitStack) -> dict[str, int]:
        config = self._config
        with closing(open_admin(config.kafka)) as admin:
            partitions = ensure_service_topics(admin, config)
            topics = service_topics(config, partitions[config.input])
            check_cluster(admin, config, topics)
            group = Group(admin, config)
            group.remove_predecessor()
            group.check_shareable()
            if not config.per_key_miners and group.members():
                rehearse(config, partitions)  # A standby must not be ready unless it could take over.
            self._topics = resources.enter_context(closing(TopicWatch(admin, config, topics)))
        return partitions

    def _open_clients(self, resources: ExitStack, partitions: dict[str, int]) -> None:
        config = self._config
        self._offsets = resources.enter_context(closing(Offsets(config)))
        context = Context(config, self._monitor, partitions[config.input], key_hash=murmur2)
        self._pipeline = resources.enter_context(closing(Pipeline(context)))
        reader = Reader(self._pipeline, self._offsets, partitions[config.requests_topic])
        self._reader = resources.enter_context(closing(reader))
        self._membership = resources.enter_context(closing(Membership(config)))
        self._ownership = resources.enter_context(closing(Ownership(self._pipeline, self._membership)))

    def _turn(self, stop: threading.Event, is_warm: bool) -> None:
        pipeline = self._pipeline
        if self._membership.failure is not None:
            with explained(self._config.kafka):
                raise self._membership.failure
        if self._ownership.update(may_restore=not self._trouble):
            self._reader.reposition()
        try:
            with explained(self._config.kafka):
                self._read(stop, is_warm)
        except BrokerError as error:
            if is_refusal(error):
                raise
            self._trouble = self._trouble or str(error)
            pipeline.lose_broker()
            self._reader.reposition()  # Records may have been polled and not handed over.
            stop.wait(_LOOK_SECONDS)
        if is_warm:
            pipeline.step()
        state, detail = self._state(is_warm)
        self._monitor.enter(state, detail)
        if state is State.WAITING or self._ownership.trouble:
            self._topics.suspect()
        self._topics.raise_if_unfit()

    def _read(self, stop: threading.Event, is_warm: bool) -> None:
        pipeline, config = self._pipeline, self._config
        if pipeline.shards and is_warm:
            self._reader.poll(self._poll_seconds())
        else:
            with self._monitor.polling():
                stop.wait(_LONGEST_POLL)
        if not pipeline.needs_ends and time.monotonic() - self._looked_at < _LOOK_SECONDS:
            return
        asked_at = time.monotonic()
        ends = self._offsets.ends(config.input, range(pipeline.context.input_partitions))
        self._looked_at, self._trouble = time.monotonic(), ""
        if (count := self._offsets.partition_count(config.input)) > len(ends):
            check_partitions(config, len(ends), count)
            log.info("input_grew", partitions=count)
            pipeline.follow_input(count)
            self._reader.reposition()
        else:
            pipeline.see_ends(ends, asked_at)

    def _poll_seconds(self) -> float:
        """Nothing can wake a poll when a search ends, so polls are short while a young one runs."""
        if not self._pipeline.is_searching:
            self._searching_since = time.monotonic()
            return _LONGEST_POLL
        return min(0.002 + (time.monotonic() - self._searching_since) / 50, _LONGEST_POLL / 5)

    def _state(self, is_warm: bool) -> tuple[State, str]:
        pipeline = self._pipeline
        if self._trouble:
            return State.WAITING, self._trouble
        if any(writer.is_stalled for writer in self._ownership.writers.values()):
            return State.WAITING, f"Kafka at {self._config.kafka.bootstrap_servers} is slow to commit"
        if self._ownership.is_restoring:
            return State.RESTORING, self._ownership.trouble
        if not is_warm:
            return State.STARTING, "loading the compiled search; the first time, compiling it takes a while"
        if pipeline.is_full:
            return State.MEMORY_LIMIT, (
                f"the windows hold more than limits.window_megabytes ({pipeline.memory_limit / 1e6:g}), so "
                "events stay in Kafka. Restart with a higher limit or a shorter window"
            )
        if pipeline.shards:
            return State.RUNNING, ""
        if self._membership.is_settled:
            return State.STANDBY, "other instances own every shard"
        return State.STARTING, "joining the consumer group"

    def _drain(self) -> None:
        """Commit what is due. Whatever takes too long is not lost: the next owner does it again."""
        self._monitor.enter(State.STOPPING)
        writers, deadline = self._ownership.writers.values(), time.monotonic() + _DRAIN_SECONDS
        while time.monotonic() < deadline and not any(writer.failure for writer in writers):
            if self._pipeline.flush() and all(writer.is_idle for writer in writers):
                return
            time.sleep(0.005)
        log.warning("drain_cut_short")
