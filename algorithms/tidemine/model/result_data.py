"""What a query found, held as arrays, and the window that it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tidemine.common.arrays import Array, Codes, Floats, Ints, select_rows
from tidemine.model.columns import Column, Columns, ListColumn


@dataclass(frozen=True, eq=False, repr=False)
class RuleData:
    """Association rules, by confidence. Rule r is row 2r (its antecedent) and row 2r + 1 of `codes`."""

    items: list[str]
    offsets: Ints
    codes: Codes
    values: Floats
    confidences: Floats
    lifts: Floats
    remark: str | None = None
    """Why there are none, where more patterns might have given some."""
    labels: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def columns(self, labelled: bool = False) -> Columns:
        """If `labelled`, each side's labels are a column too, where there are any."""
        sides = ListColumn(self.offsets, self.codes, self.items)
        lists = {"antecedent": sides[0::2], "consequent": sides[1::2]}
        if labelled and self.labels:
            names = sides.mapped(lambda item: self.labels.get(item, item))
            lists |= {"antecedent_labels": names[0::2], "consequent_labels": names[1::2]}
        return {**lists, "value": self.values, "confidence": self.confidences, "lift": self.lifts}


@dataclass(frozen=True, eq=False, repr=False)
class ResultData:
    """Patterns in order. Pattern p has the items `codes[offsets[p]:offsets[p + 1]]`."""

    algorithm: str
    items: list[str]
    """Item names in code point order; `codes` indexes them, and ascends within a pattern."""
    offsets: Ints
    codes: Codes
    values: Floats
    counts: Ints
    quantities: Ints | None = None
    """Where items have ranges of quantities, a (low, high) row beside each of `codes`."""
    rules: RuleData | None = None
    key: str | None = None
    transactions: int = 0
    total: float = 0.0
    threshold: float | None = None
    """The threshold in force. For `top_k`, the value of the last pattern, or None if there is none."""
    cut_by: str | None = None
    """The budget that cut the result."""
    first_batch: int | None = None
    last_batch: int | None = None
    start_time: float | None = None
    """The earliest time of a transaction in the window, in Unix seconds."""
    end_time: float | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    extra: Columns = field(default_factory=dict)
    """Further columns that the query adds. Every output format shows them under these names."""
    before: "ResultData | None" = None
    """In a comparison, what describes the other side. It has no patterns."""

    def __post_init__(self) -> None:
        if self.rules is not None and self.rules.labels is not self.labels:
            object.__setattr__(self, "rules", replace(self.rules, labels=self.labels))

    @property
    def complete(self) -> bool:
        return self.cut_by is None

    def __len__(self) -> int:
        return len(self.values)

    def columns(self, labelled: bool = False) -> Columns:
        """If `labelled`, the items' labels are a column too, where there are any."""
        items = ListColumn(self.offsets, self.codes, self.items)
        lists: dict[str, Column] = {"items": items}
        if labelled and self.labels:
            lists["labels"] = items.mapped(lambda item: self.labels.get(item, item))
        if self.quantities is not None:
            lists["quantities"] = ListColumn.of_ranges(self.offsets, self.quantities)
        lists |= {name: column for name, column in self.extra.items() if isinstance(column, ListColumn)}
        return {**lists, "value": self.values, "count": self.counts, **self.extra}

    def select(self, rows: slice | Array) -> Self:
        """A result of these patterns only."""
        offsets, lines = select_rows(self.offsets, rows)
        return replace(
            self,
            offsets=offsets,
            codes=self.codes[lines],
            values=np.ascontiguousarray(self.values[rows]),
            counts=np.ascontiguousarray(self.counts[rows]),
            quantities=None if self.quantities is None else self.quantities[lines],
            extra={name: column[rows] for name, column in self.extra.items()},
        )
