"""Bearer tokens for SASL OAUTHBEARER: by OAuth's client credentials, or signed for Amazon MSK."""

import base64
import http.client
import re
import ssl
import threading
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote_plus, urlencode

import msgspec
from kafka.errors import KafkaConnectionError, SaslAuthenticationFailedError
from kafka.net.sasl.oauth import AbstractTokenProvider

from tidemine.errors import SettingError
from tidemine_service.clock import Clock
from tidemine_service.config.kafka import KafkaConfig

# The client logs in again at 85% or more of what is left, and must get a new token by then.
_RENEW_AT = 0.8
_MOST_ANSWER_BYTES = 1 << 20


class NoTokenError(SaslAuthenticationFailedError):  # type: ignore[misc]
    """The credentials were refused, or are missing. Its argument is written for the user."""


class Token(NamedTuple):
    text: str
    seconds: float


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Shares one token among all connections, until most of its life is over."""

    def __init__(self, fetch: Callable[[], Token], extensions: Mapping[str, str], clock: Clock) -> None:
        self._fetch, self._extensions, self._clock = fetch, dict(extensions), clock
        self._lock = threading.Lock()
        self._token, self._fetched_at = Token("", 0), clock.monotonic()

    def token(self) -> str:
        with self._lock:
            now = self._clock.monotonic()
            if now - self._fetched_at >= _RENEW_AT * self._token.seconds:
                try:
                    self._token, self._fetched_at = self._fetch(), now
                except KafkaConnectionError:
                    if self._clock.monotonic() - self._fetched_at >= self._token.seconds:
                        raise
            return self._token.text

    def extensions(self) -> dict[str, str]:
        return self._extensions


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class _Denial(msgspec.Struct):
    error: str


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the secret along."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def fetch_oauth_token(config: KafkaConfig, secret: str, tls: ssl.SSLContext) -> Token:
    """The client credentials grant of RFC 6749."""
    url, client = str(config.sasl_oauth_token_url), str(config.sasl_username)
    form = {"grant_type": "client_credentials", "scope": config.sasl_oauth_scope}
    login = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
    request = urllib.request.Request(
        url,
        urlencode({name: value for name, value in form.items() if value}).encode(),
        {"Authorization": f"Basic {login}", "Accept": "application/json"},
    )
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=tls))
    try:
        with opener.open(request, timeout=config.timeout_seconds) as answer:
            grant = msgspec.json.decode(answer.read(_MOST_ANSWER_BYTES), type=_Grant, strict=False)
    except urllib.error.HTTPError as error:
        with error:
            if error.code in (400, 401, 403):
                raise NoTokenError(
                    f"the token endpoint {url} refused client {client}: {_code(error)}"
                ) from None
        raise KafkaConnectionError(f"the token endpoint {url} answered with status {error.code}") from None
    except (OSError, http.client.HTTPException) as error:
        raise KafkaConnectionError(
            f"the token endpoint {url} failed: {getattr(error, 'reason', error)}"
        ) from None
    except msgspec.DecodeError:
        raise KafkaConnectionError(f"the token endpoint {url} answered with no access_token") from None
    return Token(grant.access_token, grant.expires_in)


def _code(error: urllib.error.HTTPError) -> str:
    """Only the standard's one word is repeated, since a server may echo what it was sent."""
    try:
        code = msgspec.json.decode(error.read(_MOST_ANSWER_BYTES), type=_Denial).error
    except (OSError, msgspec.DecodeError):
        code = ""
    return (
        code if re.fullmatch(r"(invalid|unauthorized|unsupported)_[a-z_]+", code) else f"status {error.code}"
    )


def msk_signer(region: str, clock: Clock) -> Callable[[], Token]:
    """Signs with the credentials that AWS's own tools would find."""
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise SettingError("AWS_MSK_IAM needs an extra: pip install '.[msk]' in a clone") from None

    def sign() -> Token:
        try:
            text, expires_ms = generate_auth_token(region)
        except AttributeError:  # How the signer reports that it found none.
            raise NoTokenError(
                "there are no AWS credentials in the environment, a profile or a role"
            ) from None
        except (BotoCoreError, ClientError) as error:
            raise KafkaConnectionError(f"getting AWS credentials for a token failed: {error}") from None
        return Token(text, expires_ms / 1000 - clock.wall())

    return sign
