"""All that tidemine needs from inside kafka-python 3.0, each piece with its reason.

No other module touches a private name of the client, so this is the one to check when it is upgraded.
Nothing is patched globally: each client is built with the subclasses below.
"""

import contextlib
import random
import socket
import ssl
import time
from collections.abc import Collection, Iterator
from functools import cached_property, partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.future import Future
from kafka.net.compat import KafkaNetClient
from kafka.net.inet import create_connection
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.consumer import JoinGroupRequest
from kafka.record import MemoryRecordsBuilder
from kafka.record.default_records import DefaultRecord

from tidemine_service.kafka.packing import Packed

_CHUNK_BYTES = 1 << 17
_HEAD_START_SECONDS = 0.25
_RETRY_MS = 100
_WIND_UP_SECONDS = 2
_PERMANENT = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IncompatibleBrokerVersion,
)


class Network(KafkaNetClient):  # type: ignore[misc]
    """What a client is given as its `kafka_client`."""

    def __init__(self, **settings: Any) -> None:
        selector = NetworkSelector(**settings)
        super().__init__(selector, _Connections(selector, **settings))

    @property
    def bootstrap_failure(self) -> Exception | None:
        """Why no bootstrap server could be used. The client reports only that it timed out."""
        failure: Exception | None = self._manager.failure
        return failure

    def await_ready(self, node_id: Any, timeout_ms: int = 30_000) -> bool:
        """The client's own raises where its caller expects False, and a transactional request is lost.

        With the transaction coordinator killed, that stalled a commit for 60 s, where Kafka takes 10.
        """
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except errors.KafkaConnectionError:
            self._net.poll(_RETRY_MS, Future())  # The caller tries again at once.
            return False

    def send(self, node_id: Any, request: Any, **options: Any) -> Any:
        """A transaction outlives a lost connection, but takes a broker that falls silent for fatal."""

        def fail(error: Exception) -> None:
            is_silence = isinstance(error, errors.RequestTimedOutError | errors.NodeNotReadyError)
            answer.failure(errors.KafkaConnectionError(error) if is_silence else error)

        answer = Future()
        super().send(node_id, request, **options).add_callback(answer.success).add_errback(fail)
        return answer


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """One client's connections to the brokers."""

    failure: Exception | None = None

    def __init__(self, selector: NetworkSelector, /, **settings: Any) -> None:
        # Clients do not take these options, and would give a silent broker up to 30 s.
        limits = ("socket_connection_setup_timeout_ms", "socket_connection_setup_timeout_max_ms")
        super().__init__(selector, **settings | dict.fromkeys(limits, settings["bootstrap_timeout_ms"]))
        # The option of this name never arrives here, and a deleted topic would come back with defaults.
        self.cluster.config["allow_auto_create_topics"] = False

    async def _do_bootstrap(self, deadline: float | None) -> bool:
        """Go on to the next server after a moment, and take the first that answers.

        The client's own gives all of its time to one, so a silent server fails its share of connections.
        """
        servers = [server.node_id for server in self.cluster.bootstrap_brokers()]
        random.shuffle(servers)
        try:
            while not self.closed and (deadline is None or time.monotonic() < deadline):
                if isinstance(self.failure, _PERMANENT):
                    raise self.failure
                if ready := [server for server in servers if self._is_connected(server)]:
                    if await self._learn_brokers(ready[0], deadline):
                        return True
                else:
                    self._dial_next(servers)
                    await self._bootstrap_wakeup(_HEAD_START_SECONDS)
        finally:
            for server in servers:
                self.close(server)
        raise errors.KafkaTimeoutError("no bootstrap server answered")

    def _dial_next(self, servers: list[str]) -> None:
        idle = [
            server for server in servers if server not in self._conns and not self.connection_delay(server)
        ]
        if idle:
            connection = self.get_connection(min(idle, key=self._failures), refresh_metadata_on_err=False)
            connection.init_future.add_errback(self._note).add_both(lambda _: self._bootstrap_wakeup.notify())

    def _note(self, failure: Exception) -> None:
        # A bare error is ours, from hanging up on a server that is no longer needed.
        if failure.args and (self.failure is None or "timed out" not in str(failure).lower()):
            self.failure = failure

    async def _learn_brokers(self, server: str, deadline: float | None) -> bool:
        self.broker_version_data = self._conns[server].broker_version_data
        left_ms = None if deadline is None else (deadline - time.monotonic()) * 1000
        try:
            await self.wait_for(self.call_soon(self.cluster.refresh_metadata, server), left_ms)
        except errors.KafkaError as error:
            self._note(error)
        if self.cluster.brokers():
            self.cluster.start_refresh_loop()
            return True
        self.close(server)
        self.update_backoff(server)
        return False

    def least_loaded_node(self) -> Any:
        """Avoid brokers that have failed, and go back to the bootstrap servers once all of them have.

        The client's own never does, so brokers that move behind a stable address are lost for good.
        """
        nodes = [broker.node_id for broker in self.cluster.brokers()]
        if all(map(self._failures, nodes)):
            nodes += [server.node_id for server in self.cluster.bootstrap_brokers()]
        random.shuffle(nodes)
        usable = [node for node in nodes if not self.connection_delay(node) and not self._is_paused(node)]
        return min(usable, key=self._cost, default=None)

    def _cost(self, node: Any) -> tuple[int, int, bool]:
        connection = self._conns.get(node)
        load = 0 if connection is None else len(connection.in_flight_requests) + connection.initializing
        return self._failures(node), load, connection is None

    def _failures(self, node: Any) -> int:
        return int(self._backoff.get(node, (0,))[0])

    def _is_connected(self, node: Any) -> bool:
        return node in self._conns and self._conns[node].connected

    def _is_paused(self, node: Any) -> bool:
        return node in self._conns and bool(self._conns[node].paused)

    async def _connect(self, node: Any, connection: Any, **options: Any) -> None:
        """Back off from a peer that accepts and then fails. The client's own redials with no pause."""
        failures = self._failures(node.node_id)
        await super()._connect(node, connection, **options | {"reset_backoff_on_connect": False})
        if connection.connected:
            self.reset_backoff(node.node_id)
            connection.close_future.add_errback(self._shun_if_silent, node)
        elif self._failures(node.node_id) == failures and not self.closed:
            self.update_backoff(node.node_id)

    def _shun_if_silent(self, node: Any, failure: Exception) -> None:
        """A broker that froze keeps its connections open, and the client waits out a time-out on each."""
        if isinstance(failure, errors.RequestTimedOutError):
            for broker in self.cluster.brokers():
                if (broker.host, broker.port) == (node.host, node.port):
                    self.update_backoff(broker.node_id)
                    self.close(broker.node_id)

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        """As the client's own, whose TLS handshake has no time-out, and which reads as `receive` does not."""
        options = self.config["socket_options"]
        peer = await create_connection(self._net, node.host, node.port, options, timeout_at=timeout_at)
        if self.ssl_enabled:
            transport = KafkaSSLTransport(self._net, peer, node.host, ssl_context=self.config["ssl_context"])
            try:
                await self._shake_hands(transport._sock, timeout_at)
            except BaseException as error:
                transport.close()
                if isinstance(error, OSError | errors.KafkaTimeoutError):
                    raise errors.KafkaConnectionError(f"Handshake failed: {error}") from error
                raise
        else:
            transport = KafkaTCPTransport(self._net, peer, node.host)
        transport._sock_recv = partial(receive, transport._sock)
        return transport

    async def _shake_hands(self, peer: ssl.SSLSocket, timeout_at: float | None) -> None:
        while True:
            try:
                return peer.do_handshake()
            except ssl.SSLWantReadError:
                await self._net.wait_read(peer, timeout_at)
            except ssl.SSLWantWriteError:
                await self._net.wait_write(peer, timeout_at)


