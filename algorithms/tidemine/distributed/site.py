"""A site: one file's transactions, on the worker that read them. Only figures and patterns leave it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker

from tidemine.common.arrays import Floats, Ints
from tidemine.distributed.duplicates import Identities
from tidemine.distributed.searching import RunningTask
from tidemine.errors import InputError
from tidemine.files import read
from tidemine.miner import Miner
from tidemine.model.batch import Batch, rows_of
from tidemine.model.patterns import Itemsets
from tidemine.queries.levels import at_level
from tidemine.queries.results import NO_PATTERNS, result_of
from tidemine.queries.scratch import build_problem, constrained
from tidemine.queries.valuing import value_itemsets
from tidemine.result import Result
from tidemine.search.control import Control
from tidemine.search.joint.request import Answer, Request
from tidemine.search.joint.site import Responder, compile_following
from tidemine.settings import Query, Settings
from tidemine.snapshot import Snapshot
from tidemine.windows.data import WindowData


class Reading(NamedTuple):
    """How a file was read."""

    transactions: int
    labels: Mapping[str, str]
    remarks: list[str]
    absent: frozenset[str]
    """The items that the settings name, and the file lacks."""


class Summary(NamedTuple):
    """What a site tells the coordinator before any search."""

    blank: Result
    """A result with no patterns, for the site's size, times and items."""
    total: Fraction
    turnover: int
    """Its utilities without their signs, in ten-thousandths."""
    longest: int
    """The most lines in one transaction."""
    has_ids: bool


@dataclass(frozen=True, eq=False)
class Site:
    """One file, read by the worker that first needs it. Its methods run as the coordinator's tasks."""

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
        query = self.settings.query
        containing = (
            () if query.level else [i for one in query.constraints for i in getattr(one, "containing", ())]
        )
        absent = frozenset([*self.settings.exclude_items, *containing]).difference(transactions.items)
        return snapshot, Reading(snapshot.transactions, transactions.labels, remarks, absent)

    def _without_duplicates(self, batch: Batch) -> Batch:
        rows = batch.rows()
        if rows.fingerprints is None:
            return batch
        return Batch.in_arrays(batch.number, rows[~np.isin(rows.fingerprints, self.duplicates)])

    @property
    def snapshot(self) -> Snapshot:
        return self._file[0]

    @cached_property
    def _at_level(self) -> WindowData:
        return at_level(self.snapshot, self.settings.query.level)

    def reading(self) -> Reading:
        return self._file[1]

    def opened(self) -> "Site":
        _ = self._file
        return self

    def without(self, duplicates: Sequence[Ints], position: int) -> "Site":
        return replace(self, duplicates=duplicates[position]).opened() if len(duplicates[position]) else self

    def identities(self) -> Identities:
        rows = rows_of([batch.with_voids() for batch in self.snapshot.batches])
        if rows.handles is None or rows.fingerprints is None:
            return Identities(self.path, np.empty(0, np.int64), np.empty(0, np.int64))
        return Identities(self.path, rows.handles[rows.handles != 0], rows.fingerprints[rows.handles != 0])

    def summary(self) -> Summary:
        compile_following()
        snapshot = self._at_level
        view = snapshot.view()
        return Summary(
            replace(result_of(snapshot, Query(), NO_PATTERNS), items=view.rows.items),
            total=snapshot.exact_total,
            turnover=view.turnover,
            longest=int(np.diff(view.rows.offsets).max(initial=0)),
            has_ids=bool(len(self.identities().handles)),
        )

    def value(self, itemsets: Itemsets, transactions: int) -> tuple[Floats, Ints]:
        """The itemsets' sums and counts."""
        valued = value_itemsets(self.unchanged(transactions), itemsets)
        return valued.sums, valued.counts

    def call(
        self, task: tuple[Callable[..., Any], tuple[Any, ...]], seconds: float, transactions: int
    ) -> Any:
        """A function and its arguments, as `Scope.ask` takes them."""
        function, arguments = task
        return function(self.unchanged(transactions).view(), self.control(seconds), *arguments)

    def control(self, seconds: float) -> Control:
        task, megabytes = RunningTask(), self.settings.query.max_megabytes
        return Control(task.worker.state.nthreads, seconds, task, max_megabytes=megabytes)

    def unchanged(self, transactions: int) -> WindowData:
        """A worker that takes the site over reads its file anew, and must find what the first one did."""
        if self.snapshot.transactions != transactions:
            raise InputError(f"{self.path} changed while it was being mined")
        return self._at_level


@dataclass(frozen=True, eq=False)
class SiteSearch:
    """A site's part in one joint search."""

    site: Site
    query: Query
    items: list[str]
    """Those of all sites, so that a code means the same everywhere."""
    transactions: int

    def __reduce__(self) -> tuple[Any, ...]:
        return SiteSearch, (self.site, self.query, self.items, self.transactions)

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.site)

    def answer(self, request: Request, seconds: float) -> Answer:
        return self._responder.answer(request, self.site.control(seconds))

    @cached_property
    def _responder(self) -> Responder:
        window = self.site.unchanged(self.transactions)
        view = window.view()
        own = build_problem(window, view, replace(self.query, constraints=()))
        code_of = {item: code for code, item in enumerate(self.items)}
        columns = np.array([code_of[item] for item in own.items], np.int32).take(own.columns)
        problem = replace(
            own, columns=columns, items=self.items, item_of=np.arange(len(self.items), dtype=np.int32)
        )
        return Responder(constrained(problem, view, self.query), self.query.limit)
