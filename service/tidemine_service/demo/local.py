"""The service's own pipeline on the shop's stream, in memory."""

import time
from collections.abc import Iterable
from contextlib import ExitStack, closing

from rich.console import Console
from rich.live import Live

from tidemine.errors import TidemineError
from tidemine_service.config import Config
from tidemine_service.demo.screen import frame
from tidemine_service.demo.shop import Event
from tidemine_service.pipeline.memory import MemoryService
from tidemine_service.telemetry.logs import configure
from tidemine_service.telemetry.monitor import Monitor, State
from tidemine_service.web import serve

_LIVE_SECONDS, _PRINTED_SECONDS = 0.25, 6
_QUERY = {"top_k": 100, "min_length": 2, "every_seconds": 1}
CONFIG = Config.model_validate(
    {
        "name": "demo",
        "miners": {
            "baskets": {"algorithm": "shau", "batch_size": 500, "window_batches": 10, **_QUERY},
            "stores": {"algorithm": "uds-fim", "batch_size": 200, "decay": 0.85, "per_key": True, **_QUERY},
        },
    }
)


def _serve(stack: ExitStack, monitor: Monitor, host: str, port: int | None) -> str:
    try:
        return stack.enter_context(serve(monitor, host, CONFIG.http.port if port is None else port))
    except TidemineError:
        if port is not None:
            raise
        # A service may be running beside the demo.
        return stack.enter_context(serve(monitor, host, 0))


def play(chunks: Iterable[list[Event]], host: str, port: int | None) -> None:
    """Mine the events as they come. A terminal is redrawn in place; a pipe gets a table now and then."""
    configure("error")
    console = Console(highlight=False)
    monitor = Monitor(CONFIG.name, {name: miner.settings for name, miner in CONFIG.miners.items()})
    with ExitStack() as stack:
        console.print(f"The live page is at {_serve(stack, monitor, host, port)}", markup=False)
        service = stack.enter_context(closing(MemoryService(CONFIG, monitor)))
        monitor.enter(State.RUNNING)
        live = stack.enter_context(Live(console=console, auto_refresh=False))
        show = live.update if console.is_interactive else console.print
        pause, shown = _LIVE_SECONDS if console.is_interactive else _PRINTED_SECONDS, time.monotonic()
        for chunk in chunks:
            if time.monotonic() - shown > pause:
                show(frame(monitor.view()))
                live.refresh()
                shown = time.monotonic()
            for key, value in chunk:
                service.send(value, key)
            service.step()
            service.take()
        service.settle()
        show(frame(monitor.view()))
