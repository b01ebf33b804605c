"""An event's `timestamp`, as Unix seconds."""

from contextlib import suppress
from datetime import datetime
from math import nan
from typing import Any

from tidemine.common.instants import iso_seconds, unix_seconds
from tidemine.limits import EARLIEST_TIME, LATEST_TIME


def parse_timestamp(timestamp: str | float) -> float:
    """Unix seconds. Raises ValueError, with a message for the producer, for what is no time."""
    if isinstance(timestamp, str):
        try:
            seconds = unix_seconds(datetime.fromisoformat(timestamp))
        except ValueError:
            if not timestamp.replace(".", "", 1).isdecimal():
                raise ValueError(f"timestamp {timestamp!r} is neither ISO 8601 nor Unix seconds") from None
            seconds = float(timestamp)
    else:
        seconds = timestamp
    if not EARLIEST_TIME <= seconds < LATEST_TIME:
        raise ValueError(
            f"timestamp {timestamp!r} is outside the years 1900 to 2999 (a number counts seconds, not ms)"
        )
    return seconds


def parse_timestamps(timestamps: list[Any]) -> tuple[list[float], dict[int, str]]:
    """The seconds of each, NaN where there is none, and the error of each position that is no time."""
    if timestamps.count(None) == len(timestamps):
        return [nan] * len(timestamps), {}
    with suppress(ValueError, TypeError):  # Quicker, where all are ISO 8601.
        times = iso_seconds(timestamps)
        if min(times) >= EARLIEST_TIME and max(times) < LATEST_TIME:
            return times, {}
    times, errors = [], {}
    for position, timestamp in enumerate(timestamps):
        try:
            times.append(nan if timestamp is None else parse_timestamp(timestamp))
        except ValueError as error:
            times.append(nan)
            errors[position] = str(error)
    return times, errors
