"""The coordinator's part of the search tree: a stack of levels, each a batch of patterns of one length."""

from dataclasses import dataclass

import numpy as np

from tidemine.common.arrays import Array, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.search.joint.request import Tree


@dataclass
class Nodes:
    """Patterns of one length, and the columns that may extend each."""

    parents: Ints
    """Their places in the level above."""
    places: Ints
    patterns: Codes
    """A row for each, with its items in the order in which they were added."""
    offsets: Ints
    columns: Codes
    """As in `Tree`."""


@dataclass
class Level:
    """Nodes that have been tallied. The other arrays have a row for each of their columns."""

    nodes: Nodes
    owners: Ints
    items: Codes
    counts: Ints
    sums: Floats
    bounds: Floats
    weights: Array
    """What each site may bring to the column's subtree; 0 where it has no rows."""
    waiting: Ints
    """The columns that are yet to be entered, most promising first."""

    def later(self, columns: Ints) -> Ints:
        """How many of its node's columns come after each."""
        counts: Ints = self.nodes.offsets[self.owners[columns] + 1] - columns - 1
        return counts

    def children(self, columns: Ints) -> Nodes:
        """The nodes that these columns lead to, as yet with no columns of their own."""
        parents = self.owners[columns]
        patterns = np.column_stack([self.nodes.patterns[parents], self.items[columns]])
        offsets = np.zeros(len(columns) + 1, np.int64)
        return Nodes(parents, columns - self.nodes.offsets[parents], patterns, offsets, self.items[:0])


def tree_of(stack: list[Level], nodes: Nodes) -> tuple[Tree, int]:
    """The nodes with their ancestors, and the number that the first of them has in it."""
    chosen, parts = np.arange(len(nodes.parents)), []
    for level in [nodes, *(level.nodes for level in reversed(stack))]:
        offsets, lines = select_rows(level.offsets, chosen)
        above, parents = np.unique(level.parents[chosen], return_inverse=True)
        parts.append((parents, level.places[chosen], np.diff(offsets), level.columns[lines]))
        chosen = above
    parts.reverse()
    sizes = [len(part[0]) for part in parts]
    firsts, depths = offsets_of(np.array(sizes)), np.repeat(np.arange(len(parts), dtype=np.int32), sizes)
    parents, places, widths, columns = map(np.concatenate, zip(*parts, strict=True))
    parents = parents + firsts[np.maximum(depths - 1, 0)]
    return Tree(parents.astype(np.int32), depths, places.astype(np.int32), offsets_of(widths), columns), int(
        firsts[-2]
    )
