"""What a search found, held as arrays. Python objects are made only as they are asked for."""

import gc
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from tidemine.common.arrays import Array, Codes, Floats, Ints, select_rows
from tidemine.settings import Query

if TYPE_CHECKING:
    import pandas
    import polars

_OBJECTS_AT_ONCE = 1 << 15
_COLLECTOR = threading.RLock()


class Pattern(NamedTuple):
    items: tuple[str, ...]
    value: float
    count: int  # type: ignore[assignment]
    quantities: tuple[tuple[int, int], ...] | None = None
    """For `ihuqi`, each item's lowest and highest quantity."""


class Rule(NamedTuple):
    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    value: float
    confidence: float
    lift: float


def _cut(values: list[Any], offsets: Ints) -> list[tuple[Any, ...]]:
    flat = tuple(values)
    return [flat[start:end] for start, end in pairwise(offsets.tolist())]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Patterns form no cycles, and looking for some takes four times as long as making them."""
    # One thread at a time: another would take this pause for the program's own choice, and keep it.
    with _COLLECTOR:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


class _Table:
    def to_pandas(self: Any) -> "pandas.DataFrame":
        from tidemine.frames import to_pandas

        return to_pandas(self)

    def to_polars(self: Any) -> "polars.DataFrame":
        from tidemine.frames import to_polars

        frame: polars.DataFrame = to_polars(self)
        return frame


@dataclass(frozen=True, eq=False, repr=False)
class Rules(_Table):
    """Association rules, by confidence. Rule r is row 2r (its antecedent) and row 2r + 1 of `codes`."""

    items: list[str]
    offsets: Ints
    codes: Codes
    values: Floats
    confidences: Floats
    lifts: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Rule]:
        sides = _cut(np.array(self.items, object)[self.codes].tolist(), self.offsets)
        numbers = self.values.tolist(), self.confidences.tolist(), self.lifts.tolist()
        return map(Rule, sides[::2], sides[1::2], *numbers)


@dataclass(frozen=True, eq=False, repr=False)
class Result(_Table):
    """Patterns in order, and the window that they came from. Pattern p is row p of `codes`."""

    algorithm: str
    items: list[str]
    """Item names in code point order; `codes` indexes them, and ascends within a pattern."""
    offsets: Ints
    codes: Codes
    values: Floats
    counts: Ints
    quantities: Ints | None = None
    """For `ihuqi`, a (low, high) row beside each of `codes`."""
    rules: Rules | None = None
    key: str | None = None
    transactions: int = 0
    total: float = 0.0
    threshold: float | None = None
    """The threshold in force. For `top_k`, the value of the last pattern, or None if there is none."""
    cut_by: str | None = None
    """The budget that cut the result: `max_patterns` or `max_seconds`."""
    first_batch: int | None = None
    last_batch: int | None = None
    start_time: float | None = None
    """The earliest time of a transaction in the window, in Unix seconds."""
    end_time: float | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        return self.cut_by is None

    def cut_to(self, query: Query) -> "Result":
        """The patterns that `top_k` and `max_patterns` allow, from a result that may hold more."""
        result = self[: query.top_k] if query.top_k and len(self) > query.top_k else self
        if query.max_patterns and len(result) > query.max_patterns:
            result = replace(result[: query.max_patterns], cut_by=self.cut_by or "max_patterns")
        if query.top_k is None:
            return result
        return replace(result, threshold=float(result.values[-1]) if len(result) else None)

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, rows: int) -> Pattern: ...
    @overload
    def __getitem__(self, rows: slice | Array) -> "Result": ...
    def __getitem__(self, rows: int | slice | Array) -> "Pattern | Result":
        if isinstance(rows, int | np.integer):
            return next(iter(self[np.array([rows])]))
        offsets, lines = select_rows(self.offsets, rows)
        return replace(
            self,
            offsets=offsets,
            codes=self.codes[lines],
            values=np.ascontiguousarray(self.values[rows]),
            counts=np.ascontiguousarray(self.counts[rows]),
            quantities=None if self.quantities is None else self.quantities[lines],
        )

    def __iter__(self) -> Iterator[Pattern]:
        names = np.array(self.items, object)
        starts = range(0, len(self), _OBJECTS_AT_ONCE)
        return chain.from_iterable(
            self[start : start + _OBJECTS_AT_ONCE]._patterns(names) for start in starts
        )

    def _patterns(self, names: Array) -> list[Pattern]:
        with _collector_paused():
            ranges: Any = repeat(None)
            if self.quantities is not None:
                ranges = _cut(list(map(tuple, self.quantities.tolist())), self.offsets)
            items = _cut(names.take(self.codes).tolist(), self.offsets)
            fields = zip(items, self.values.tolist(), self.counts.tolist(), ranges, strict=False)
            return list(map(tuple.__new__, repeat(Pattern), fields))

    def __repr__(self) -> str:
        cut = f", cut by {self.cut_by}" if self.cut_by else ""
        return f"<Result: {len(self):,} {self.algorithm} patterns in {self.transactions:,} transactions{cut}>"

    def _repr_html_(self) -> str:
        from tidemine.notebook import to_html

        return to_html(self)

    def write(self, path: str | Path) -> None:
        """Save as CSV, Parquet, JSON Lines or SPMF text, by the extension."""
        from tidemine.files.writers import write

        write(self, path)
