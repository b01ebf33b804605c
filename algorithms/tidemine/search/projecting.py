"""Chooses the form in which a new frame holds its rows, and sees that there is space for it."""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.closure import MOST_WORDS, assign_bits
from tidemine.search.dense import bound_table
from tidemine.search.memory import BLOCK_OVERHEAD, ints
from tidemine.search.records import COLUMN, DENSE, column_at, tally_at
from tidemine.search.sparse import ProjectedRows, count_occurrences, end_words, project_sparse, sparse_bytes
from tidemine.search.subsets import start_subsets, subsets_bytes, suits_subsets
from tidemine.search.table import shrink_table, suits_table, table_bytes, table_from_sparse, worth_shrinking

_COLUMN_BYTES = COLUMN.itemsize
_PADDING = 32 * BLOCK_OVERHEAD + 256 * MOST_WORDS
"""One step takes fewer than 32 blocks, and perhaps the list of a table's items."""
_FEW_ROWS = 64


@step
def bytes_to_tally(search: Any, parent: Any, first: int, last: int, length: int) -> int:
    words = end_words(search, length)
    size: int = 4 * length + (parent.width + 1) * (_COLUMN_BYTES + 16 + 8 * words)
    size += search.closed * 20 * search.max_length
    if parent.kind == DENSE:
        return int(size + table_bytes(parent.rows, parent.width + 3 + parent.lack_words))
    return int(size + count_occurrences(parent, first, last) * (20 + 8 * words))


@step
def has_space(search: Any, frame: Any, parent: Any, size: int) -> bool:
    search.wanted_space = frame.free - parent.free + size + _PADDING
    return bool(frame.free + size + _PADDING <= frame.limit)


@step
def project(search: Any, parent: Any, frame: Any, projected: ProjectedRows) -> bool:
    """Give the frame its rows. False if there is no space for them."""
    if parent.kind == DENSE:
        if worth_shrinking(search, frame):
            shrink_table(search, frame)
    elif suits_subsets(search, projected.rows, frame.length, frame.width):
        if not has_space(search, frame, parent, subsets_bytes(frame.length + frame.width)):
            return False
        start_subsets(search, parent, frame, projected, frame.length)
    elif not _project_rows(search, parent, frame, projected):
        return False
    if frame.kind == DENSE and not search.multiplies and not search.averages:
        bound_table(frame)
    if search.groups:  # The tallies took one item of each group, which the new bounds do not.
        for place in range(frame.width):
            column, tally = (
                column_at(frame.columns, place),
                tally_at(search.tallies, ints(search.touched)[place]),
            )
            column.utility_bound = min(column.utility_bound, tally.utility_bound)
    return True


@step
def _project_rows(search: Any, parent: Any, frame: Any, projected: ProjectedRows) -> bool:
    lines, words, rows = 0, end_words(search, frame.length), projected.rows
    for place in range(frame.width):
        lines += tally_at(search.tallies, ints(search.touched)[place]).count
    dense = search.spans == 1 and suits_table(rows, frame.width, lines)
    if search.groups and not search.multiplies and rows < _FEW_ROWS:
        dense = False  # Only sparse tallies bound by groups, which a few long baskets need.
    size = sparse_bytes(rows, lines, words)
    if dense:
        table = table_bytes(rows, frame.width + 2 + search.closed * MOST_WORDS)
        size = max(size, table) if search.closed else table
    if not has_space(search, frame, parent, size + 16 * frame.width):
        return False
    frame.lack_words = 0
    if dense and (not search.closed or assign_bits(search, frame, projected.origins, rows)):
        table_from_sparse(search, parent, frame, projected)
    else:
        project_sparse(search, parent, frame, projected, lines, words)
    return True
