"""Keeping the transactions of one span of time, or of one key."""

import re

import numpy as np

from tidemine.common.arrays import Bools
from tidemine.common.instants import iso_time
from tidemine.errors import InputError, Message, SettingError, option
from tidemine.events.mapping import EventMapping
from tidemine.events.timestamps import parse_timestamp
from tidemine.files.names import composed, nearest
from tidemine.model.transactions import Transactions


def select(
    transactions: Transactions,
    since: object = None,
    until: object = None,
    key: object = None,
    timezone: str | None = None,
) -> Transactions:
    """Those from `since` up to but not including `until`, with this key. None sets no condition."""
    if not len(transactions) or (since is None and until is None and key is None):
        return transactions
    kept = np.ones(len(transactions), bool) if key is None else has_key(transactions, key)
    if since is not None or until is not None:
        kept &= in_span(transactions, since, until, timezone)
    return transactions[kept]


def seconds_of(name: str, moment: object, timezone: str | None = None) -> float:
    """The Unix seconds of the option `name`: a date, an ISO 8601 time, a month, or Unix seconds."""
    text = str(moment).strip()
    if re.fullmatch(r"\d{4}(-\d\d)?", text) and not isinstance(moment, int | float):
        text = f"{text}-01-01"[:10]
    zone = EventMapping(timezone=timezone).zone
    try:
        return parse_timestamp(text, zone)
    except ValueError:
        advice = "write it like 2024-03, 2024-03-01 or 2024-03-01T08:00+01:00"
        raise SettingError(option(name, str(moment)) + f" is not a time: {advice}") from None


def in_span(transactions: Transactions, since: object, until: object, timezone: str | None) -> Bools:
    start = -np.inf if since is None else seconds_of("since", since, timezone)
    end = np.inf if until is None else seconds_of("until", until, timezone)
    if start >= end:
        raise SettingError(option("since") + " must come before " + option("until") + ", which is left out")
    times = transactions.times
    if times is None or np.isnan(times).any():
        raise InputError(
            Message.of(
                "{}: {} needs a time for each transaction, and this has none. {} names a table's",
                transactions.source if times is None else transactions.place(int(np.isnan(times).argmax())),
                option("until" if since is None else "since"),
                option("time_column"),
            )
        )
    return (times >= start) & (times < end)


def has_key(transactions: Transactions, key: object) -> Bools:
    """Which transactions have this key. It is an error if none does."""
    wanted = composed(str(key))
    if transactions.keys is None:
        raise InputError(
            Message.of(
                "{} has no keys for {}: name a table's with {}",
                transactions.source,
                option("key"),
                option("key_column"),
            )
        )
    found: Bools = transactions.keys == wanted
    if not found.any():
        known = sorted(set(transactions.keys.tolist()) - {None})
        raise InputError(f"{transactions.source} has no key {wanted!r}; {nearest(wanted, known)}")
    return found


def span_of(transactions: Transactions) -> str:
    """The times that they cover, for a message."""
    assert transactions.times is not None
    return f"from {iso_time(np.nanmin(transactions.times))} to {iso_time(np.nanmax(transactions.times))}"
