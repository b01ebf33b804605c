"""The read-only HTTP server, on a thread of its own."""

import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tidemine.errors import TidemineError
from tidemine_service.config.http import HttpConfig
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import STUCK_SECONDS
from tidemine_service.web.access import CLOSED, Access, bracketed
from tidemine_service.web.api import Api
from tidemine_service.web.openapi import description
from tidemine_service.web.responses import as_json, error
from tidemine_service.web.source import Source

_PAGE = Path(__file__).parent / "page"
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "private, no-cache"),
]
_MOST_CONNECTIONS = 512
_MOST_HEAD_BYTES = 1 << 16


class _LimitedHeads(HttpToolsProtocol):
    """Uvicorn's fast parser, which by itself would collect a request's URL and headers without end."""

    _unfinished_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._unfinished_bytes += len(data)
        super().data_received(data)
        if self._unfinished_bytes > _MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"a request may have at most {_MOST_HEAD_BYTES:,} bytes")

    def on_message_complete(self) -> None:
        self._unfinished_bytes = 0
        super().on_message_complete()


def _application(source: Source, api: Api) -> Starlette:
    monitor, described = source.monitor, cache(description)

    def metrics(_: Request) -> Response:
        return Response(generate_latest(monitor.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def health(_: Request) -> Response:
        if monitor.stuck:
            return PlainTextResponse(f"stuck: no poll for over {STUCK_SECONDS} s\n", 503)
        return PlainTextResponse("ok\n")

    async def readiness(_: Request) -> Response:
        text = ": ".join(filter(None, (monitor.state, monitor.detail)))
        return PlainTextResponse(f"{text}\n", 200 if monitor.ready else 503)

    async def unrouted(_: Request, fault: Exception) -> Response:
        assert isinstance(fault, HTTPException)
        return error(fault.status_code, f"{fault.detail.lower()}: /openapi.json lists the paths, all for GET")

    return Starlette(
        routes=[
            *api.routes(),
            Route("/metrics", metrics),
            Route("/healthz", health),
            Route("/readyz", readiness),
            Route("/status.json", lambda _: as_json(monitor.view() | {"is_file": source.is_file})),
            Route("/openapi.json", lambda _: as_json(described())),
            Mount("/", StaticFiles(directory=_PAGE, html=True)),
        ],
        exception_handlers={HTTPException: unrouted},
    )


def listen(config: HttpConfig, *, or_any_port: bool = False) -> socket.socket:
    host, port = config.host, config.port
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as fault:
        if or_any_port:
            return listen(config.model_copy(update={"port": 0}))
        raise TidemineError(
            f"cannot serve HTTP on {host}:{port}: {fault.strerror}. Choose another host or port"
        ) from None


@contextmanager
def serve(source: Source, config: HttpConfig, listener: socket.socket) -> Iterator[str]:
    """Serve until the block ends, and give the URL."""
    address, port = listener.getsockname()[:2]
    # Asyncio sets this only on sockets that it made. Without it, a kept-alive client waits 40 ms an answer.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, closing(Api(source)) as api:
        guarded = Access(_application(source, api), config, address)
        if guarded.is_closed:
            log.error("page_closed", cause=CLOSED)
        server = uvicorn.Server(
            uvicorn.Config(
                guarded,
                log_config=None,
                access_log=False,
                http=_LimitedHeads,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                headers=_HEADERS,
                limit_concurrency=_MOST_CONNECTIONS,
                timeout_graceful_shutdown=1,
            )
        )
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield f"http://{bracketed(config.host or address)}:{port}"
        finally:
            server.should_exit = True
            thread.join()
