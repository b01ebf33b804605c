"""Feeds a window to a paper's structure, and makes a result of what the structure finds."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from tidemine.common.arrays import Floats, Ints, offsets_of
from tidemine.errors import SettingError
from tidemine.mining.valuing import value_patterns
from tidemine.model.scale import Scale
from tidemine.published.quantity_lists import QuantityLists
from tidemine.published.residue_maps import MasterMap
from tidemine.published.shau_tree import ShauTree
from tidemine.published.structure import Candidate, Line, Structure
from tidemine.published.uds_tree import UdsTree
from tidemine.result import Result
from tidemine.rules import add_rules
from tidemine.settings import Query, Settings
from tidemine.snapshot import Snapshot
from tidemine.windows.rows import Rows

_STRUCTURES: dict[str, Callable[[], Structure]] = {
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

    def mine(self, snapshot: Snapshot, query: Query | None = None) -> Result:
        query = query or snapshot.settings.query
        _check_covered(snapshot.settings, query)
        structure = self._catch_up(snapshot)
        if isinstance(structure, MasterMap):
            snapshot = replace(snapshot, rise=int(structure.rise))
        result = _search(structure, snapshot, query)
        if query.min_confidence is None:
            return result
        return add_rules(result, query, lambda *patterns: value_patterns(snapshot, *patterns)[0])

    def _catch_up(self, snapshot: Snapshot) -> Structure:
        taken = self._taken.get(snapshot.key, {})
        sizes = self._taken[snapshot.key] = {batch.number: len(batch) for batch in snapshot.batches}
        oldest = min(sizes, default=math.inf)
        goes_back = any(sizes.get(number, 0) < taken[number] for number in taken if number >= oldest)
        if goes_back or not sizes or oldest < min(taken, default=math.inf):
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
    uncovered = {
        "decay": settings.decay < 1 and algorithm != "uds-fim",
        "window_batches": settings.window_batches and algorithm in ("sum", "ihuqi"),
        "batch_seconds": settings.batch_seconds and algorithm == "sum",
    }
    for name, is_used in uncovered.items():
        if is_used:
            raise SettingError(
                f"the {algorithm} paper has no {name}: leave it out, or use the default engine"
            )


def _transactions(rows: Rows) -> Iterator[list[Line]]:
    items = [rows.items[code] for code in rows.codes.tolist()]
    quantities = [0] * len(items) if rows.quantities is None else rows.quantities.tolist()
    lines = list(map(Line, items, rows.values.tolist(), quantities))
    return (sorted(lines[start:end]) for start, end in pairwise(rows.offsets.tolist()))


def _search(structure: Structure, snapshot: Snapshot, query: Query) -> Result:
    scale, threshold = snapshot.scale, snapshot.threshold(query)
    floor = scale.floor(threshold)
    weights = {batch.number: weight for batch, weight in zip(snapshot.batches, snapshot.weights, strict=True)}
    deadline = time.monotonic() + (query.max_seconds or math.inf)
    result = replace(snapshot.blank_result(), threshold=scale.reported(threshold))
    found: list[Candidate] = []
    for candidate in structure.search(floor, weights, query):
        if candidate.amount >= floor and _passes_filters(candidate, query):
            found.append(_with_sorted_items(candidate))
        if query.limit and len(found) > 2 * query.limit:
            found = _in_order(found, scale, threshold)[: query.limit]
        if time.monotonic() > deadline:
            result = replace(result, cut_by="max_seconds")
            break
    return _filled(result, _in_order(found, scale, threshold), scale).cut_to(query)


def _passes_filters(candidate: Candidate, query: Query) -> bool:
    """The structures themselves stop at `max_length`."""
    return (
        candidate.holders >= query.min_count
        and len(candidate.items) >= query.min_length
        and all(item in candidate.items for item in query.containing)
    )


def _with_sorted_items(candidate: Candidate) -> Candidate:
    ranges = sorted(zip(candidate.items, candidate.ranges, strict=False))
    return candidate._replace(items=tuple(sorted(candidate.items)), ranges=tuple(ends for _, ends in ranges))


def _sums_and_lengths(found: list[Candidate]) -> tuple[Floats, Ints]:
    return np.array([one.amount for one in found], float), np.array(
        [len(one.items) for one in found], np.int64
    )


def _in_order(found: list[Candidate], scale: Scale, threshold: Fraction) -> list[Candidate]:
    """Those that reach the threshold, in the order of results."""
    sums, lengths = _sums_and_lengths(found)
    values = scale.values(sums, lengths).tolist()
    ranked = sorted(
        (-values[index], lengths[index], found[index].items, found[index].ranges, index)
        for index in np.flatnonzero(scale.reaches(sums, lengths, threshold)).tolist()
    )
    return [found[rank[-1]] for rank in ranked]


def _filled(result: Result, found: list[Candidate], scale: Scale) -> Result:
    sums, lengths = _sums_and_lengths(found)
    items, codes = np.unique(
        np.array([item for one in found for item in one.items], object), return_inverse=True
    )
    ranges = np.array([ends for one in found for ends in one.ranges], np.int64).reshape(-1, 2)
    return replace(
        result,
        items=items.tolist(),
        offsets=offsets_of(lengths),
        codes=codes.astype(np.int32),
        values=scale.values(sums, lengths),
        counts=np.array([one.holders for one in found], np.int64),
        quantities=ranges if result.algorithm == "ihuqi" else None,
    )
