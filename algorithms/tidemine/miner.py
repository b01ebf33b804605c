"""What users of the library call."""

import time
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from tidemine.errors import InputError, SettingError, option
from tidemine.files import read_catalogue
from tidemine.model.catalogue import item_name
from tidemine.model.setting import checked_time
from tidemine.model.transactions import Transactions
from tidemine.output.describe import skipped
from tidemine.result import Result
from tidemine.settings import QUERY_SETTINGS, Settings
from tidemine.snapshot import Snapshot
from tidemine.stream import Stream
from tidemine.suggestions import Suggestions
from tidemine.windows.arrival import Arrival

if TYPE_CHECKING:  # Events and frames are loaded on first use: mining a file should not wait for them.
    from tidemine.events import EventMapping
    from tidemine.pending import Pending

_BATCHING = {"batch_size", "batch_seconds"}
_UNUSED_PRICES = (
    "No line took its price from "
    + option("prices")
    + ": each has its own price or amount, or an item that is not listed."
)


class Miner:
    """Holds a window of transactions, or one for each key, and finds its patterns exactly.

    >>> miner = Miner("hui", prices={"bread": 2.5, "jam": 4})
    >>> miner.add({"bread": 2, "jam": 1})
    >>> miner.mine(top_k=1)[0]
    Pattern(items=('bread', 'jam'), value=9.0, count=1, quantities=None)

    One thread at a time may use a miner. Its snapshots are safe on any.
    """

    def __init__(self, algorithm: str | Settings, **settings: Any) -> None:
        self._events = _as_mapping(settings.pop("events", None))
        if "catalogue" in settings:
            settings["catalogue"] = _as_catalogue(settings["catalogue"])
        if isinstance(algorithm, Settings):
            self.settings = _changed(algorithm, settings) if settings else algorithm
        else:
            self.settings = Settings.of(algorithm, **settings)
        self._stream = Stream(self.settings, notes_changes=False)
        self._pending: Pending | None = None
        self._labels: Mapping[str, str] = {}

    def __getstate__(self) -> dict[str, Any]:
        self._flushed()
        return self.__dict__ | {"_pending": None}

    def __copy__(self) -> "Miner":
        """A copy goes on by itself: two miners that shared windows would change each other."""
        return deepcopy(self)

    def add(self, transaction: Any) -> None:
        """Add one transaction: quantities by item, a list of items or lines, or an event."""
        if self._events and not isinstance(transaction, Transactions):
            self.extend([transaction])
            return
        if self._pending is None:
            from tidemine.pending import Pending

            self._pending = Pending(self.settings, self._stream.price_list)
        if isinstance(transaction, Transactions):
            self.extend(transaction)
        elif urgent := self._pending.keep(transaction, len(self._stream.windows)):
            self.extend(urgent)

    def extend(self, transactions: Any) -> None:
        """Add what `read` returns, a frame, or any iterable of transactions: all, or none if one is bad."""
        self._stream.finish(self._checked(transactions))

    def play(self, transactions: Any) -> Iterator[Snapshot]:
        """As `extend`, giving the window after each batch, the last one even if it is not full."""
        snapshots = self._stream.play(self._checked(transactions))
        try:
            for snapshot in snapshots:
                yield self._labelled(snapshot)
                self._flushed()
        finally:
            self._flushed()
            snapshots.close()

    def mine(self, key: object = None, *, threads: int | None = None, **query: Any) -> Result:
        """The patterns of the window now. Settings given here take the place of the miner's own."""
        return self.snapshot(key).mine(self.settings.ask(**query), threads=threads)

    def bundles(self, key: object = None, *, threads: int | None = None, **query: Any) -> Result:
        """The combinations that belong together and are worth most, with no item in two of them."""
        return self.snapshot(key).mine(self.settings.ask_for_bundles(**query), threads=threads)

    def compare(
        self,
        before: "Miner | Snapshot | None" = None,
        *,
        key: object = None,
        since: Any = None,
        until: Any = None,
        threads: int | None = None,
        **query: Any,
    ) -> Result:
        """What rose and what fell, against one other side.

        That is the miner or snapshot `before`; or as long a span before the one from `since` to `until`;
        or the rest of the window, for its `recent_batches`; or else, for a `key`, all the other keys.
        """
        now, asked = self.snapshot(key), self.settings.ask(**query)
        ways = {"before": before, "since": since, "recent_batches": query.get("recent_batches")}
        if len(stated := [name for name, way in ways.items() if way is not None]) > 1:
            raise SettingError(
                option(stated[0]) + " and " + option(stated[1]) + " each name a side: keep one"
            )
        if until is not None and since is None:
            raise SettingError(
                option("until") + " needs " + option("since") + ", to say how long the span is"
            )
        others = None
        if key is not None and not stated and not asked.recent_batches:
            others = [self._labelled(self._stream.snapshot(other)) for other in self.keys if other != now.key]
        return now.compare(
            asked,
            before=before.snapshot(key) if isinstance(before, Miner) else before,
            others=others,
            since=None if since is None else checked_time("since", since),
            until=None if until is None else checked_time("until", until),
            threads=threads,
        )

    def suggest(
        self,
        items: Iterable[str] | str,
        top_k: int = 10,
        by: str = "gain",
        *,
        key: object = None,
        level: str | None = None,
        min_affinity: float | None = None,
    ) -> Suggestions:
        """What to offer with a basket: by "gain", linked items that add most; by "chance", the likeliest."""
        return self.snapshot(key).suggest(items, top_k, by, level=level, min_affinity=min_affinity)

    def snapshot(self, key: object = None) -> Snapshot:
        """The window as it is now."""
        windows = self._flushed().windows
        if key is not None and not self.settings.per_key:
            raise SettingError("this miner has one window for all keys: make it with per_key=True")
        if key is None and windows and None not in windows:
            raise SettingError(
                f"this miner has a window for each key: name one, such as key={self.keys[0]!r}"
            )
        return self._labelled(self._stream.snapshot(None if key is None else item_name(key)))

    def advance(self, seconds: float) -> None:
        """Move the clock of batches by time on to these Unix seconds. It never goes back."""
        self._flushed().advance(seconds)

    def update_catalogue(self, rows: Mapping[Any, Any], since: Any = None) -> None:
        """Give items new rows, or None. The new prices hold from the time `since`, by default now."""
        moment = time.time() if since is None else checked_time("since", since)
        self._flushed().catalogue.update(rows, moment)

    @property
    def remarks(self) -> list[str]:
        """What was skipped or went unused, for people."""
        stream = self._flushed()
        remarks = skipped(stream.late, stream.duplicates)
        if stream.revised:
            remarks.append(f"{stream.revised:,} of the events revised or voided an earlier one.")
        if stream.unmatched:
            remarks.append(
                f"Skipped {stream.unmatched:,} of the voids and edits: their ids are not in the window."
            )
        if self.settings.prices and stream.transactions and not stream.price_list.has_used_table:
            remarks.append(_UNUSED_PRICES)
        return remarks

    @property
    def keys(self) -> list[str | None]:
        return list(self._flushed().windows)

    @property
    def transactions(self) -> int:
        return self._flushed().transactions

    @property
    def nbytes(self) -> int:
        return self._flushed().nbytes

    @property
    def late(self) -> int:
        """Transactions skipped because their batch had left the window."""
        return self._flushed().late

    @property
    def duplicates(self) -> int:
        """Events skipped because the window already held them."""
        return self._flushed().duplicates

    def _flushed(self) -> Stream:
        """The stream, once all that `add` has kept waiting is in it."""
        if self._pending:
            self.extend(self._pending.take())
        return self._stream

    def _checked(self, source: Any) -> Arrival:
        transactions = _as_transactions(source, self._events)
        arrival = self._flushed().prepare(transactions)
        if arrival.rejections:
            rejection = arrival.rejections[0]
            raise InputError(f"{transactions.place(rejection.position)}: " + rejection.message)
        if not transactions.labels.items() <= self._labels.items():
            self._labels = {**self._labels, **transactions.labels}  # Snapshots keep the old mapping.
        return arrival

    def _labelled(self, snapshot: Snapshot) -> Snapshot:
        """The catalogue's labels come before those that came with the transactions."""
        if not self._labels:
            return snapshot
        both = ChainMap[str, str](snapshot.labels, self._labels)  # type: ignore[arg-type]
        return replace(snapshot, labels=both if snapshot.labels else self._labels)