def receive(source: socket.socket) -> tuple[bytes, Exception | None]:
    """What has arrived, or else why nothing will.

    The client's own drops the bytes that come just before the end, such as the refusal of a password.
    """
    chunks, failure = [], None
    try:
        while chunk := source.recv(_CHUNK_BYTES):
            chunks.append(chunk)
        failure = errors.KafkaConnectionError("socket disconnected")
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except OSError as error:
        failure = errors.KafkaConnectionError(error)
    return b"".join(chunks), None if chunks else failure


# Producers


def init_transactions(producer: KafkaProducer, seconds: float) -> bool:
    """Returns whether it was done in time. The client's own waits for ever."""
    outcome = producer._transaction_manager.initialize_transactions()
    producer._sender.wakeup()
    return bool(outcome.wait(seconds * 1000))


def discard_producer(producer: KafkaProducer) -> None:
    """Close a producer at once. Its own `close` raises while sends are pending, and lets them go on."""
    producer._sender.force_close()
    producer._sender.join(_WIND_UP_SECONDS)
    with contextlib.suppress(errors.KafkaError):
        producer.close(0)


class SentBatch(ProducerBatch):  # type: ignore[misc]
    """A batch with one outcome. Its records get futures of their own only if the client has to split it."""

    def __init__(self, place: TopicPartition, records: MemoryRecordsBuilder) -> None:
        super().__init__(place, records)
        del self._record_futures

    @cached_property
    def _record_futures(self) -> list[Any]:
        return [
            FutureRecordMetadata(self.produce_future, index, None, None, -1, -1, -1)
            for index in range(self.record_count)
        ]

    def get(self, seconds: float) -> None:
        """Wait until the broker has it, or raise why not."""
        outcome = self.produce_future
        if not outcome.wait(seconds):
            raise errors.KafkaTimeoutError(f"no answer for topic {self.topic_partition.topic}")
        if not outcome.is_done:  # It has been split.
            for record in self._record_futures:
                record.get(seconds)
        elif outcome.failed() or outcome.value[2]:
            raise outcome.exception or outcome.value[2](0)


