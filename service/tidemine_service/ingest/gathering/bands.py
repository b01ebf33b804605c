"""Turns a sensor's readings into items: the bands that a number may lie in, or the state that it names."""

from bisect import bisect_right
from itertools import pairwise
from math import erf, isfinite, sqrt
from typing import Any

from tidemine.events import EventMapping
from tidemine.events.structs import choice_names
from tidemine.limits import MAX_TEXT
from tidemine.model.catalogue import item_name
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


class Readings:
    def __init__(self, config: GatherConfig, mapping: EventMapping) -> None:
        self._config = config
        self._fields = list(zip(config.sensors, choice_names("reading", tuple(config.readings)), strict=True))
        self._needs_error = config.error_field != "error" and "error" not in mapping.optional

    def of(self, message: Any) -> tuple[dict[str, float] | None, RefusedError | None]:
        """A message's items with their probabilities, or None for a plain line; and what was wrong with it.

        One bad reading among several does not cost the others.
        """
        if not self._fields:
            probability = 1.0 if message.probability is None else message.probability
            return self._items(item_name(message.item), message.value, message.error, probability), None
        items, problem = dict[str, float](), None
        for sensor, field in self._fields:
            if (value := getattr(message, field)) not in (None, ""):
                try:
                    items |= self._items(sensor, value, None, 1.0) or {}
                except RefusedError as error:
                    problem = problem or error
        if problem and not items:
            raise problem
        return items, problem

    def _items(
        self, sensor: str, value: Any, error: float | None, probability: float
    ) -> dict[str, float] | None:
        config, number = self._config, _number(value)
        if (bands := config.bands.get(sensor)) is not None:
            return {f"{sensor}={name}": p for name, p in self._chances(sensor, bands, number, error).items()}
        if value is None or (number is not None and not (config.bands or config.states or config.readings)):
            return None
        if number is not None and sensor not in config.states:
            raise RefusedError(
                "schema",
                f"there are no bands for readings of {sensor!r} in gather.bands, nor is it in gather.states",
            )
        state = value if isinstance(value, str) else str(value).lower().removesuffix(".0")
        if len(item := f"{sensor}={state}") > MAX_TEXT:
            raise RefusedError("limit", f"the state makes an item of more than {MAX_TEXT} characters")
        return {item: probability}

    def _chances(
        self, sensor: str, bands: Bands, number: float | None, error: float | None
    ) -> dict[str, float]:
        config = self._config
        if number is None:
            place = sensor if config.readings else config.value_field
            raise RefusedError("schema", f"a reading of {sensor!r} needs a number in {place}")
        if not isfinite(number):
            raise RefusedError("limit", f"the value of {sensor!r} is {number}")
        if bands.valid and not bands.valid[0] <= number <= bands.valid[1]:
            low, high = bands.valid
            raise RefusedError(
                "limit", f"{sensor!r} reads {number:g}, outside its valid range of {low:g} to {high:g}"
            )
        if error is None and self._needs_error:
            raise RefusedError(
                "schema",
                f'the reading has no {config.error_field}; if it need not, add "error" to events.optional',
            )
        if error is not None and error < 0:
            raise RefusedError("schema", f"{config.error_field} cannot be negative")
        return band_probabilities(bands, number, bands.error if error is None else error)


def _number(value: Any) -> float | None:
    try:
        return None if value is None or isinstance(value, bool) else float(value)
    except ValueError:
        return None
