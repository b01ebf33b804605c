"""The shop's stream, sent to a real service's input topic."""

from collections.abc import Iterable
from pathlib import Path

from tidemine.output.describe import counted
from tidemine_service.cli.terminal import say
from tidemine_service.config import load_config
from tidemine_service.demo.shop import Event
from tidemine_service.kafka.sending import sending


def publish(chunks: Iterable[list[Event]], path: Path) -> None:
    config = load_config(path)
    with sending(config, config.input) as sender:
        say(f"Sending sales to {config.input}.")
        for chunk in chunks:
            sender.send(chunk)
    say(f"Sent {counted(sender.delivered, 'event')}.")
