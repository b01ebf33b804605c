"""`tidemine explore`: the page and the HTTP paths, on a file."""

import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidemine.errors import Message, SettingError, option
from tidemine.settings import Settings
from tidemine_service.cli.flags import file_flags, setting_flags
from tidemine_service.cli.inputs import check_prices, has_prices, load
from tidemine_service.cli.page_flags import Host, Port, Public, http_config
from tidemine_service.cli.progress import announcing_compilation, progress_bar
from tidemine_service.cli.terminal import say

if TYPE_CHECKING:
    from tidemine.miner import Miner
    from tidemine.model.transactions import Transactions

_DAY = 86_400
_LEAST_BATCHES = 20
_WINDOW_SETTINGS = {"batch_size", "batch_seconds", "window_batches", "decay", "reinduction"}


@setting_flags
@file_flags
def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The file.")],
    settings: dict[str, Any],
    reading: dict[str, Any],
    host: Host = "127.0.0.1",
    port: Port = None,
    public: Public = False,
) -> None:
    """Serve the page and the HTTP paths for a file, until Ctrl-C.

    The algorithm is hui if there are prices, else uds-fim. A file with keys can also be seen by store.
    """
    from tidemine_service.queries.runner import QueryRunner
    from tidemine_service.telemetry.logs import configure
    from tidemine_service.telemetry.monitor import Monitor, State
    from tidemine_service.web import Source, listen, serve
    from tidemine_service.web.source import FinishedWindows, Held

    configure("error")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    http = http_config(host, port, public)
    with announcing_compilation(), listen(http, or_any_port=port is None) as listener:
        miners = _filled_miners(*load(file, settings, reading))
        monitor = Monitor(Path(file).name, {name: miner.settings for name, miner in miners.items()})
        monitor.enter(State.RUNNING)
        held = Held(FinishedWindows(miners), QueryRunner(miners, monitor))
        with serve(Source(monitor, lambda: held, is_file=True), http, listener) as url:
            print(f"The page is at {url}", flush=True)
            try:
                threading.Event().wait()
            except KeyboardInterrupt:
                pass
            finally:
                held.runner.close()


def _filled_miners(transactions: "Transactions", stated: dict[str, Any]) -> dict[str, "Miner"]:
    from tidemine.miner import Miner

    stated = {"algorithm": "hui" if has_prices(transactions, stated) else "uds-fim"} | stated
    settings = Settings.of(**stated)
    check_prices(transactions, stated, settings)
    if not stated.keys() & _WINDOW_SETTINGS and not settings.measure.raises_threshold:
        stated |= _batches_to_compare(transactions)
    keys = set() if transactions.keys is None else set(transactions.keys.tolist())
    if settings.per_key and not keys:
        raise SettingError(
            Message.of("{} needs keys: name their column with {}", option("per_key"), option("key_column"))
        )
    per_key = {"all": False} if not settings.per_key else {}
    if settings.per_key or 1 < len(keys) <= settings.max_keys:
        per_key["by-key"] = True
    miners = {name: Miner(Settings.of(**stated), per_key=is_keyed) for name, is_keyed in per_key.items()}
    with progress_bar("Loading"):
        for miner in miners.values():
            miner.extend(transactions)
    for remark in next(iter(miners.values())).remarks:
        say(remark)
    return miners


def _batches_to_compare(transactions: "Transactions") -> dict[str, int]:
    """Days, so that "recent" goes by date in any order of rows; else small enough batches to have several."""
    import numpy as np

    times = transactions.times
    if times is not None and len(times) and np.ptp(times) >= _LEAST_BATCHES * _DAY:
        return {"batch_seconds": _DAY}
    return {"batch_size": min(1000, max(1, len(transactions) // _LEAST_BATCHES))}
