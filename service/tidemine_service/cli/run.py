"""`tidemine run`: the service."""

import signal
import threading

from tidemine_service.cli.flags import Config


def command(config: Config) -> None:
    """Run the service until SIGTERM or Ctrl-C, which commit what is due and exit with status 0.

    SIGHUP reads the miners' catalogue files again.
    """
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # Setting an event takes a lock that the interrupted code may hold.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    reloads: list[int] = []
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda number, _: reloads.append(number))

    from tidemine_service.config import load_config
    from tidemine_service.telemetry import logs

    loaded = load_config(config)
    logs.configure(loaded.log_level)

    from tidemine_service.kafka.peers import Peers
    from tidemine_service.kafka.runtime import Runtime
    from tidemine_service.telemetry.monitor import Monitor
    from tidemine_service.web import Source, held_by, listen, serve

    monitor = Monitor(loaded.name, loaded.miner_settings)
    runtime = Runtime(loaded, monitor)
    source = Source(monitor, lambda: held_by(runtime.pipeline), Peers(loaded).addresses)
    with serve(source, loaded.http, listen(loaded.http)) as url:
        logs.log.info(
            "started", name=loaded.name, input=",".join(loaded.inputs), miners=list(loaded.miners), page=url
        )
        runtime.run(stop, reloads)
