"""TLS and SASL options for kafka-python. Files are read for each new client, so they can be rotated."""

import contextlib
import logging
import ssl
from collections.abc import Iterator
from typing import Any

from tidemine.errors import SettingError
from tidemine_service.clock import Clock
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.tokens import Token, Tokens, fetch_oauth_token, msk_signer

_TOKENS: dict[tuple[str, str], Tokens] = {}


def security_options(config: KafkaConfig) -> dict[str, Any]:
    # Below INFO, kafka-python logs its options and the bytes of the SASL exchange.
    client_log = logging.getLogger("kafka")
    client_log.setLevel(max(client_log.getEffectiveLevel(), logging.INFO))
    options: dict[str, Any] = {"security_protocol": config.security_protocol}
    if config.uses_tls:
        options["ssl_context"] = _tls_context(config)
    if config.sasl_mechanism in ("OAUTHBEARER", "AWS_MSK_IAM"):
        options |= {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": _tokens(config)}
    elif config.uses_sasl:
        options["sasl_mechanism"] = config.sasl_mechanism
        options["sasl_plain_username"] = config.sasl_username
        options["sasl_plain_password"] = _secret(config, "sasl_password")
    return options


def _tokens(config: KafkaConfig) -> Tokens:
    """One source for all clients with these settings."""
    identity, clock = (config.model_dump_json(), _secret(config, "sasl_password")), Clock()
    if identity not in _TOKENS:
        if config.sasl_aws_region:
            fetch = msk_signer(config.sasl_aws_region, clock)
        else:
            tls = _trusting(config, "sasl_oauth_cafile")

            def fetch() -> Token:
                return fetch_oauth_token(config, _secret(config, "sasl_password"), tls)

        _TOKENS[identity] = Tokens(fetch, config.sasl_oauth_extensions or {}, clock)
    return _TOKENS[identity]


def _trusting(config: KafkaConfig, cafile: str) -> ssl.SSLContext:
    """Verifies the peer's certificate and host name. No setting turns that off."""
    with _reading(config, cafile):
        context = ssl.create_default_context(cafile=getattr(config, cafile))
    # Python 3.13 turns this on, and then rejects many private authorities, such as those with no key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _tls_context(config: KafkaConfig) -> ssl.SSLContext:
    context = _trusting(config, "ssl_cafile")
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
