"""Times as people and spreadsheets write them, as Unix seconds. A time without a zone is UTC."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from math import inf, nan
from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Floats
from tidemine.common.instants import iso_seconds, unix_seconds
from tidemine.common.interning import intern
from tidemine.errors import Message, option
from tidemine.files.tables.numbers import MISSING
from tidemine.files.tables.table import CellError, Column, text_of
from tidemine.limits import EARLIEST_TIME, LATEST_TIME

DAY = 86_400
_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T")
_DAY_AND_MONTH = re.compile(r"\d[-/ ]+\d")
_DAY = re.compile(r"[-./\w]+")
_CLOCK = re.compile(
    r"(?:^|[\sT,]+)(?:at )?(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:Z|UTC|GMT)?\s*(?:([-+])(\d\d):?(\d\d)?)?(?=$|\s+\d{4}$)",
    re.IGNORECASE,
)
_WEEKDAY_OR_ORDINAL = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b")
_SERIAL_OF_EPOCH = 25_569  # Spreadsheets count days from the end of 1899.


def to_times(columns: list[Column], order: str | None) -> Floats:
    """Each row's time, from one column or from a date and a time of day; NaN where it has none."""
    times = _cell_times(columns[0], order)[columns[0].codes]
    for column in columns[1:]:
        clock = _clock_times(column, order)[column.codes]
        # Spreadsheets put a day in 1899, 1900 or 1970 before a time of day. A later day is meant.
        of_day = np.where(np.abs(clock) < 2 * DAY, clock, clock % DAY)
        times = np.where(
            np.isnan(clock), times, np.where(clock > 2 * DAY, clock, times // DAY * DAY + of_day)
        )
    return times


def _clock_times(column: Column, order: str | None) -> Floats:
    times = _cell_times(column, order)
    if _are_numbers(column.cells):
        if odd := np.flatnonzero((times >= 1) & (times < 1e6)).tolist():
            raise CellError(
                column, odd, "which is not a time of day like 08:26 (see " + option("time_column") + ")"
            )
        return np.where(times < 1, np.round(times * DAY), times)  # A spreadsheet's fraction of a day.
    return times


def _cell_times(column: Column, order: str | None) -> Floats:
    cells = column.cells
    if _are_numbers(cells):
        times = _counted(column)
    elif isinstance(cells, list):
        times = _written(column, order)
    else:
        times = (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if outside := np.flatnonzero((times < EARLIEST_TIME - 2 * DAY) | (times >= LATEST_TIME)).tolist():
        raise CellError(column, outside, "which is outside the years 1900 to 2999")
    return times


def _are_numbers(cells: list[Any] | Array) -> bool:
    if not isinstance(cells, list):
        return cells.dtype.kind != "M"
    return all(text.replace(",", ".").replace(".", "", 1).isdecimal() for text in map(text_of, cells) if text)


def _counted(column: Column) -> Floats:
    """Numbers: Unix seconds, unless all of them fit 20101201, a spreadsheet's days or a finer unit."""
    cells = column.cells
    if isinstance(cells, list):
        cells = np.array([float(text_of(cell).replace(",", ".") or nan) for cell in cells])
    numbers = cells.astype(np.float64)
    stated = numbers[~np.isnan(numbers)]
    least, most = (stated.min(), stated.max()) if len(stated) else (0, 0)
    if least >= 19_700_101 and most <= 21_001_231 and "stamp" not in column.name.lower():
        days, codes = np.unique(numbers, return_inverse=True)
        texts = [
            f"{day // 10000:.0f}-{day // 100 % 100:.0f}-{day % 100:g}" if day == day else "" for day in days
        ]
        return _written(Column(column.name, texts, codes[column.codes]), "ymd")[codes]
    if least >= _SERIAL_OF_EPOCH and most < 80_000 and _are_days(stated, column.name):
        return np.round((numbers - _SERIAL_OF_EPOCH) * DAY)
    return numbers / (1e6 if least >= 1e14 else 1e3 if least >= 1e11 else 1)


def _are_days(numbers: Floats, name: str) -> bool:
    """As Unix seconds these would all be on 1 January 1970. Fractions of a day come to whole seconds."""
    seconds = numbers * DAY
    has_clock = (np.abs(numbers - np.round(numbers, 3)) > 1e-7).any()
    is_named = "date" in name.lower() or "day" in name.lower()
    return is_named or bool(has_clock and (np.abs(seconds - np.round(seconds)) < 0.05).all())


def _written(column: Column, order: str | None) -> Floats:
    """Times in text. Try ISO 8601, then dates and times of day parsed apart, then each cell whole."""
    with suppress(ValueError, TypeError):
        return np.array(iso_seconds(list(column.cells)))
    with suppress(CellError, TypeError):
        # A million times have few days and few times of day.
        halves = [str.partition(cell, " ") for cell in column.cells]
        days, clocks = (Column(column.name, *intern([half[side] for half in halves])) for side in (0, 2))
        if all(map(_CLOCK.fullmatch, filter(None, clocks.cells))) and all(map(_DAY.fullmatch, days.cells)):
            return _parsed(days, order)[days.codes] + np.nan_to_num(_parsed(clocks, "dmy"))[clocks.codes]
    return _parsed(column, order)


def _parsed(column: Column, order: str | None) -> Floats:
    """Every order of day and month that fits the whole column must give the same times."""
    depends = any(
        type(cell) is str and not _ISO.match(cell) and _DAY_AND_MONTH.search(cell) for cell in column.cells
    )
    orders = [order] if order else ["dmy", "mdy"][: 1 + depends]
    readings = np.array([[_seconds_or_inf(cell, tried) for cell in column.cells] for tried in orders])
    failed = np.isinf(readings)
    if hopeless := np.flatnonzero(failed.all(axis=0)).tolist():
        advice = Message.of(
            "which is not a time (see {} and {})", option("date_order"), option("time_column")
        )
        raise CellError(column, hopeless, advice)
    if not len(fitting := readings[~failed.any(axis=1)]):
        odd = np.flatnonzero(failed[failed.sum(axis=1).argmin()]).tolist()
        raise CellError(column, odd, "but other dates have the day and month the other way", is_unclear=True)
    if unclear := np.flatnonzero(np.nan_to_num(fitting[0] - fitting[-1])).tolist():
        choices = option("date_order", "dmy"), option("date_order", "mdy")
        advice = Message.of("which may be day or month first: use {} or {}", *choices)
        raise CellError(column, unclear, advice, is_unclear=True)
    return fitting[0]  # type: ignore[no-any-return]


def _seconds_or_inf(cell: Any, order: str) -> float:
    try:
        return _seconds(cell, order)
    except (ValueError, OverflowError):
        return inf


def _seconds(cell: Any, order: str) -> float:
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, datetime):
        return unix_seconds(cell)
    text = cell.isoformat() if isinstance(cell, date | time) else text_of(cell)
    if _ISO.match(text):
        try:
            return _seconds(datetime.fromisoformat(text), order)
        except ValueError:
            pass
    if text.lower() in MISSING:
        return nan
    clock = _CLOCK.search(text)
    if clock is None:
        return _midnight(text, order)
    day = text[: clock.start()] + text[clock.end() :]
    return (_midnight(day, order) if day else 0) + _time_of_day(*clock.groups(""))


def _time_of_day(hour: str, minute: str, second: str, half: str, sign: str, *zone: str) -> float:
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    seconds = float(second.replace(",", ".") or 0)
    if int(hour) > (12 if half else 24) or int(minute) > 59 or seconds >= 61:
        raise ValueError(hour)
    ahead = 3600 * int(zone[0] or 0) + 60 * int(zone[1] or 0)
    return 3600 * hours + 60 * int(minute) + seconds + (ahead if sign == "-" else -ahead)


@lru_cache(1 << 14)
def _midnight(text: str, order: str) -> float:
    parts = re.findall(r"\d+|[a-z]+", _WEEKDAY_OR_ORDINAL.sub("", text.lower()))
    if len(parts) != 3:
        raise ValueError(text)
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0].isalpha():
        order = "mdy"
    elif order != "ymd" and (parts[1].isalpha() or "." in text):  # Nobody writes the month first with dots.
        order = "dmy"
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    form = (
        "%d "
        + ("%m" if month.isdigit() else "%B" if len(month) > 4 else "%b")
        + (" %Y" if len(year) > 2 else " %y")
    )
    return unix_seconds(datetime.strptime(f"{day} {month if len(month) > 4 else month[:3]} {year}", form))
