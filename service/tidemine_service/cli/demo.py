"""`tidemine demo`"""

import math
import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from tidemine.errors import SettingError
from tidemine_service.cli.page_flags import Host, Port, Public, http_config
from tidemine_service.cli.terminal import say

_TO_KAFKA = "Sending to Kafka"


def command(
    seconds: Annotated[
        float, typer.Option(min=0, metavar="X", help="How long to run; 0 runs until stopped.")
    ] = 20,
    rate: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="Sales a second.")] = 2000,
    host: Host = "127.0.0.1",
    port: Port = None,
    public: Public = False,
    send: Annotated[
        bool,
        typer.Option("--send", help="Publish the sales instead of mining them.", rich_help_panel=_TO_KAFKA),
    ] = False,
    path: Annotated[
        Path | None,
        typer.Option(
            "--config", "-c", metavar="FILE", help="The service to send them to.", rich_help_panel=_TO_KAFKA
        ),
    ] = None,
) -> None:
    """Run the service's pipeline on a generated shop, with no broker, and watch its bundles drift.

    Breakfast gives way to berries, then to barbecues, and so on round the year.
    The page is served while it runs.
    """
    from tidemine_service.demo.shop import paced, sales

    if send != (path is not None):
        raise SettingError("--send and --config go together: the demo's own miners need no configuration")
    if not math.isfinite(seconds * rate):
        raise SettingError(f"--seconds must be a finite number, not {seconds}")
    # As a container's first process it would otherwise ignore the request to stop.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    chunks = paced(sales(), rate, seconds)
    if path is None:
        from tidemine.warm_up import warm_up
        from tidemine_service.cli.progress import announcing_compilation
        from tidemine_service.demo.local import CONFIG, play
        from tidemine_service.web import listen

        http = http_config(host, port, public)
        listener = listen(http, or_any_port=port is None)
        with announcing_compilation():
            for miner in CONFIG.miners.values():
                warm_up(miner.settings.algorithm)
        play(chunks, http, listener)
        say("\nTo keep it running: tidemine demo --seconds 0")
        say("For your own sales: tidemine bundles FILE, or tidemine explore FILE")
    else:
        _publish(chunks, path)


def _publish(chunks: Iterable[list[tuple[bytes, bytes]]], path: Path) -> None:
    from tidemine.output.describe import counted
    from tidemine_service.config import load_config
    from tidemine_service.kafka.sending import sending

    config = load_config(path)
    with sending(config, config.input) as sender:
        say(f"Sending sales to {config.input}.")
        for chunk in chunks:
            sender.send(chunk)
    say(f"Sent {counted(sender.delivered, 'event')}.")
