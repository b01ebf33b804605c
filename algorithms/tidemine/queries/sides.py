"""The two sides of a comparison, "now" and "before". Each is a window by itself."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tidemine.common.instants import iso_time
from tidemine.errors import InputError, SettingError, option
from tidemine.model.batch import Batch
from tidemine.windows.data import WindowData


class EmptySide(InputError):
    """There is nothing to compare, or nothing to compare it with."""


class Sides(NamedTuple):
    now: WindowData
    before: WindowData


def checked_sides(now: WindowData, before: WindowData, advice: str = "") -> Sides:
    for name, side in {"now": now, "before": before}.items():
        if not side.transactions:
            raise EmptySide(f'the side "{name}" has no transactions' + (": " + advice if advice else ""))
    return Sides(now, before)


def recent_and_rest(window: WindowData, recent_batches: int) -> Sides:
    last_before = window.newest - recent_batches
    now = tuple(batch for batch in window.batches if batch.number > last_before)
    before = replace(window, batches=window.batches[: len(window.batches) - len(now)], newest=last_before)
    spanned = window.newest - window.batches[0].number + 1 if window.batches else 0
    advice = (
        f"the window spans {spanned:,} of its batches. "
        + ("Lower " if now else "Raise ")
        + option("recent_batches")
    ) + (", or make the batches shorter" if now else ", or wait for events")
    return checked_sides(replace(window, batches=now), before, advice)


def key_and_others(window: WindowData, others: Iterable[WindowData]) -> Sides:
    """The other keys' batches keep their ages, and so their weights."""
    others = list(others)
    batches = [
        batch.renumbered(batch.number - other.newest + window.newest)
        for other in others
        for batch in other.batches
    ]
    batches.sort(key=lambda batch: batch.number)
    keys = sorted(repr(other.key) for other in others)
    advice = (
        "no other key has a window"
        if window.transactions
        else f"the key {window.key!r} has no window; there are {', '.join(keys[:10]) or 'none'}"
    )
    return checked_sides(window, replace(window, key=None, batches=tuple(batches), rise=0), advice)


def span_and_before(window: WindowData, since: float, until: float | None) -> Sides:
    """In Unix seconds. Without `until`, the span ends with the window's last transaction."""
    first, last = window.time_span
    if first is None or last is None:
        raise EmptySide("the transactions have no times: compare by " + option("recent_batches") + " instead")
    if until is not None and until <= since:
        raise SettingError(option("until") + " must be later than " + option("since"))
    length = (last if until is None else until) - since
    advice = (
        f"it is compared with as long a span before {iso_time(since)}, "
        f"and the transactions run from {iso_time(first)} to {iso_time(last)}"
    )
    now = _between(window, since, np.inf if until is None else until)
    return checked_sides(now, _between(window, since - length, since), advice)


def _between(window: WindowData, start: float, stop: float) -> WindowData:
    batches = []
    for batch in window.batches:
        if start <= batch.summary.end_time and batch.summary.start_time < stop:
            rows = batch.rows()
            assert rows.times is not None
            if (inside := (start <= rows.times) & (rows.times < stop)).any():
                batches.append(Batch.in_arrays(batch.number, rows[inside]))
    return replace(window, batches=tuple(batches), newest=batches[-1].number if batches else window.newest)
