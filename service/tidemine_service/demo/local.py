"""The service's own pipeline on the shop's stream, in memory."""

import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing

from rich.console import Console, Group
from rich.live import Live

from tidemine_service.config import Config
from tidemine_service.config.http import HttpConfig
from tidemine_service.demo.screen import Screen
from tidemine_service.demo.shop import CATALOGUE, Event
from tidemine_service.pipeline.memory import MemoryService
from tidemine_service.telemetry.logs import configure
from tidemine_service.telemetry.monitor import Monitor, State
from tidemine_service.web import Source, held_by, serve

_LIVE_SECONDS, _PRINTED_SECONDS = 0.5, 6
_SHARED = {"catalogue": CATALOGUE, "min_affinity": 2, "window_batches": 10, "every_seconds": 1}
CONFIG = Config.model_validate(
    {
        "name": "demo",
        "miners": {
            "baskets": {"algorithm": "hui", "batch_size": 500, "distinct": True, "top_k": 10, **_SHARED},
            "stores": {"algorithm": "uds-fim", "batch_size": 200, "per_key": True, "min_confidence": 0.5}
            | _SHARED,
        },
    }
)


def play(chunks: Iterable[list[Event]], http: HttpConfig, listener: socket.socket) -> None:
    """Mine the events as they come. A terminal is redrawn in place; a pipe gets a table now and then."""
    configure("error")
    console, screen, sales = Console(highlight=False), Screen(), 0
    monitor = Monitor(CONFIG.name, CONFIG.miner_settings)
    with ExitStack() as stack:
        service = stack.enter_context(closing(MemoryService(CONFIG, monitor)))
        monitor.enter(State.RUNNING)
        url = stack.enter_context(serve(Source(monitor, lambda: held_by(service.pipeline)), http, listener))
        console.print(f"The page is at {url}", markup=False)

        def frame() -> Group:
            window = service.pipeline.view.snapshot("baskets")
            assert window is not None
            return screen.frame(window.mine(), sales)

        live = stack.enter_context(Live(console=console, auto_refresh=False))
        show = live.update if console.is_interactive else console.print
        pause, shown = _LIVE_SECONDS if console.is_interactive else _PRINTED_SECONDS, time.monotonic()
        for chunk in chunks:
            if time.monotonic() - shown > pause:
                show(frame())
                live.refresh()
                shown = time.monotonic()
            for key, value in chunk:
                service.send(value, key)
            sales += len(chunk)
            service.step()
            service.take()
        service.settle()
        show(frame())
