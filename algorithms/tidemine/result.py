"""A result as users hold it. It holds arrays, and makes Python objects only as they are asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import numpy as np

from tidemine.common.arrays import Array
from tidemine.common.collector import collector_paused
from tidemine.measures import MEASURES
from tidemine.model.columns import Column, ListColumn
from tidemine.model.patterns import Itemsets, joined
from tidemine.model.result_data import ResultData, RuleData
from tidemine.output.advice import advice
from tidemine.output.frames import Framed
from tidemine.output.notebook import to_html
from tidemine.output.plot import figure_of
from tidemine.output.writers import write

_OBJECTS_AT_ONCE = 1 << 15


class Pattern(NamedTuple):
    """One row of a result. `count` is the number of transactions that hold all its items."""

    items: tuple[str, ...]
    value: float
    count: int  # type: ignore[assignment]
    quantities: tuple[tuple[int, int], ...] | None = None
    """For `ihuqi`, each item's lowest and highest quantity."""


class _DetailedPattern(Pattern):
    """The result's further columns are attributes, so the tuple is the same whatever the query."""

    def __repr__(self) -> str:
        details = "".join(f", {name}={value!r}" for name, value in vars(self).items())
        return f"{Pattern(*self)!r}"[:-1] + details + ")"


class Rule(NamedTuple):
    """An association rule: transactions that hold the antecedent tend to hold the consequent."""

    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    value: float
    confidence: float
    lift: float


class Rules(RuleData, Framed):
    """Association rules, by confidence."""

    def __iter__(self) -> Iterator[Rule]:
        return map(Rule, *[column.tolist() for column in self.columns().values()])


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultData, Framed):
    """Patterns in order, and the window that they came from."""

    rules: Rules | None = None

    @property
    def itemsets(self) -> Itemsets:
        return Itemsets(self.items, self.offsets, self.codes)

    @overload
    def __getitem__(self, rows: int) -> Pattern: ...
    @overload
    def __getitem__(self, rows: slice | Array) -> Self: ...
    def __getitem__(self, rows: int | slice | Array) -> Pattern | Self:
        if isinstance(rows, int | np.integer):
            return self.select(np.array([rows]))._patterns()[0]
        return self.select(rows)

    def __iter__(self) -> Iterator[Pattern]:
        starts = range(0, len(self), _OBJECTS_AT_ONCE)
        return chain.from_iterable(self[start : start + _OBJECTS_AT_ONCE]._patterns() for start in starts)

    def _patterns(self) -> list[Pattern]:
        with collector_paused():
            cells = {name: column.tolist() for name, column in self.columns().items()}
            fields = zip(*[cells.pop(name, repeat(None)) for name in Pattern._fields], strict=False)
            patterns = list(map(tuple.__new__, repeat(_DetailedPattern if cells else Pattern), fields))
            for name, details in cells.items():
                for pattern, detail in zip(patterns, details, strict=True):
                    setattr(pattern, name, detail)
            return patterns

    def __repr__(self) -> str:
        cut = f", cut by {self.cut_by}" if self.cut_by else ""
        return f"<Result: {len(self):,} {self.algorithm} patterns in {self.transactions:,} transactions{cut}>"

    def _repr_html_(self) -> str:
        return to_html(self)

    @property
    def remarks(self) -> list[str]:
        """Why it is empty or may mislead, and what to try."""
        return advice(self)

    def plot(self, rows: int = 10) -> Any:
        """A Matplotlib figure of the first patterns, which a notebook shows."""
        return figure_of(self, rows)

    def write(self, path: str | Path) -> None:
        """Save as CSV, Excel, Parquet, JSON Lines or SPMF text, by the extension."""
        write(self, path)


def from_json(message: Mapping[str, Any]) -> Result:
    """The result that a decoded line or message holds."""
    patterns, rules = message["patterns"], message.get("rules")
    before = message.get("before")
    sides = [rule[side] for rule in rules or () for side in ("antecedent", "consequent")]
    lists = ListColumn.of([*(pattern["items"] for pattern in patterns), *sides])
    items, offsets, codes = joined([Itemsets(lists.values, lists.offsets, lists.codes)])
    lists = ListColumn(offsets, codes, items)
    own, of_rules = lists[: len(patterns)], lists[len(patterns) :]
    ranges = np.array([pair for pattern in patterns for pair in pattern.get("quantities") or ()], np.int64)
    values, confidences, lifts = (_numbers(rules or [], name) for name in ("value", "confidence", "lift"))
    found = Rules(items, of_rules.offsets, of_rules.codes, values, confidences, lifts, message.get("remark"))
    times = {name: message.get(name) for name in ("start_time", "end_time")}
    plain = ("key", "transactions", "total", "threshold", "cut_by", "first_batch", "last_batch", "labels")
    extra = [name for pattern in patterns[:1] for name in pattern if name not in Pattern._fields]
    return Result(
        message["algorithm"],
        items,
        own.offsets,
        own.codes,
        _numbers(patterns, "value"),
        _numbers(patterns, "count", np.int64),
        quantities=ranges.reshape(-1, 2) if MEASURES[message["algorithm"]].has_ranges else None,
        rules=None if rules is None else found,
        before=from_json({"algorithm": message["algorithm"], "patterns": [], **before}) if before else None,
        extra={name: _column([pattern[name] for pattern in patterns]) for name in extra},
        **{name: message[name] for name in plain if name in message},
        **{name: datetime.fromisoformat(time).timestamp() for name, time in times.items() if time},  # type: ignore[arg-type]
    )


def _numbers(rows: list[Any], name: str, kind: type = np.float64) -> Array:
    return np.array([row[name] for row in rows], kind)


def _column(cells: list[Any]) -> Column:
    if isinstance(cells[0], list):
        return ListColumn.of(cells)
    return np.array([np.nan if cell is None else cell for cell in cells])
