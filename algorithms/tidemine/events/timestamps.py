"""An event's `timestamp`, as Unix seconds."""

from contextlib import suppress
from datetime import datetime, tzinfo
from math import nan
from typing import Any

import numpy as np

from tidemine.common.arrays import Floats
from tidemine.common.instants import iso_seconds, unix_seconds
from tidemine.limits import EARLIEST_TIME, LATEST_TIME

# A number from each of these on counts milliseconds, microseconds and nanoseconds. All three are in 1973.
_UNIT_STARTS = (1e11, 1e14, 1e17)


def parse_timestamp(timestamp: str | float, zone: tzinfo | None = None) -> float:
    """Unix seconds. Raises ValueError, with a message for the producer, for what is no time."""
    if not isinstance(timestamp, str):
        seconds = float(_in_seconds(timestamp))
    else:
        try:
            moment = datetime.fromisoformat(timestamp)
            seconds = unix_seconds(moment if moment.tzinfo else moment.replace(tzinfo=zone))
        except ValueError:
            if not timestamp.replace(".", "", 1).isdecimal():
                raise ValueError(f"timestamp {timestamp!r} is neither ISO 8601 nor a Unix time") from None
            seconds = float(_in_seconds(float(timestamp)))
    if not EARLIEST_TIME <= seconds < LATEST_TIME:
        raise ValueError(f"timestamp {timestamp!r} is outside the years 1900 to 2999")
    return seconds


def _in_seconds(times: Any) -> Any:
    """Of one Unix time or an array of them, whose unit is told by its size."""
    milli, micro, nano = _UNIT_STARTS
    return times / 1000 ** (0 + (times >= milli) + (times >= micro) + (times >= nano))


def parse_timestamps(timestamps: list[Any], zone: tzinfo | None) -> tuple[list[float], dict[int, str]]:
    """The seconds of each, NaN where there is none, and the error of each position that is no time."""
    if timestamps.count(None) == len(timestamps):
        return [nan] * len(timestamps), {}
    with suppress(ValueError, TypeError):
        alike = _all_alike(timestamps, zone)
        if alike is not None and alike.min() >= EARLIEST_TIME and alike.max() < LATEST_TIME:
            return alike.tolist(), {}
    times, errors = [], {}
    for position, timestamp in enumerate(timestamps):
        try:
            times.append(nan if timestamp is None else parse_timestamp(timestamp, zone))
        except ValueError as error:
            times.append(nan)
            errors[position] = str(error)
    return times, errors


def _all_alike(timestamps: list[Any], zone: tzinfo | None) -> Floats | None:
    """A quicker way, where all are numbers, or all are ISO 8601 and need no zone given."""
    if set(map(type, timestamps)) == {float}:
        return np.asarray(_in_seconds(np.array(timestamps)))
    if zone is None or datetime.fromisoformat(timestamps[0]).tzinfo:
        return np.array(iso_seconds(timestamps))
    return None
