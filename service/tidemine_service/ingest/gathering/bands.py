"""Turns a sensor's reading into items: the bands that it may lie in, each with its probability."""

from bisect import bisect_right
from itertools import pairwise
from math import erf, sqrt
from typing import Any

from tidemine.events import EventMapping
from tidemine_service.config.gather import Bands, GatherConfig

_DECIMALS = 4


class RefusedError(Exception):
    """A message that cannot be gathered. Its arguments are a refusal's reason and message."""


def band_probabilities(bands: Bands, value: float, error: float) -> dict[str, float]:
    """The chance that the true value lies in each band, if it is normal around the reading."""
    if error == 0:
        return {bands.names[bisect_right(bands.edges, value)]: 1.0}
    below = [0.0, *((1 + erf((edge - value) / (error * sqrt(2)))) / 2 for edge in bands.edges), 1.0]
    chances = (round(high - low, _DECIMALS) for low, high in pairwise(below))
    return {name: chance for name, chance in zip(bands.names, chances, strict=True) if chance}


def banded(message: Any, config: GatherConfig, mapping: EventMapping) -> dict[str, float] | None:
    """A reading's items with their probabilities, or None if the message is a plain line."""
    item, value, error = str(message.item), message.value, message.error
    if (bands := config.bands.get(item)) is None:
        if value is None:
            return None
        raise RefusedError("schema", f"there are no bands for readings of {item!r} in gather.bands")
    if value is None:
        raise RefusedError("schema", f"a reading of {item!r} needs a number in {config.value_field}")
    if error is None and config.error_field != "error" and "error" not in mapping.optional:
        raise RefusedError(
            "schema",
            f'the reading has no {config.error_field}; if it need not, add "error" to events.optional',
        )
    if error is not None and error < 0:
        raise RefusedError("schema", f"{config.error_field} cannot be negative")
    chances = band_probabilities(bands, value, bands.error if error is None else error)
    return {f"{item}={name}": chance for name, chance in chances.items()}
