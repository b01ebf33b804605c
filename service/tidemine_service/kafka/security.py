"""TLS and SASL options for kafka-python. Files are read for each new client, so they can be rotated."""

import contextlib
import logging
import ssl
from collections.abc import Iterator
from typing import Any

from tidemine.errors import SettingError
from tidemine_service.config.kafka import KafkaConfig


def security_options(config: KafkaConfig) -> dict[str, Any]:
    # Below INFO, kafka-python logs its options and the bytes of the SASL exchange.
    client_log = logging.getLogger("kafka")
    client_log.setLevel(max(client_log.getEffectiveLevel(), logging.INFO))
    options: dict[str, Any] = {"security_protocol": config.security_protocol}
    if config.uses_tls:
        options["ssl_context"] = _tls_context(config)
    if config.uses_sasl:
        options["sasl_mechanism"] = config.sasl_mechanism
        options["sasl_plain_username"] = config.sasl_username
        options["sasl_plain_password"] = _secret(config, "sasl_password")
    return options


def _tls_context(config: KafkaConfig) -> ssl.SSLContext:
    """Verifies the broker's certificate and host name. No setting turns that off."""
    with _reading(config, "ssl_cafile"):
        context = ssl.create_default_context(cafile=config.ssl_cafile)
    # Python 3.13 turns this on, and then rejects many private authorities, such as those with no key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if config.ssl_certfile:
        # Given no password at all, OpenSSL would ask for one on the terminal.
        password = _secret(config, "ssl_password")
        with _reading(config, "ssl_certfile", "ssl_keyfile"):
            context.load_cert_chain(config.ssl_certfile, config.ssl_keyfile, password)
    return context


def _secret(config: KafkaConfig, name: str) -> str:
    if path := getattr(config, f"{name}_file"):
        with _reading(config, f"{name}_file"):
            return str(path.read_text("utf-8-sig").rstrip("\r\n"))
    secret = getattr(config, name)
    return secret.get_secret_value() if secret else ""


@contextlib.contextmanager
def _reading(config: KafkaConfig, *names: str) -> Iterator[None]:
    """Turns a failure to use the files that these settings name into an error that quotes none of them."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        files = " and ".join(f"kafka.{name} ({path})" for name in names if (path := getattr(config, name)))
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        if isinstance(error, ssl.SSLError):
            cause = "it is not PEM, the key is not the certificate's, or ssl_password is missing or wrong"
        raise SettingError(f"cannot use {files}: {cause}") from None
