"""What the coordinator of a joint search asks a site, and what comes back."""

from dataclasses import dataclass
from typing import NamedTuple

from tidemine.common.arrays import Codes, Floats, Ints
from tidemine.search.patterns import FoundPatterns
from tidemine.search.top_k import Guess

COUNT, SUM, BOUND, SUBTREE_BOUND, PREFIX, LARGEST, GAIN, SUBTREE_PREFIX, SUBTREE_LARGEST = range(9)
"""The fields of a tally as it travels (see `bounds`). The subtree's bounds take only the later columns."""
FEW_FIELDS, ALL_FIELDS = 4, 9
"""Only averages and `max_length` need them all."""


class Tree(NamedTuple):
    """Nodes of the search tree, each a pattern. Node 0 is the empty one."""

    parents: Codes
    depths: Codes
    places: Codes
    """Which of its parent's columns a node adds."""
    offsets: Ints
    columns: Codes
    """Each node's own columns in search order, as places among its parent's. The root's are item codes."""


@dataclass(frozen=True)
class Request:
    tree: Tree
    border: Guess
    targets: Codes
    """The nodes to answer for."""
    shares: Floats | None = None
    """For each target, the site's share of the border: it names the extensions that may reach that much.
    Without shares, it tallies the targets' own columns."""
    alone: Codes | None = None
    """Nodes that only this site's rows hold. It searches below them by itself."""


@dataclass(frozen=True)
class Answer:
    positions: Codes
    """With shares, the extensions, among the targets' later columns end to end. Without, those of the
    targets' own columns that the site holds."""
    tallies: Floats
    """Without shares, a row for each position."""
    patterns: FoundPatterns
    """The best of those below the nodes that the site has alone."""
    cut_by: str | None