def _changed(settings: Settings, stated: Mapping[str, Any]) -> Settings:
    """The settings, with the stated ones in place of theirs."""
    window = {name: value for name, value in stated.items() if name not in QUERY_SETTINGS}
    batching = {} if window.keys() & _BATCHING else {"batch_seconds": settings.batch_seconds}
    checked = Settings.of(settings.algorithm, **window, **batching)
    names = {name for name, value in window.items() if value is not None}
    changes = {name: getattr(checked, name) for name in (names | _BATCHING if names & _BATCHING else names)}
    query = settings.ask(**{name: value for name, value in stated.items() if name not in window})
    return replace(settings, query=query, **changes)


def _as_catalogue(source: Any) -> Any:
    """A file or frame is read here. `Settings` takes the other forms."""
    if isinstance(source, str | PathLike):
        return read_catalogue(source)
    if hasattr(source, "shape"):
        from tidemine.frames import catalogue_from_frame

        return catalogue_from_frame(source)
    return source


def _as_mapping(events: Any) -> "EventMapping | None":
    if events is None:
        return None
    from tidemine.events import EventMapping

    return EventMapping.of(events)


def _as_transactions(source: Any, events: "EventMapping | None") -> Transactions:
    if isinstance(source, Transactions):
        return replace(source, id_rule=events.ids) if events and events.ids else source
    if hasattr(source, "columns") or getattr(source, "ndim", 0) == 2:
        from tidemine.frames import from_frame

        return from_frame(source)
    from tidemine.events.objects import decode_objects, to_transactions

    return decode_objects(source, events) if events else to_transactions(source)
