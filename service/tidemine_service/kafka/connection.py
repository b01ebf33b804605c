"""Kafka clients with safe defaults, and failures that name the broker and the cause."""

import contextlib
import re
import socket
import ssl
from collections.abc import Iterator
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import (
    AuthorizationError,
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    SaslAuthenticationFailedError,
    UnsupportedSaslMechanismError,
)
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.security import security_options

_WIND_UP_SECONDS = 2
_CHUNK_BYTES = 1 << 17
_PERMANENT = (SaslAuthenticationFailedError, UnsupportedSaslMechanismError)
_HINTS = {
    "verify failed": "check kafka.ssl_cafile, and that the certificate names this host",
    "refused|unreach|DNS|timed out": "check that it is running, and kafka.bootstrap_servers",
    "": "check kafka.security_protocol, and kafka.ssl_certfile for mutual TLS",
}


class BrokerError(ConnectionError):
    """The cluster cannot be reached, or refuses what was asked. The message is written for the user."""


def open_consumer(config: KafkaConfig, **options: Any) -> KafkaConsumer:
    """A consumer of raw bytes that reads only what was committed, and commits nothing by itself."""
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
    }
    return _open(KafkaConsumer, config, defaults | options)


def open_producer(config: KafkaConfig, **options: Any) -> KafkaProducer:
    """A producer whose retries neither repeat nor reorder. `flush` hides failures: check every future."""
    defaults = {
        "enable_idempotence": True,
        "compression_type": "lz4",
        "batch_size": min(256 * 1024, config.max_message_bytes),
        "linger_ms": 5,
        "max_request_size": config.max_batch_bytes,
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
    }
    return _open(KafkaProducer, config, defaults | options)


def discard_producer(producer: KafkaProducer) -> None:
    """Close a producer at once. Its own `close` raises while sends are pending, and lets them go on."""
    producer._sender.force_close()
    producer._sender.join(_WIND_UP_SECONDS)
    with contextlib.suppress(KafkaError):
        producer.close(0)


def open_admin(config: KafkaConfig, **options: Any) -> KafkaAdminClient:
    return _open(KafkaAdminClient, config, options)


@contextlib.contextmanager
def explained(config: KafkaConfig) -> Iterator[None]:
    """Turns kafka-python's errors into a `BrokerError`."""
    try:
        yield
    except KafkaError as error:
        raise BrokerError(f"Kafka at {config.bootstrap_servers} {_complaint(config, error)}") from error


def _complaint(config: KafkaConfig, error: KafkaError) -> str:
    if isinstance(error, SaslAuthenticationFailedError):
        return f"refused the password of {config.sasl_username} ({config.sasl_mechanism})"
    if isinstance(error, AuthorizationError):
        return f"denied access: {error}. docs/security.md lists the ACLs that tidemine needs"
    return f"failed: {error}"


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Notes why the first connection fails. kafka-python retries every cause, and reports a time-out."""

    failure: Exception | None = None

    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        if self.bootstrapped:
            return super().get_connection(*arguments, **options)
        if isinstance(self.failure, _PERMANENT):
            raise self.failure
        connection = super().get_connection(*arguments, **options)
        connection.init_future.add_errback(self._note)
        return connection

    def _note(self, failure: Exception) -> None:
        if self.failure is None or "timed out" not in str(failure).lower():  # The last try is cut short.
            self.failure = failure

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        transport._sock_recv = partial(receive, transport._sock)
        return transport


def receive(source: socket.socket) -> tuple[bytes, Exception | None]:
    """What has arrived, or else why nothing will.

    kafka-python's own drops the bytes that come just before the end, such as the refusal of a password.
    """
    chunks, failure = [], None
    try:
        while chunk := source.recv(_CHUNK_BYTES):
            chunks.append(chunk)
        failure = KafkaConnectionError("socket disconnected")
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except OSError as error:
        failure = KafkaConnectionError(error)
    return b"".join(chunks), None if chunks else failure


def _open(client_class: Any, config: KafkaConfig, options: dict[str, Any]) -> Any:
    made: list[tuple[KafkaNetClient, _Connections]] = []

    def network(**settings: Any) -> KafkaNetClient:
        selector = NetworkSelector(**settings)
        connections = _Connections(selector, **settings)
        made.append((KafkaNetClient(selector, connections), connections))
        return made[0][0]

    defaults = {
        "bootstrap_servers": config.bootstrap_servers.split(","),
        "client_id": "tidemine",
        "bootstrap_timeout_ms": int(config.timeout_seconds * 1000),
        "reconnect_backoff_max_ms": 2000,
    }
    with explained(config):
        try:
            return client_class(kafka_client=network, **defaults | security_options(config) | options)
        except BaseException as error:
            for abandoned, connections in made:
                cause = _cause(connections.failure)
                abandoned.close()  # A constructor that fails leaves its thread and sockets behind.
                if isinstance(error, KafkaTimeoutError):
                    raise BrokerError(f"cannot reach Kafka at {config.bootstrap_servers}: {cause}") from error
            raise


def _cause(failure: Exception | None) -> str:
    text = re.sub(r"KafkaConnectionError: |\[SSL: \w+\] | \(_ssl.c:\d+\)", "", str(failure or "no answer"))
    hint = next(hint for pattern, hint in _HINTS.items() if re.search(pattern, text, re.IGNORECASE))
    return f"{text.rstrip('.')}; {hint}"
