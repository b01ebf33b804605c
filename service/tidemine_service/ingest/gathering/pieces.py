"""What one message adds to a transaction: a line, or the bands that a reading may lie in."""

from bisect import bisect_right
from itertools import pairwise
from math import erf, sqrt
from typing import NamedTuple

import msgspec

from tidemine.events import (
    EventMapping,
    explain,
    parse_timestamp,
    strip_registry_header,
)
from tidemine_service.config.gather import Bands, GatherConfig

_LINE_FIELDS = ("item", "quantity", "price", "amount", "probability")
_PLACES = 4


class RefusedError(Exception):
    """A message that cannot be gathered. Its arguments are a refusal's reason and message."""


class Piece(NamedTuple):
    id: str | None
    time: float | None
    line: bytes | None
    """A line of a standard event, as JSON; None for a reading."""
    bands: dict[str, float]
    """A reading's items, with their probabilities."""


def band_probabilities(bands: Bands, value: float, error: float) -> dict[str, float]:
    """The chance that the true value lies in each band, if it is normal around the reading."""
    if error == 0:
        return {bands.names[bisect_right(bands.edges, value)]: 1.0}
    below = [0.0, *((1 + erf((edge - value) / (error * sqrt(2)))) / 2 for edge in bands.edges), 1.0]
    chances = (round(high - low, _PLACES) for low, high in pairwise(below))
    return {name: chance for name, chance in zip(bands.names, chances, strict=True) if chance}


class PieceReader:
    def __init__(self, config: GatherConfig, mapping: EventMapping) -> None:
        shape = config.shape(mapping)
        self._decode = msgspec.json.Decoder(shape.event, strict=False).decode
        self._get = shape.get
        self._config = config

    def read(self, value: bytes) -> Piece:
        """The message must be within an event's limits of size and depth."""
        get = self._get
        try:
            message = self._decode(strip_registry_header(value))
            timestamp = get["timestamp"](message)
            time = None if timestamp is None else parse_timestamp(timestamp)
        except (ValueError, msgspec.DecodeError) as error:
            raise RefusedError(*explain(error)) from None
        stated_id = get["id"](message)
        id = None if stated_id in (None, "") else str(stated_id)
        if self._config.bands:
            item, number = str(get["item"](message)), get["value"](message)
            if number is not None or item in self._config.bands:
                return Piece(id, time, None, self._banded(item, number, get["error"](message)))
        line = {name: stated for name in _LINE_FIELDS if (stated := get[name](message)) is not None}
        return Piece(id, time, msgspec.json.encode(line), {})

    def _banded(self, item: str, number: float | None, error: float | None) -> dict[str, float]:
        if (bands := self._config.bands.get(item)) is None:
            raise RefusedError("schema", f"there are no bands for readings of {item!r} in gather.bands")
        if number is None:
            raise RefusedError(
                "schema", f"a reading of {item!r} needs a number in {self._config.value_field}"
            )
        if error is not None and error < 0:
            raise RefusedError("schema", f"{self._config.error_field} cannot be negative")
        chances = band_probabilities(bands, number, bands.error if error is None else error)
        return {f"{item}={name}": chance for name, chance in chances.items()}
