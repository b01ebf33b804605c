"""Feeds a window to a paper's structure, and makes a result of what the structure finds."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tidemine.errors import SettingError, option
from tidemine.model.columns import ListColumn
from tidemine.model.patterns import Itemsets, Patterns, joined
from tidemine.model.rows import Rows
from tidemine.published.quantity_lists import QuantityLists
from tidemine.published.residue_maps import MasterMap
from tidemine.published.shau_tree import ShauTree
from tidemine.published.structure import Candidate, Line, Structure
from tidemine.published.uds_tree import UdsTree
from tidemine.queries.results import result_of
from tidemine.queries.run import finish, scope_of
from tidemine.queries.scratch import control_for
from tidemine.queries.valuing import value_itemsets
from tidemine.result import Result
from tidemine.settings import Query, Settings
from tidemine.snapshot import Snapshot

_STRUCTURES: dict[str, type[Structure]] = {
    "shau": ShauTree,
    "uds-fim": UdsTree,
    "sum": MasterMap,
    "ihuqi": QuantityLists,
}


class Engine:
    """Mines one miner's snapshots in their order. Each key's structure takes in only what is new."""

    def __init__(self) -> None:
        self._structures: dict[str | None, Structure] = {}
        self._taken: dict[str | None, dict[int, int]] = {}
        self._editions: dict[str | None, dict[int, int]] = {}

    def mine(self, snapshot: Snapshot, query: Query | None = None) -> Result:
        query = query or snapshot.settings.query
        _check_covered(snapshot.settings, query)
        structure = self._catch_up(snapshot)
        if isinstance(structure, MasterMap):
            snapshot = replace(snapshot, rise=int(structure.rise))
        control = control_for(query)
        scope = scope_of(snapshot, query, control)
        query = query.resolved(scope)
        result = _search(structure, snapshot, query)
        return finish(result, query, scope, lambda itemsets: value_itemsets(snapshot, itemsets).sums, control)

    def _catch_up(self, snapshot: Snapshot) -> Structure:
        """Feed the key's structure its new rows, or build it anew if earlier rows have changed."""
        taken = self._taken.get(snapshot.key, {})
        sizes = self._taken[snapshot.key] = {batch.number: len(batch) for batch in snapshot.batches}
        oldest = min(sizes, default=math.inf)
        goes_back = any(sizes.get(number, 0) < taken[number] for number in taken if number >= oldest)
        before = self._editions.get(snapshot.key, {})
        editions = self._editions[snapshot.key] = {batch.number: batch.edition for batch in snapshot.batches}
        is_revised = any(before.get(number, edition) != edition for number, edition in editions.items())
        if goes_back or is_revised or not sizes or oldest < min(taken, default=math.inf):
            self._structures[snapshot.key], taken = _STRUCTURES[snapshot.settings.algorithm](), {}
        structure = self._structures[snapshot.key]
        for batch in snapshot.batches:
            if (start := taken.get(batch.number, 0)) < len(batch):
                for lines in _transactions(batch.rows(start)):
                    structure.add(batch.number, lines)
        return structure


def mine(snapshot: Snapshot, query: Query | None = None) -> Result:
    """Build the paper's structure for this one window, and mine it."""
    return Engine().mine(snapshot, query)


def _check_covered(settings: Settings, query: Query) -> None:
    algorithm = settings.algorithm
    if algorithm not in _STRUCTURES:
        raise SettingError(
            f"the published engine has no structure for {algorithm}: use sum, whose values are the same, "
            "or the default engine"
        )
    if query.top_k is not None:
        raise SettingError("the papers have no top_k: give the published engine min_value or min_ratio")
    for name in ("level", "distinct", "recent_batches"):
        if getattr(query, name):
            raise SettingError(
                "the papers have no " + option(name) + ": leave it out, or use the default engine"
            )
    is_used = {
        "decay": settings.decay < 1,
        "window_batches": settings.window_batches,
        "batch_seconds": settings.batch_seconds,
    }
    for name in _STRUCTURES[algorithm].lacks:
        if is_used[name]:
            raise SettingError(
                f"the {algorithm} paper has no {name}: leave it out, or use the default engine"
            )


def _transactions(rows: Rows) -> Iterator[list[Line]]:
    items = [rows.items[code] for code in rows.codes.tolist()]
    quantities = [0] * len(items) if rows.quantities is None else rows.quantities.tolist()
    lines = list(map(Line, items, rows.values.tolist(), quantities))
    return (sorted(lines[start:end]) for start, end in pairwise(rows.offsets.tolist()))


def _search(structure: Structure, snapshot: Snapshot, query: Query) -> Result:
    floor = snapshot.scale.floor(snapshot.threshold(query))
    weights = dict(zip([batch.number for batch in snapshot.batches], snapshot.view().weights, strict=True))
    deadline, cut_by = time.monotonic() + (query.max_seconds or math.inf), None
    found: list[Candidate] = []
    for candidate in structure.search(floor, weights, query):
        if candidate.amount >= floor:
            found.append(_with_sorted_items(candidate))
        if query.limit and len(found) > 2 * query.limit:
            found = _in_order(found, snapshot, query)[: query.limit]
        if time.monotonic() > deadline:
            cut_by = "max_seconds"
            break
    found = _in_order(found, snapshot, query)
    ranges = np.array([ends for one in found for ends in one.ranges], np.int64).reshape(-1, 2)
    quantities = ranges if snapshot.settings.measure.has_ranges else None
    result = result_of(snapshot, query, _as_patterns(found))
    return replace(result, quantities=quantities, cut_by=cut_by)


def _with_sorted_items(candidate: Candidate) -> Candidate:
    ranges = sorted(zip(candidate.items, candidate.ranges, strict=False))
    return candidate._replace(items=tuple(sorted(candidate.items)), ranges=tuple(ends for _, ends in ranges))


def _as_patterns(found: list[Candidate]) -> Patterns:
    lists = ListColumn.of([one.items for one in found])
    itemsets = joined([Itemsets(lists.values, lists.offsets, lists.codes)])
    sums, counts = [one.amount for one in found], [one.transactions for one in found]
    return Patterns(itemsets, np.array(sums, float), np.array(counts, np.int64))


def _in_order(found: list[Candidate], snapshot: Snapshot, query: Query) -> list[Candidate]:
    """Those that reach the threshold and pass the constraints, in the order of results."""
    patterns, scale, view = _as_patterns(found), snapshot.scale, snapshot.view()
    lengths = patterns.itemsets.lengths
    values = scale.values(patterns.sums, lengths).tolist()
    passes = scale.reaches(patterns.sums, lengths, snapshot.threshold(query))
    for constraint in query.constraints:
        passes &= constraint.keeps(patterns, view)
    ranked = sorted(
        (-values[index], lengths[index], found[index].items, found[index].ranges, index)
        for index in np.flatnonzero(passes).tolist()
    )
    return [found[rank[-1]] for rank in ranked]
