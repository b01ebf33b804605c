"""Kafka clients with safe defaults, and failures that name the broker and the cause."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import AuthorizationError, KafkaError, KafkaTimeoutError, SaslAuthenticationFailedError

from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.internals import Consumer, Network
from tidemine_service.kafka.security import security_options
from tidemine_service.kafka.tokens import NoTokenError

C = TypeVar("C")

# The least is about as long as Kafka takes to replace a broker that has fallen silent.
_LEAST_REQUEST_SECONDS, _MOST_REQUEST_SECONDS = 10, 30
_HINTS = {
    "token endpoint": "check kafka.sasl_oauth_token_url",
    "AWS credentials": "check the role or profile",
    "verify failed": "check kafka.ssl_cafile, and that the certificate names this host",
    "refused|unreach|DNS|timed out|no answer": "check that it is running, and kafka.bootstrap_servers",
    "": "check kafka.security_protocol, and kafka.ssl_certfile for mutual TLS",
}


class BrokerError(ConnectionError):
    """The cluster cannot be reached, or refuses what was asked. The message is written for the user."""


def open_consumer(config: KafkaConfig, **options: Any) -> Consumer:
    """A consumer of raw bytes that reads only what was committed, and commits nothing by itself."""
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "metrics_enabled": False,
        "request_timeout_ms": _request_timeout_ms(config),
    }
    return _open(Consumer, config, defaults | options)


def open_producer(config: KafkaConfig, **options: Any) -> KafkaProducer:
    """A producer whose retries neither repeat nor reorder. `flush` hides failures: check every future."""
    defaults = {
        "enable_idempotence": True,
        "compression_type": None if config.compression == "none" else config.compression,
        "batch_size": min(256 * 1024, config.max_message_bytes),
        "linger_ms": 5,
        "max_request_size": config.max_batch_bytes,
        "metrics_enabled": False,
        "request_timeout_ms": _request_timeout_ms(config),
    }
    return _open(KafkaProducer, config, defaults | options)


def open_admin(config: KafkaConfig, **options: Any) -> KafkaAdminClient:
    return _open(KafkaAdminClient, config, options)


def is_denial(error: BaseException) -> bool:
    """Tells a cluster that says no, which stops the service, from one that is away, which it waits for."""
    denials = (AuthorizationError, SaslAuthenticationFailedError)
    return isinstance(error, denials) or isinstance(error.__cause__, denials)


@contextlib.contextmanager
def explained(config: KafkaConfig) -> Iterator[None]:
    """Turns kafka-python's errors into a `BrokerError`."""
    try:
        yield
    except KafkaError as error:
        raise BrokerError(f"Kafka at {config.bootstrap_servers} {_complaint(config, error)}") from error


def _complaint(config: KafkaConfig, error: KafkaError) -> str:
    if isinstance(error, NoTokenError):
        return f"needs a token, but {error.args[0]}"
    if isinstance(error, SaslAuthenticationFailedError) and config.sasl_aws_region:
        return f"refused the AWS identity: {error.args[0]}"
    if isinstance(error, SaslAuthenticationFailedError) and config.sasl_oauth_token_url:
        return f"refused the token of {config.sasl_username}; check kafka.sasl_oauth_scope and its extensions"
    if isinstance(error, SaslAuthenticationFailedError):
        return f"refused the password of {config.sasl_username} ({config.sasl_mechanism})"
    if isinstance(error, AuthorizationError):
        return f"denied access: {error}. docs/security.md lists the ACLs that tidemine needs"
    return f"failed: {error}"


def _open(client_class: type[C], config: KafkaConfig, options: dict[str, Any]) -> C:
    made: list[Network] = []

    def network(**settings: Any) -> Network:
        made.append(Network(**settings))
        return made[0]

    defaults = {
        "kafka_client": network,
        "bootstrap_servers": config.bootstrap_servers.split(","),
        "client_id": "tidemine",
        "bootstrap_timeout_ms": int(config.timeout_seconds * 1000),
        "reconnect_backoff_max_ms": 1000,
    }
    with explained(config):
        try:
            return client_class(**defaults | security_options(config) | options)
        except BaseException as error:
            for abandoned in made:
                cause = _cause(abandoned.bootstrap_failure)
                abandoned.close()  # A constructor that fails leaves its thread and sockets behind.
                if isinstance(error, KafkaTimeoutError):
                    raise BrokerError(f"cannot reach Kafka at {config.bootstrap_servers}: {cause}") from error
            raise


def _request_timeout_ms(config: KafkaConfig) -> int:
    return int(min(max(config.timeout_seconds, _LEAST_REQUEST_SECONDS), _MOST_REQUEST_SECONDS) * 1000)


def _cause(failure: Exception | None) -> str:
    text = re.sub(r"KafkaConnectionError: |\[SSL: \w+\] | \(_ssl.c:\d+\)", "", str(failure or "no answer"))
    hint = next(hint for pattern, hint in _HINTS.items() if re.search(pattern, text, re.IGNORECASE))
    return f"{text.rstrip('.')}; {hint}"
