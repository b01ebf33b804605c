"""An instance's clients and its pipeline, from when the cluster is reached until the instance stops."""

import threading
import time
from contextlib import ExitStack, closing

from kafka.partitioner import murmur2

from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.kafka.connection import BrokerError, explained, is_denial, open_admin
from tidemine_service.kafka.group import Group
from tidemine_service.kafka.membership import Membership
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.ownership import Ownership
from tidemine_service.kafka.preflight import check_cluster, check_partitions
from tidemine_service.kafka.reader import Reader
from tidemine_service.kafka.rehearsal import rehearse
from tidemine_service.kafka.reply_topics import ReplyTopics
from tidemine_service.kafka.topic_watch import TopicWatch
from tidemine_service.kafka.topics import ensure_service_topics, service_topics
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import Monitor, State

LONGEST_POLL = 0.05
_LOOK_SECONDS = 0.25
_DRAIN_SECONDS = 8


class Session:
    def __init__(self, config: Config, monitor: Monitor, clock: Clock) -> None:
        """Raises `BrokerError` while the cluster is away, and leaves nothing open."""
        self._config, self._monitor, self._clock = config, monitor, clock
        self._trouble = ""
        self._looked_at = self._searching_since = 0.0
        with ExitStack() as resources, explained(config.kafka):
            self._open_clients(resources, self._prepare_cluster(resources))
            self.close = resources.pop_all().close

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
        replies = ReplyTopics(config, self._clock)
        context = Context(
            config, self._monitor, partitions[config.input], self._clock, murmur2, replies.problem
        )
        self.pipeline = resources.enter_context(closing(Pipeline(context)))
        reader = Reader(self.pipeline, self._offsets, partitions[config.requests_topic])
        self._reader = resources.enter_context(closing(reader))
        self._membership = resources.enter_context(closing(Membership(config)))
        self._ownership = resources.enter_context(closing(Ownership(self.pipeline, self._membership)))

    def turn(self, stop: threading.Event, is_warm: bool) -> None:
        """One round of the poll loop. Nothing is read until the compiled code `is_warm`."""
        pipeline = self.pipeline
        if self._membership.failure is not None:
            with explained(self._config.kafka):
                raise self._membership.failure
        if self._ownership.update(may_restore=not self._trouble):
            self._reader.reposition()
        try:
            with explained(self._config.kafka):
                self._read(stop, is_warm)
        except BrokerError as error:
            if is_denial(error):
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
        pipeline, config = self.pipeline, self._config
        if pipeline.shards and is_warm:
            self._reader.poll(self._poll_seconds())
        else:
            with self._monitor.polling():
                stop.wait(LONGEST_POLL)
        if not pipeline.needs_ends and self._clock.monotonic() - self._looked_at < _LOOK_SECONDS:
            return
        asked_at = self._clock.monotonic()
        ends = self._offsets.ends(config.input, range(pipeline.context.input_partitions))
        self._looked_at, self._trouble = self._clock.monotonic(), ""
        if (count := self._offsets.partition_count(config.input)) > len(ends):
            check_partitions(config, len(ends), count)
            log.info("input_grew", partitions=count)
            pipeline.follow_input(count)
            self._reader.reposition()
        else:
            pipeline.see_ends(ends, asked_at)

    def _poll_seconds(self) -> float:
        """Nothing can wake a poll when a search ends, so polls are short while a young one runs."""
        if not self.pipeline.is_searching:
            self._searching_since = self._clock.monotonic()
            return LONGEST_POLL
        return min(0.002 + (self._clock.monotonic() - self._searching_since) / 50, LONGEST_POLL / 5)

    def _state(self, is_warm: bool) -> tuple[State, str]:
        pipeline = self.pipeline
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

    def drain(self) -> None:
        """Commit what is due. Whatever takes too long is not lost: the next owner does it again."""
        self._monitor.enter(State.STOPPING)
        writers, deadline = self._ownership.writers.values(), self._clock.monotonic() + _DRAIN_SECONDS
        while self._clock.monotonic() < deadline and not any(writer.failure for writer in writers):
            if self.pipeline.flush() and all(writer.is_idle for writer in writers):
                return
            time.sleep(0.005)
        log.warning("drain_cut_short")
