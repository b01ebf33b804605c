"""`tidemine send`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidemine.errors import InputError
from tidemine_service.cli import flags
from tidemine_service.cli.terminal import say

if TYPE_CHECKING:
    from tidemine.model.transactions import Transactions
    from tidemine_service.config import Config

_AT_ONCE = 5000
_Messages = list[tuple[bytes | None, bytes]]


@flags.file_flags
def command(
    file: Annotated[Path, typer.Argument(help="Any file that `tidemine mine` reads.")],
    path: flags.Config,
    prices: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Prices to write into the lines that have none.")
    ] = None,
    labels: Annotated[
        bool, typer.Option(help="Add the file's labels to catalogue_topic, for items that have no row there.")
    ] = True,
    *,
    reading: dict[str, Any],
) -> None:
    """Publish a file's transactions as events, in order and with their keys.

    The whole file is checked first: if one transaction would be refused, nothing is sent.
    """
    from tidemine.files import read, read_prices
    from tidemine_service.config import load_config

    config = load_config(path)
    transactions = read(file, report=say, **reading)
    if prices:
        transactions = _priced(
            transactions, read_prices(prices, items=transactions.items, **flags.spelling_of(reading))
        )
    starts = range(0, len(transactions), _AT_ONCE)
    runs = [_messages(transactions[start : start + _AT_ONCE], start, config) for start in starts]
    if labels:
        _pass_on_labels(transactions, config)
    _publish(runs, config)


def _priced(transactions: "Transactions", table: dict[str, float]) -> "Transactions":
    from dataclasses import replace

    import numpy as np

    listed = np.array([table.get(item, np.nan) for item in transactions.items])[transactions.codes]
    own = transactions.prices
    return replace(transactions, prices=listed if own is None else np.where(np.isnan(own), listed, own))


def _messages(transactions: "Transactions", start: int, config: "Config") -> _Messages:
    from tidemine.errors import Rejection
    from tidemine.events import decode_events, encode_events

    values = encode_events(transactions, config.events)
    keys = [None] * len(values) if transactions.keys is None else transactions.keys.tolist()
    _, rejections = decode_events(values, config.events)
    too_large = "the event is larger than kafka.max_message_bytes"
    most = config.kafka.max_message_bytes
    rejections += [
        Rejection(position, "limit", too_large) for position, value in enumerate(values) if len(value) > most
    ]
    if rejections:
        first = min(rejections)
        place = transactions.place(first.position + (start if transactions.places is None else 0))
        raise InputError(f"{place}: {first.message}. Nothing was sent")
    return [(None if key is None else key.encode(), value) for key, value in zip(keys, values, strict=True)]


def _pass_on_labels(transactions: "Transactions", config: "Config") -> None:
    """Events carry no labels. A row in the topic would hide the label in a miner's own catalogue."""
    from tidemine_service.kafka.labels import send_labels

    catalogues = [miner.settings.catalogue for miner in config.miners.values()]
    known = {item for catalogue in catalogues if catalogue for item in catalogue.labels}
    labels = {item: label for item, label in transactions.labels.items() if item not in known}
    if not labels:
        return
    if (topic := config.catalogue_topic) is None:
        say("The file has labels for its items. Set catalogue_topic to pass them on to the service.")
    elif (count := send_labels(config, topic, labels)) is None:
        say(f"No labels were sent, as the rows of {topic} are not plain JSON.")
    else:
        say(f"Sent {count:,} new label{'s' * (count != 1)} to {topic}.")


def _publish(runs: list[_Messages], config: "Config") -> None:
    from tidemine_service.cli.progress import progress_bar
    from tidemine_service.kafka.sending import sending

    total = sum(map(len, runs))
    with sending(config, config.input) as sender, progress_bar("Sending") as advance:
        try:
            for messages in runs:
                sender.send(messages)
                advance(sender.delivered / total)
            sender.wait()
        except BaseException:
            say(f"Stopped. The first {sender.delivered:,} of {total:,} events arrived; some more may have.")
            raise
    say(f"Sent {total:,} event{'s' * (total != 1)} to {config.input}.")
    if sender.partitions > 1 and len({key for messages in runs for key, _ in messages}) > 1:
        say(f"The topic has {sender.partitions} partitions, so Kafka keeps only each key's events in order.")
