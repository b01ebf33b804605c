"""What users of the library call."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from tidemine.errors import InputError, Refusal, SettingError
from tidemine.result import Result
from tidemine.settings import Settings
from tidemine.snapshot import Snapshot
from tidemine.transactions import Transactions
from tidemine.windows.batch import Batch
from tidemine.windows.intake import Arrival, Intake, count_duplicates, late_refusals
from tidemine.windows.store import Key, Store
from tidemine.windows.window import Window

if TYPE_CHECKING:
    from tidemine.windows.pending import Pending

OnBatch = Callable[[Snapshot], object] | None


class Admission(NamedTuple):
    accepted: int
    duplicates: int
    refusals: list[Refusal]


class Miner:
    """Holds a window of transactions, or one for each key, and finds its patterns exactly.

    >>> miner = Miner("hui", prices={"bread": 2.5, "jam": 4})
    >>> miner.add({"bread": 2, "jam": 1})
    >>> miner.mine(top_k=1)[0]
    Pattern(items=('bread', 'jam'), value=9.0, count=1, quantities=None)

    One thread at a time may use a miner. Its snapshots are safe on any.
    """

    def __init__(self, algorithm: str | Settings, **settings: Any) -> None:
        self.settings = algorithm if isinstance(algorithm, Settings) else Settings.of(algorithm, **settings)
        self._late = self._duplicates = 0
        self._store = Store(self.settings)
        self._intake = Intake(self._store)
        self._pending: Pending | None = None
        self._labels: dict[str, str] = {}

    def add(self, transaction: Any) -> None:
        """Add one transaction: quantities by item, a list of items or lines, or an event."""
        if self._pending is None:
            from tidemine.windows.pending import Pending

            self._pending = Pending(self.settings)
        if isinstance(transaction, Transactions):
            self.extend(transaction)
        elif urgent := self._pending.keep(transaction, len(self._store.windows)):
            self.extend(urgent)

    def extend(self, transactions: Any) -> None:
        """Add what `read` returns, a frame, or any iterable of transactions: all, or none if one is bad."""
        deque(self._take(self._checked(transactions), moves_clock=True, closes=False)[1], maxlen=0)

    def play(self, transactions: Any) -> Iterator[Snapshot]:
        """As `extend`, giving the window after each batch, the last one even if it is not full."""
        arrival = self._checked(transactions)
        admission, snapshots = self._take(arrival, moves_clock=True, closes=True)
        try:
            for snapshot in snapshots:  # noqa: UP028 (`yield from` would close it, and lose the rest)
                yield snapshot
        finally:
            deque(snapshots, maxlen=0)
        for key in arrival.keys if admission.accepted else ():
            window = self.windows.get(key)
            newest = window and window.batches.get(window.newest)
            if newest and len(newest) != self.settings.batch_size:
                yield self.snapshot(key)

    def mine(self, key: Key = None, *, threads: int | None = None, **query: Any) -> Result:
        """The patterns of the window now. Settings given here take the place of the miner's own."""
        if key is not None and not self.settings.per_key:
            raise SettingError("this miner has one window for all keys: make it with per_key=True")
        if key is None and self.windows and None not in self.windows:
            raise SettingError(
                f"this miner has a window for each key: name one, such as key={self.keys[0]!r}"
            )
        result = self.snapshot(key if key is None else str(key)).mine(
            self.settings.ask(**query), threads=threads
        )
        return replace(result, labels=self._labels) if self._labels else result

    def snapshot(self, key: Key = None) -> Snapshot:
        return self._settle().snapshot(key)

    def offer(
        self, transactions: Transactions, on_batch: OnBatch = None, moves_clock: bool = True
    ) -> Admission:
        """Add the transactions that can be used, and say why the others cannot.

        `on_batch` gets the window as each batch ends. With `moves_clock=False` the caller keeps the
        clock, through `advance`, and transactions ahead of its batch wait.
        """
        self._settle()
        arrival = self._intake.prepare(transactions)
        admission, snapshots = self._take(arrival, moves_clock, on_batch is not None)
        _hand_over(snapshots, on_batch)
        return admission

    def advance(self, clock: float, on_batch: OnBatch = None) -> None:
        """Move the clock of batches by time on to these Unix seconds. It never goes back."""
        self._settle()
        _hand_over(self._intake.advance(clock, on_batch is not None), on_batch)

    def restore(self, key: Key, batches: Iterable[Batch], newest: int, rise: int) -> None:
        """Put back a window that was stored."""
        self._settle().restore(key, batches, newest, rise)

    def take_changed(self) -> set[Key]:
        """The keys whose windows have changed or gone since the last call."""
        changed, self._store.changed = self._settle().changed, set()
        return changed

    @property
    def windows(self) -> dict[Key, Window]:
        return self._settle().windows

    @property
    def keys(self) -> list[Key]:
        return list(self.windows)

    @property
    def clock(self) -> float | None:
        self._settle()
        return self._intake.clock

    @property
    def transactions(self) -> int:
        return self._settle().transactions

    @property
    def nbytes(self) -> int:
        return self._settle().nbytes + self._store.known.table.nbytes

    @property
    def late(self) -> int:
        """Transactions skipped because their batch had left the window."""
        self._settle()
        return self._late

    @property
    def duplicates(self) -> int:
        """Events skipped because the window already held them."""
        self._settle()
        return self._duplicates

    def _settle(self) -> Store:
        """The store, once all that `add` has kept waiting is in it."""
        if self._pending:
            self.extend(self._pending.take())
        return self._store

    def _checked(self, source: Any) -> Arrival:
        self._settle()
        transactions = _as_transactions(source)
        arrival = self._intake.prepare(transactions)
        if arrival.refusals:
            refusal = arrival.refusals[0]
            raise InputError(f"{transactions.place(refusal.position)}: {refusal.message}")
        self._labels.update(transactions.labels)
        return arrival

    def _take(
        self, arrival: Arrival, moves_clock: bool, closes: bool
    ) -> tuple[Admission, Iterator[Snapshot]]:
        """The rows go in as the snapshots are taken, so the caller must take them all."""
        numbers = self._intake.number(arrival, moves_clock)
        late = late_refusals(arrival.rows, numbers) if self.settings.batch_seconds else []
        duplicates = 0 if arrival.rows.fingerprints is None else count_duplicates(numbers)
        self._late += len(late)
        self._duplicates += duplicates
        refusals = sorted(arrival.refusals + late)
        admission = Admission(len(numbers) - len(refusals) - duplicates, duplicates, refusals)
        return admission, self._intake.place(arrival, numbers, moves_clock, closes)


def _hand_over(snapshots: Iterator[Snapshot], on_batch: OnBatch) -> None:
    for snapshot in snapshots:
        if on_batch:
            on_batch(snapshot)


def _as_transactions(source: Any) -> Transactions:
    if isinstance(source, Transactions):
        return source
    if hasattr(source, "columns"):
        from tidemine.frames import from_frame

        return from_frame(source)
    from tidemine.events import to_transactions

    return to_transactions(source)
