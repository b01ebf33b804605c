"""Kafka clients with safe defaults, and failures that name the broker and the cause."""

import contextlib
import socket
import ssl
from collections.abc import Iterator
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import AuthorizationError, KafkaError, SaslAuthenticationFailedError
from kafka.net.compat import KafkaNetClient

from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.security import security_options

_PROBE_SECONDS = 2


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
    producer._sender.join(_PROBE_SECONDS)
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


def _open(client_class: Any, config: KafkaConfig, options: dict[str, Any]) -> Any:
    networks: list[KafkaNetClient] = []

    def network(**settings: Any) -> KafkaNetClient:
        networks.append(KafkaNetClient(**settings))
        return networks[-1]

    options = {
        "bootstrap_servers": config.bootstrap_servers.split(","),
        "client_id": "tidemine",
        "bootstrap_timeout_ms": int(config.timeout_seconds * 1000),
        "reconnect_backoff_max_ms": 2000,
        **security_options(config),
        **options,
    }
    with explained(config):
        try:
            return client_class(kafka_client=network, **options)
        except BaseException as error:
            # A constructor that fails leaves its thread and sockets behind, and callers retry for ever.
            for abandoned in networks:
                abandoned.close()
            if isinstance(error, KafkaError) and error.retriable:
                causes = [
                    _probe(server, options.get("ssl_context")) for server in options["bootstrap_servers"]
                ]
                cause = "; ".join(dict.fromkeys(causes))
                raise BrokerError(f"cannot reach Kafka at {config.bootstrap_servers}: {cause}") from error
            raise


def _probe(server: str, context: ssl.SSLContext | None) -> str:
    """Why a broker cannot be reached. kafka-python reports every cause as a time-out."""
    host, port = server.rsplit(":", 1) if ":" in server.rpartition("]")[2] else (server, "9092")
    host = host.strip("[]")
    try:
        with socket.create_connection((host, int(port)), _PROBE_SECONDS) as connection:
            if context:
                context.wrap_socket(connection, server_hostname=host).close()
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is not trusted ({error.verify_message}); check kafka.ssl_cafile"
    except ssl.SSLError as error:
        return (
            f"the TLS handshake failed ({error.reason}); check kafka.security_protocol and kafka.ssl_certfile"
        )
    except OSError as error:
        return str(error.strerror or error).lower()
    hint = " and, if it wants mutual TLS, kafka.ssl_certfile" if context else ""
    return f"it takes connections but does not answer; check kafka.security_protocol{hint}"
