"""A site's kernel: it projects its rows along the coordinator's tree, with the steps of `walk`."""

from typing import Any, NamedTuple

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints
from tidemine.common.compiled import kernel, step
from tidemine.search.bounds import read_border
from tidemine.search.columns import arrange_columns, choose_columns, clear_tallies, insert
from tidemine.search.dense import narrow, tally_table
from tidemine.search.joint import request as fields
from tidemine.search.joint.request import Tree
from tidemine.search.memory import ints, take
from tidemine.search.pairs import add_item, begin_step
from tidemine.search.projecting import bytes_to_tally, has_space, project
from tidemine.search.records import DENSE, DONE, INPUT, NEEDS_SPACE, PAUSED, column_at, frame_at, tally_at
from tidemine.search.sparse import ProjectedRows, select_projected
from tidemine.search.tallying import tally_sparse

PROJECT, PROPOSE, TALLY = range(3)
"""What to do at a target: leave its frame on the stack, flag its likely extensions, or write its tallies."""


class Targets(NamedTuple):
    """The nodes that a site is asked about, and the arrays for its answer."""

    task: int
    nodes: Codes
    shares: Floats
    starts: Ints
    """Where each target's part of `flags` or `tallies` starts."""
    flags: Bools
    tallies: Floats


@kernel
def follow(state: Array, tree: Tree, targets: Targets, stop: int) -> int:
    """Serve the targets from `search.target` to `stop`. Their common ancestors stay on the stack."""
    search = state[0]
    while search.target < stop:
        read_border(search)
        if search.effort >= search.pause_at:
            return PAUSED
        node = target = targets.nodes[search.target]
        while node and not _is_on_stack(search, tree, tree.parents[node]):
            node = tree.parents[node]
        task = targets.task if node == target else PROJECT
        if task != PROJECT or not _is_on_stack(search, tree, node):
            search.depth = tree.depths[node]
            if not _visit(search, tree, node, task, targets):
                return NEEDS_SPACE
            search.depth += task == PROJECT
        search.target += node == target
    return DONE


@step
def _is_on_stack(search: Any, tree: Tree, node: int) -> bool:
    depth = tree.depths[node] + 1
    return bool(depth <= search.depth and frame_at(search.frames, depth).node == node)


@step
def _visit(search: Any, tree: Tree, node: int, task: int, targets: Targets) -> bool:
    """Enter a node whose parent is on top of the stack. False if that needs more space."""
    parent, frame = frame_at(search.frames, search.depth), frame_at(search.frames, search.depth + 1)
    place, length = tree.places[node], tree.depths[node]
    frame.free, frame.limit, frame.length, frame.node = parent.free, parent.limit, length, node
    frame.next = frame.end = 0
    if not has_space(search, frame, parent, bytes_to_tally(search, parent, place, place, length)):
        return False
    frame.pattern = take(frame, 4 * length)
    begin_step(search)
    if parent.kind != INPUT:
        item = column_at(parent.columns, place).code
        insert(parent.pattern, length - 1, item, frame.pattern, 0)
        add_item(search, item)
    if parent.kind == DENSE:
        projected = ProjectedRows(0, 0, 0, 0, 0, 0)
        narrow(search, parent, frame, place)
        touched = tally_table(search, parent, frame, place + 1)
    else:
        projected = select_projected(search, parent, frame, place, place, length)
        touched = tally_sparse(search, parent, projected)
    fits = True
    if task == PROPOSE:
        _propose(search, parent, frame, touched, targets, targets.starts[search.target] - place - 1)
    else:
        fits = _take_columns(search, parent, frame, projected, tree, task, targets)
    clear_tallies(search, touched)
    return fits


@step
def _propose(search: Any, parent: Any, frame: Any, touched: int, targets: Targets, start: int) -> None:
    """The shares add up to the border, so a pattern that reaches it reaches its share at some site."""
    floor, ceiling, min_count, share = (
        search.floor,
        search.ceiling,
        search.min_count,
        targets.shares[search.target],
    )
    search.floor, search.ceiling, search.min_count = floor * share, ceiling * share, 1
    for place in range(choose_columns(search, parent, frame, frame.length + 1, touched)):
        targets.flags[start + ints(search.touched)[place]] = True
    search.floor, search.ceiling, search.min_count = floor, ceiling, min_count


@step
def _take_columns(
    search: Any, parent: Any, frame: Any, projected: ProjectedRows, tree: Tree, task: int, targets: Targets
) -> bool:
    """Project on the coordinator's columns, whether or not these rows hold them."""
    first, width = tree.offsets[frame.node], tree.offsets[frame.node + 1] - tree.offsets[frame.node]
    search.touched, search.given = search.given, search.touched
    for place in range(width):
        ints(search.touched)[place] = tree.columns[first + place]
        tally_at(search.tallies, tree.columns[first + place]).order = place
    arrange_columns(search, parent, frame, frame.length + 1, width)
    fits = width < 2 or project(search, parent, frame, projected)
    if fits and task == TALLY:
        _write_tallies(search, frame, targets.tallies, targets.starts[search.target])
    clear_tallies(search, width)
    search.touched, search.given = search.given, search.touched
    search.effort += width
    return fits


@step
def _write_tallies(search: Any, frame: Any, tallies: Floats, start: int) -> None:
    for place in range(frame.width):
        tally, column = tally_at(search.tallies, ints(search.touched)[place]), column_at(frame.columns, place)
        row = start + place
        tallies[row, fields.COUNT], tallies[row, fields.SUM] = tally.count, tally.sum
        tallies[row, fields.BOUND], tallies[row, fields.SUBTREE_BOUND] = (
            tally.utility_bound,
            column.utility_bound,
        )
        if search.limited:
            tallies[row, fields.PREFIX], tallies[row, fields.GAIN] = tally.prefix_utility, tally.gain
            tallies[row, fields.LARGEST] = tally.largest_item
            tallies[row, fields.SUBTREE_PREFIX] = column.prefix_utility
            tallies[row, fields.SUBTREE_LARGEST] = column.largest_item
