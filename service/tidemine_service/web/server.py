"""The read-only HTTP server: /metrics, /healthz, /readyz and the live page."""

import ipaddress
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tidemine.errors import TidemineError
from tidemine_service.telemetry.monitor import STUCK_SECONDS, Monitor

_PAGE = Path(__file__).parent / "page"
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-cache"),
]
_MOST_CONNECTIONS = 256


def _application(monitor: Monitor, page_hosts: list[str]) -> Starlette:
    def metrics(_: Request) -> Response:
        return Response(generate_latest(monitor.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def health(_: Request) -> Response:
        if monitor.stuck:
            return PlainTextResponse(f"stuck: no poll for over {STUCK_SECONDS} s\n", 503)
        return PlainTextResponse("ok\n")

    async def readiness(_: Request) -> Response:
        text = ": ".join(filter(None, (monitor.state, monitor.detail)))
        return PlainTextResponse(f"{text}\n", 200 if monitor.ready else 503)

    def status(_: Request) -> Response:
        return Response(orjson.dumps(monitor.view()), media_type="application/json")

    known_hosts = [Middleware(TrustedHostMiddleware, allowed_hosts=page_hosts)]
    return Starlette(
        routes=[
            Route("/metrics", metrics),
            Route("/healthz", health),
            Route("/readyz", readiness),
            Route("/status.json", status, middleware=known_hosts),
            Mount("/", StaticFiles(directory=_PAGE, html=True)),
        ]
    )


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise TidemineError(
            f"cannot serve HTTP on {host}:{port}: {error.strerror}. Choose another host or port"
        ) from None


@contextmanager
def serve(monitor: Monitor, host: str, port: int) -> Iterator[str]:
    """Serve on a thread of its own until the block ends, and give the URL. Port 0 takes a free one."""
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        name = f"[{host}]" if ":" in host else host or address
        # On loopback, another host name means that a web site has pointed its own name here to read the page.
        is_private = ipaddress.ip_address(address).is_loopback
        page_hosts = [name, "localhost", "127.0.0.1", "[::1]"] if is_private else ["*"]
        config = uvicorn.Config(
            _application(monitor, page_hosts),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            headers=_HEADERS,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield f"http://{name}:{port}"
        finally:
            server.should_exit = True
            thread.join()
