"""An instance's clients and its pipeline, from when the cluster is reached until the instance stops."""

import threading
import time
from contextlib import ExitStack, closing

from kafka.partitioner import murmur2

from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.kafka.catalogue_reader import CatalogueReader
from tidemine_service.kafka.connection import BrokerError, explained, is_denial, open_admin
from tidemine_service.kafka.group import Group
from tidemine_service.kafka.inputs import Parts, open_input
from tidemine_service.kafka.layout import find_layout, layout_topics
from tidemine_service.kafka.membership import Membership
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.ownership import Ownership
from tidemine_service.kafka.preflight import check_cluster
from tidemine_service.kafka.reader import Reader
from tidemine_service.kafka.rehearsal import rehearse
from tidemine_service.kafka.reply_topics import ReplyTopics
from tidemine_service.kafka.topic_watch import TopicWatch
from tidemine_service.kafka.topics import ensure_service_topics, find_topics, service_topics
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import Monitor, State

_SHORTEST_POLL, LONGEST_POLL = 0.002, 0.05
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
            group = Group(admin, config)
            self._layout = layout = find_layout(admin, config, partitions)
            topics = service_topics(config, partitions) + layout_topics(config, layout)
            partitions |= find_topics(admin, config.kafka, layout_topics(config, layout))
            check_cluster(admin, config, layout, topics)
            group.remove_predecessor()
            group.check_shareable()
            if not config.per_key_miners and group.members():
                rehearse(config, layout, partitions)  # A standby must not be ready unless it could take over.
            self._topics = resources.enter_context(closing(TopicWatch(admin, config, topics)))
        return partitions

    def _open_clients(self, resources: ExitStack, partitions: dict[str, int]) -> None:
        config, layout, keep = self._config, self._layout, resources.enter_context
        replies = ReplyTopics(config, self._clock)
        context = Context(
            layout.for_pipeline(config),
            self._monitor,
            layout.partitions,
            self._clock,
            murmur2,
            replies.problem,
        )
        offsets = keep(closing(Offsets(config)))
        self.pipeline = pipeline = keep(closing(Pipeline(context)))
        self._catalogue = None
        if config.catalogue_topic:
            self._catalogue = keep(closing(CatalogueReader(pipeline, offsets, config.catalogue_topic)))
        self._reader = keep(closing(Reader(pipeline, offsets, layout, partitions[config.requests_topic])))
        self._membership = keep(closing(Membership(config, layout)))
        self._ownership = keep(closing(Ownership(pipeline, self._membership, layout)))
        parts = Parts(config, layout, pipeline, offsets, self._reader, self._membership, self._ownership)
        self._input = keep(closing(open_input(parts)))

    def turn(self, stop: threading.Event, is_warm: bool) -> None:
        """One round of the poll loop. Nothing is read until the compiled code `is_warm`."""
        pipeline = self.pipeline
        if self._membership.failure is not None:
            with explained(self._config.kafka):
                raise self._membership.failure
        if self._ownership.update(may_restore=not self._trouble):
            self._input.follow_shards()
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
        if is_warm and self._has_catalogue:
            pipeline.step()
        state, detail = self._state(is_warm)
        self._monitor.enter(state, detail)
        if state is State.WAITING or self._ownership.trouble:
            self._topics.suspect()
        self._topics.raise_if_unfit()

    def _read(self, stop: threading.Event, is_warm: bool) -> None:
        pipeline = self.pipeline
        # Only once all of a lone partition's shards are fenced is it known that no one has begun rekeying it.
        is_unsure = self._layout.partitions == 1 and self._ownership.is_restoring
        if pipeline.shards and is_warm and self._has_catalogue and not is_unsure:
            self._reader.poll(self._poll_seconds(), self._read_catalogue)
        elif is_warm and not self._has_catalogue:
            self._read_catalogue()
        else:
            with self._monitor.polling():
                stop.wait(LONGEST_POLL)
        since = self._clock.monotonic() - self._looked_at
        if since >= _LOOK_SECONDS or (pipeline.needs_ends and not self._layout.must_switch):
            self._input.look()
            if is_warm:
                self._read_catalogue()  # For the labels and groups of the next results.
            self._looked_at, self._trouble = self._clock.monotonic(), ""

    @property
    def _has_catalogue(self) -> bool:
        return self._catalogue is None or self._catalogue.is_loaded

    def _read_catalogue(self) -> None:
        if self._catalogue is not None:
            self._catalogue.catch_up()

    def _poll_seconds(self) -> float:
        """Nothing can wake a poll when decoding or a search ends, so polls are short until then."""
        if self.pipeline.is_decoding:
            return _SHORTEST_POLL
        if not self.pipeline.is_searching:
            self._searching_since = self._clock.monotonic()
            return LONGEST_POLL
        return min(_SHORTEST_POLL + (self._clock.monotonic() - self._searching_since) / 50, LONGEST_POLL / 5)

    def _state(self, is_warm: bool) -> tuple[State, str]:
        pipeline = self.pipeline
        if trouble := self._trouble or self._input.trouble:
            return State.WAITING, trouble
        if any(writer.is_stalled for writer in self._ownership.writers.values()):
            return State.WAITING, f"Kafka at {self._config.kafka.bootstrap_servers} is slow to commit"
        if self._layout.must_switch and pipeline.shards:
            return State.STARTING, f"going over to {self._config.rekeyed_topic}"
        if self._ownership.is_restoring:
            return State.RESTORING, self._ownership.trouble
        if not is_warm:
            return State.STARTING, "loading the compiled search; the first time, compiling it takes a while"
        if not self._has_catalogue:
            return State.STARTING, f"reading {self._config.catalogue_topic}"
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
        writers, deadline = self._ownership.writers.values(), self._clock.monotonic() + _DRAIN_SECONDS
        while self._clock.monotonic() < deadline and not any(writer.failure for writer in writers):
            if self.pipeline.flush() and all(writer.is_idle for writer in writers):
                return
            time.sleep(0.005)
        log.warning("drain_cut_short")
