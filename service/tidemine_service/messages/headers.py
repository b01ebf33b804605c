"""The headers that the service puts on events that it sends on: rekeyed ones, and replayed dead letters."""

import re
from typing import NamedTuple

ORIGIN = "tidemine_origin"
"""Where a rekeyed message was read, as TOPIC/PARTITION@OFFSET."""


class Origin(NamedTuple):
    topic: str
    partition: int
    offset: int


def parse_origin(text: bytes) -> Origin | None:
    found = re.fullmatch(rb"([\w.-]{1,249})/(\d{1,9})@(\d{1,19})", text)
    return Origin(found[1].decode(), int(found[2]), int(found[3])) if found else None
