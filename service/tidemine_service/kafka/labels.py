"""Passing a file's labels on to the service, as rows of `catalogue_topic`."""

import threading
from collections.abc import Mapping

import orjson
from kafka import TopicPartition

from tidemine.model.catalogue import item_name
from tidemine_service.config import Config
from tidemine_service.ingest.keys import key_text
from tidemine_service.kafka.connection import explained
from tidemine_service.kafka.sending import sending
from tidemine_service.kafka.store import read_state


def send_labels(config: Config, topic: str, labels: Mapping[str, str]) -> int | None:
    """Add a row for each item that has none, since a record would replace the whole row. Returns how many.

    Returns None, and adds nothing, if the topic's rows are not plain JSON: its other readers would fail.
    """
    with sending(config, topic) as sender, explained(config.kafka):
        rows: dict[bytes, bytes] = {}
        for number in range(sender.partitions):
            rows |= read_state(config, TopicPartition(topic, number), threading.Event(), is_fenced=False)
        if not all(value.lstrip().startswith(b"{") for value in rows.values()):
            return None
        listed = {item_name(key_text(key)) for key in rows if key}
        new = {item: label for item, label in labels.items() if item not in listed}
        sender.send((item.encode(), orjson.dumps({"label": label})) for item, label in new.items())
    return len(new)