def send_packed(producer: KafkaProducer, place: TopicPartition, packed: Packed) -> SentBatch:
    """Queue a finished batch, sparing the checks, lock and future that `send` spends on each record.

    The client still compresses it, gives it its sequence numbers and retries it.
    """
    queue = producer._accumulator
    records = MemoryRecordsBuilder(2, queue.config["compression_attrs"], 0)
    records.skip(packed.records)
    builder = records._builder
    builder._buffer += packed.body
    builder._num_records, builder._last_offset = packed.records, packed.records - 1
    builder._first_timestamp, builder._max_timestamp = packed.first_time, packed.last_time
    batch = SentBatch(place, records)
    producer.partitions_for(place.topic)  # Waits for the topic's metadata.
    if producer._transaction_manager.is_transactional():
        producer._transaction_manager.maybe_add_partition_to_transaction(place)
    with queue._tp_lock(place):
        queue._incomplete.add(batch)
        queue._batches[place].append(batch)
    producer._sender.wakeup()
    return batch


# Consumers


class Consumer(KafkaConsumer):  # type: ignore[misc]
    def __init__(self, whole_batches: Collection[str] = (), **options: Any) -> None:
        """What is polled from the topics in `whole_batches` must go through `unpacking.unpack`.

        Making an object of each record takes the client longer than decoding it takes the service. So it
        hands over each batch as one record, and still checks checksums, skips aborted transactions and
        keeps the position.
        """
        super().__init__(**options)
        self._fetcher.PartitionRecords = lambda offset, place, batches, **rest: _Fetched(
            offset, place, WholeBatches(batches) if place.topic in whole_batches else batches, **rest
        )
        self._fetcher._send_fetches_async = self._send_fetches_if_drained

    async def _send_fetches_if_drained(self) -> Any:
        """A fetch leaves out the partitions whose records wait here, and the broker holds it for the others.

        Where a response came just as a poll began, that stalled a backlog for `fetch_max_wait_ms`.
        """
        fetcher = self._fetcher
        return [] if fetcher._completed_fetches else await Fetcher._send_fetches_async(fetcher)

    def prefetch(self) -> None:
        """Send the next fetch now, so that the broker works on it while the last one is decoded."""
        self._fetcher.send_fetches()

    @property
    def fetch_bytes(self) -> int:
        """The size of a fetch, which the client lets be set only once."""
        return int(self._fetcher.config["fetch_max_bytes"])

    @fetch_bytes.setter
    def fetch_bytes(self, size: int) -> None:
        self._fetcher.config["fetch_max_bytes"] = size


class _Fetched(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction can empty a transaction marker, on which the client's own crashes."""
        return bool(batch.is_control_batch and batch.records_count and super()._contains_abort_marker(batch))


class WholeBatch:
    """Stands in for a record batch, and for the value of the one record that it then seems to hold."""

    def __init__(self, batch: Any) -> None:
        self.batch = batch

    def __getattr__(self, name: str) -> Any:
        return getattr(self.batch, name)

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[DefaultRecord]:
        yield DefaultRecord(self.batch.size_in_bytes, self.batch.last_offset, 0, 0, None, self, [])

    def body(self) -> memoryview:
        """The records' bytes. Starting to iterate a batch decompresses it."""
        batch = iter(self.batch)
        return memoryview(batch._buffer)[batch._pos :]


class WholeBatches:
    """Stands in for a fetch's record batches, and gives each as a `WholeBatch`."""

    def __init__(self, batches: Any) -> None:
        self._batches = batches

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        return batch if batch is None or batch.magic != 2 or batch.is_control_batch else WholeBatch(batch)


# Administration


def try_joining(admin: KafkaAdminClient, group: str, session_ms: int) -> None:
    """Raise what joining this group would, and leave the group as it is. The client has no dry run.

    A member that offers no protocol is always turned away, but only after all else has been checked.
    """

    async def join() -> Any:
        request = JoinGroupRequest(
            group_id=group,
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=session_ms,
            member_id="",
            protocol_type="consumer",
            protocols=[],
        )
        return await admin._manager.send(request, await admin._find_coordinator_id(group))

    error = errors.for_code(admin._manager.run(join).error_code)
    if error is not errors.InconsistentGroupProtocolError:
        raise error(f"group {group}")
