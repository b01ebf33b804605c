"""Who may read the sales. Metrics and the health checks hold none, and are open to all."""

import binascii
import hashlib
import hmac
import ipaddress
from base64 import b64decode
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tidemine_service.config.http import HttpConfig
from tidemine_service.web.responses import error

OPEN_PATHS = ("/metrics", "/healthz", "/readyz")
CLOSED = "off loopback, the page and the paths need http.token (TIDEMINE_HTTP__TOKEN), or http.public"
_LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def bracketed(host: str) -> str:
    """A host as a URL writes it."""
    return f"[{host}]" if ":" in host else host


class Access:
    """Middleware that refuses every other path unless the configuration allows the request."""

    def __init__(self, app: ASGIApp, config: HttpConfig, address: str) -> None:
        """`address` is the one that the server listens on."""
        self._app = app
        self._token = config.token and _digest(config.token.get_secret_value().encode())
        self.is_closed = not (is_loopback(address) or config.token or config.public)
        # Under another name, a web site could point its own name at this machine, and read the answers.
        names = [*_LOCAL_NAMES, bracketed(config.host), *(config.allowed_hosts or ())]
        self._hosts = (
            {name.lower() for name in names} if is_loopback(address) or config.allowed_hosts else None
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["path"] in OPEN_PATHS else self._refusal(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        if self.is_closed:
            return error(403, CLOSED)
        if self._hosts is not None and _without_port(headers.get("host", "")) not in self._hosts:
            return error(400, "this host name is not one of http.allowed_hosts")
        if self._token and not hmac.compare_digest(_digest(_offered(headers)), self._token):
            refusal = error(401, "send http.token as a bearer token; in a browser, give it as the password")
            for scheme in ("Bearer", "Basic"):
                refusal.headers.append("WWW-Authenticate", f'{scheme} realm="tidemine"')
            return refusal
        # Another site's page cannot read an answer, but could keep the searches busy. Its links still work.
        if headers.get("sec-fetch-site") == "cross-site" and headers.get("sec-fetch-mode") != "navigate":
            return error(403, "pages of other sites may not ask")
        return None


def _digest(token: bytes) -> bytes:
    """Digests are all as long, so comparing them does not show the token's length either."""
    return hashlib.sha256(token).digest()


def _offered(headers: Headers) -> bytes:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, credentials = headers.get("authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(binascii.Error):
            return b64decode(credentials).partition(b":")[2]
    return credentials.strip() if scheme.lower() == b"bearer" else b""


def _without_port(host: str) -> str:
    return (host if host.endswith("]") else host.rsplit(":", 1)[0]).lower()
