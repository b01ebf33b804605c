"""A site: one file's transactions, on the worker that read them. Only figures and patterns leave it."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker

from tidemine.common.arrays import Floats, Ints
from tidemine.distributed.searching import search
from tidemine.files import read
from tidemine.miner import Miner
from tidemine.model.batch import Batch
from tidemine.model.patterns import Itemsets
from tidemine.model.rows import Rows
from tidemine.queries.results import NO_PATTERNS, result_of
from tidemine.queries.valuing import value_itemsets
from tidemine.result import Result
from tidemine.settings import Query, Settings
from tidemine.snapshot import Snapshot


class Reading(NamedTuple):
    """How a file was read."""

    transactions: int
    labels: Mapping[str, str]
    remarks: list[str]


class Summary(NamedTuple):
    blank: Result
    """The site's size, times and items."""
    total: Fraction
    turnover: int
    """Its utilities without their signs, in ten-thousandths."""
    bounds: Floats
    """For each item, the most that a pattern with it can be worth here."""
    counts: Ints
    has_ids: bool


@dataclass(frozen=True, eq=False)
class Site:
    path: str
    settings: Settings
    read_options: Mapping[str, Any]
    duplicates: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The fingerprints of the events that an earlier site holds too."""

    def __reduce__(self) -> tuple[Any, ...]:
        """If Dask moves a site, only its path travels, and the other worker reads the file itself."""
        return Site, tuple(getattr(self, one.name) for one in fields(self))

    def __sizeof__(self) -> int:
        """Tells Dask that a site which has been read is costly to move."""
        is_read = "_file" in vars(self)
        return sum(batch.nbytes for batch in self.snapshot.batches) if is_read else sys.getsizeof(self.path)

    @cached_property
    def _file(self) -> tuple[Snapshot, Reading]:
        remarks: list[str] = []
        threads = get_worker().state.nthreads
        transactions = read(self.path, report=remarks.append, threads=threads, **self.read_options)
        miner = Miner(self.settings)
        miner.extend(transactions)
        snapshot = miner.snapshot()
        if len(self.duplicates):
            snapshot = replace(snapshot, batches=tuple(map(self._without_duplicates, snapshot.batches)))
        remarks += [f"{self.path}: {remark}" for remark in miner.remarks]
        return snapshot, Reading(snapshot.transactions, transactions.labels, remarks)

    def _without_duplicates(self, batch: Batch) -> Batch:
        rows = batch.rows()
        if rows.fingerprints is None:
            return batch
        return Batch(batch.number, (rows[~np.isin(rows.fingerprints, self.duplicates)],))

    @property
    def snapshot(self) -> Snapshot:
        return self._file[0]

    def reading(self) -> Reading:
        return self._file[1]

    def opened(self) -> "Site":
        _ = self._file
        return self

    def without(self, duplicates: Sequence[Ints], position: int) -> "Site":
        return replace(self, duplicates=duplicates[position]).opened() if len(duplicates[position]) else self

    def fingerprints(self) -> Ints:
        known = self._rows().fingerprints
        return np.empty(0, np.int64) if known is None else known[known != 0]

    def summary(self) -> Summary:
        rows, snapshot = self._rows().compact(), self.snapshot
        return Summary(
            replace(result_of(snapshot, Query(), NO_PATTERNS), items=rows.items),
            total=snapshot.exact_total,
            turnover=snapshot.view().turnover,
            bounds=np.bincount(rows.codes, self._line_bounds(rows), len(rows.items)) / snapshot.scale.steps,
            counts=np.bincount(rows.codes, minlength=len(rows.items)),
            has_ids=rows.fingerprints is not None,
        )

    def mine(self, query: Query, promising: list[str], topic: str | None) -> Result:
        """This site's own patterns, of promising items only."""
        rows, kept = self._rows(), set(promising)
        rows = rows.only_lines(np.array([item in kept for item in rows.items], bool)[rows.codes])
        return search(Snapshot(self.settings, None, (Batch(0, (rows,)),), 0), query, topic)

    def value(self, itemsets: Itemsets) -> tuple[Floats, Ints, int]:
        """The itemsets' sums and counts, and the number of transactions that they are over."""
        valued = value_itemsets(self.snapshot, itemsets)
        return valued.sums, valued.counts, self.snapshot.transactions

    def _rows(self) -> Rows:
        return self.snapshot.view().joined_rows()

    def _line_bounds(self, rows: Rows) -> Floats:
        """The most that a line's transaction can add to a pattern with its item."""
        gains = np.maximum(rows.values, 0).astype(np.float64)
        if self.settings.measure.multiplies:
            return gains
        lengths = np.diff(rows.offsets)
        over_row = np.maximum if self.settings.measure.averages else np.add
        return np.repeat(over_row.reduceat(gains, rows.offsets[:-1][lengths > 0]), lengths[lengths > 0])


def find_duplicates(fingerprints: Sequence[Ints]) -> list[Ints]:
    """For each site, those of its fingerprints that an earlier site has."""
    joined = np.concatenate(fingerprints)
    repeats = np.ones(len(joined), np.bool_)
    repeats[np.unique(joined, return_index=True)[1]] = False
    cuts = np.cumsum([len(own) for own in fingerprints])[:-1]
    return [own[repeated] for own, repeated in zip(fingerprints, np.split(repeats, cuts), strict=True)]
