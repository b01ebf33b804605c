"""The headers that the service puts on events that it sends on: rekeyed ones, and replayed dead letters."""

import re
from typing import NamedTuple

ORIGIN = "tidemine_origin"
"""Where a rekeyed message was read, as TOPIC/PARTITION@OFFSET."""
REPLAY = "tidemine_replay"
"""Marks a replayed dead letter, and says whom it is for."""


class Origin(NamedTuple):
    topic: str
    partition: int
    offset: int


def parse_origin(text: bytes) -> Origin | None:
    found = re.fullmatch(rb"([\w.-]{1,249})/(\d{1,9})@(\d{1,19})", text)
    return Origin(found[1].decode(), int(found[2]), int(found[3])) if found else None


class Replay(NamedTuple):
    service: str
    miners: tuple[str, ...]
    """Those that rejected the event. Empty if none could read it."""
    sent_at: int
    """The original's Kafka time, in Unix milliseconds."""
    rejected_at: int

    def encode(self) -> bytes:
        return f"{self.service};{','.join(self.miners)};{self.sent_at};{self.rejected_at}".encode()


def parse_replay(text: bytes) -> Replay | None:
    found = re.fullmatch(rb"([\w.-]+);([\w.,-]*);(-?\d{1,18});(-?\d{1,18})", text)
    if found is None:
        return None
    miners = tuple(found[2].decode().split(",")) if found[2] else ()
    return Replay(found[1].decode(), miners, int(found[3]), int(found[4]))
