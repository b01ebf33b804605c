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
from tidemine_service.ingest.events import RejectedError

_DECIMALS = 4
_Reading = tuple[str, Any, float | None, float]
"""A sensor, its value, the value's error, and a probability."""


def band_probabilities(bands: Bands, value: float, error: float) -> dict[str, float]:
    """The chance that the true value lies in each band, if it is normal around the reading."""
    if error == 0:
        return {bands.names[bisect_right(bands.edges, value)]: 1.0}
    below = [0.0, *((1 + erf((edge - value) / (error * sqrt(2)))) / 2 for edge in bands.edges), 1.0]
    chances = (round(high - low, _DECIMALS) for low, high in pairwise(below))
    return {name: chance for name, chance in zip(bands.names, chances, strict=True) if chance}


class Readings:
    """Finds a message's readings, and makes items of them."""

    def __init__(self, config: GatherConfig, mapping: EventMapping) -> None:
        self._config = config
        self._fields = list(zip(config.sensors, choice_names("reading", tuple(config.readings)), strict=True))
        self._needs_error = config.error_field != "error" and "error" not in mapping.optional

    def of(self, message: Any) -> tuple[dict[str, float] | None, RejectedError | None]:
        """A message's items with their probabilities, or None for a plain line; and what was wrong with it.

        One bad reading among several does not cost the others.
        """
        if not self._fields and not self.are_listed_in(message):
            return self._items(*_reading(message)), None
        readings: list[_Reading]
        if self._fields:
            stated = [(sensor, getattr(message, field), None, 1.0) for sensor, field in self._fields]
            readings = [reading for reading in stated if reading[1] not in (None, "")]
        else:
            readings = list(map(_reading, message.items))
        items, problem = dict[str, float](), None
        for sensor, value, error, probability in readings:
            try:
                own = self._items(sensor, value, error, probability) or {sensor: probability}
                items |= {item: max(chance, items.get(item, 0.0)) for item, chance in own.items()}
            except RejectedError as rejection:
                problem = problem or rejection
        if problem and not items:
            raise problem
        return items, problem

    def are_listed_in(self, message: Any) -> bool:
        """Whether a message has lines, and some are readings."""
        lines = getattr(message, "items", ()) if self._config.lists_readings else ()
        return any(getattr(line, "value", None) is not None for line in lines)

    def _items(
        self, sensor: str, value: Any, error: float | None, probability: float
    ) -> dict[str, float] | None:
        config, number = self._config, _number(value)
        if (bands := config.bands.get(sensor)) is not None:
            return {f"{sensor}={name}": p for name, p in self._chances(sensor, bands, number, error).items()}
        if value is None or (number is not None and not (config.bands or config.states or config.readings)):
            return None
        if number is not None and sensor not in config.states:
            raise RejectedError(
                "schema",
                f"there are no bands for readings of {sensor!r} in gather.bands, nor is it in gather.states",
            )
        state = value if isinstance(value, str) else str(value).lower().removesuffix(".0")
        if len(item := f"{sensor}={state}") > MAX_TEXT:
            raise RejectedError("limit", f"the state makes an item of more than {MAX_TEXT} characters")
        return {item: probability}

    def _chances(
        self, sensor: str, bands: Bands, number: float | None, error: float | None
    ) -> dict[str, float]:
        config = self._config
        if number is None:
            place = sensor if config.readings else config.value_field
            raise RejectedError("schema", f"a reading of {sensor!r} needs a number in {place}")
        if not isfinite(number):
            raise RejectedError("limit", f"the value of {sensor!r} is {number}")
        if bands.valid and not bands.valid[0] <= number <= bands.valid[1]:
            low, high = bands.valid
            raise RejectedError(
                "limit", f"{sensor!r} reads {number:g}, outside its valid range of {low:g} to {high:g}"
            )
        if error is None and self._needs_error:
            raise RejectedError(
                "schema",
                f'the reading has no {config.error_field}; if it need not, add "error" to events.optional',
            )
        if error is not None and error < 0:
            raise RejectedError("schema", f"{config.error_field} cannot be negative")
        return band_probabilities(bands, number, bands.error if error is None else error)


def _reading(line: Any) -> _Reading:
    if isinstance(line, str | int):
        return item_name(line), None, None, 1.0
    return item_name(line.item), line.value, line.error, 1.0 if line.probability is None else line.probability


def _number(value: Any) -> float | None:
    try:
        return None if value is None or isinstance(value, bool) else float(value)
    except ValueError:
        return None
